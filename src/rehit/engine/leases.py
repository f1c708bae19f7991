"""Lets one of the replicas that share a store do a piece of work."""

import secrets

from rehit.engine.layouts import Doing
from rehit.steps import Save

_HOLDER_BYTES = 8


def take_lease(name: str, now: float) -> Doing[tuple[bool, float] | None]:
    """Return whether it is ours, and when it was taken; None if the store failed. `name` is a keyed hash."""
    key, row = b"lease:" + name.encode(), secrets.token_bytes(_HOLDER_BYTES) + repr(now).encode()
    held = yield Save({key: row})
    return None if held is None else (held[key] == row, float(held[key][_HOLDER_BYTES:]))
