"""Tells and extends the classes of packages that rehit does not depend on."""

from functools import cache
from typing import Any, cast


def is_a(value: object, package: str, *names: str) -> bool:
    """Like `isinstance`, without importing the package."""
    return any(
        kind.__name__ in names and f"{kind.__module__}.".startswith(f"{package}.") for kind in type(value).__mro__
    )


@cache
def extended(kind: Any, mixin: Any) -> type:
    """Unlike methods set on an instance, those of a subclass follow it into its copies."""
    if issubclass(kind, mixin):
        return cast(type, kind)
    return type(kind.__name__, (mixin, kind), {"__module__": kind.__module__, "__doc__": kind.__doc__})


class StandIn:
    """Passes for another object, also to `isinstance`, and leaves to it whatever a subclass does not define.

    The SDKs take clients of both httpx and httpx2, and users' subclasses of them, so there is no one class to extend.
    """

    __slots__ = ("inner",)
    inner: Any

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self.inner)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "inner"), name)

    def __setattr__(self, name: str, value: object) -> None:
        if hasattr(type(self), name):
            object.__setattr__(self, name, value)
        else:
            setattr(self.inner, name, value)
