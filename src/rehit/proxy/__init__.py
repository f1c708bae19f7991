"""The HTTP proxy: a driver that runs the engine between a caller and its upstream."""

from typing import TYPE_CHECKING

__all__ = ["running"]

if TYPE_CHECKING:
    from rehit.proxy.server import running
else:

    def __getattr__(name: str) -> object:
        """Commands that only route as the proxy does must not import the server."""
        if name != "running":
            raise AttributeError(f"module 'rehit.proxy' has no attribute {name!r}")
        from rehit.proxy.server import running

        return running
