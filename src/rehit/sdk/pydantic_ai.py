"""Finds the SDK client inside a pydantic-ai model."""

import copy
from typing import Any

from rehit.sdk.clients import Swap, http_clients, is_client
from rehit.sdk.kinds import extended, is_a


def swap_clients(model: Any, swap: Swap) -> Any:
    """Return a copy with its clients swapped, or the model itself if none was."""
    twin = copy.copy(model)
    if is_a(model, "pydantic_ai", "WrapperModel"):
        twin.wrapped = swap_clients(model.wrapped, swap)
        return model if twin.wrapped is model.wrapped else twin
    if is_a(model, "pydantic_ai", "FallbackModel"):
        twin.models = [swap_clients(each, swap) for each in model.models]
        return model if all(new is old for new, old in zip(twin.models, model.models, strict=True)) else twin
    client = getattr(model, "client", None)
    if not is_client(client) or (swapped := swap(client)) is client:
        return model
    wrapped: Any = object.__new__(extended(model.__class__, _Swapped))
    wrapped.__dict__.update(vars(model), _rehit=(swap, http_clients(model._provider.client), swapped))
    return wrapped


class _Swapped:
    _provider: Any
    _rehit: tuple[Swap, tuple[Any, ...], Any]

    @property
    def client(self) -> Any:
        """The provider, which the original model shares, replaces its HTTP client after a close or on a new loop."""
        swap, made_from, swapped = self._rehit
        current = self._provider.client
        if http_clients(current) != made_from:
            swapped = swap(current)
            self._rehit = (swap, http_clients(current), swapped)
        return swapped
