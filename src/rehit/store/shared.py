"""What a store has beyond rows when replicas share it: one secret, and channels of notes."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, cast

from rehit.steps import Load, Store, StoreError

KEPT_NOTES = 256
"""A channel keeps at least this many of its latest notes, and a read returns at most as many."""

Place = tuple[int, int]
"""Of a note in its channel. It rises from one note to the next, also across a flush."""
START: Place = (0, 0)


class Heard(NamedTuple):
    rows: dict[bytes, bytes]
    notes: list[tuple[Place, bytes]]
    """Oldest first."""


class SharedStore(Store, Protocol):
    secret: bytes
    """It changes if the store was out of reach or emptied, and then turns out to hold another."""

    def listen(self, channel: bytes, after: Place, keys: Sequence[bytes]) -> Heard:
        """Return a channel's new notes and load rows, in one round trip."""

    def post(self, channel: bytes, note: bytes) -> None:
        """Add a note soon. It never waits or raises, and the note may be lost."""


class Listen(Load, frozen=True):
    """A `Load` that also reads a channel. Drivers need not tell them apart."""

    channel: bytes
    after: Place

    def run(self, store: Store) -> Heard | None:  # type: ignore[override]
        try:
            return cast(SharedStore, store).listen(self.channel, self.after, self.keys)
        except StoreError:
            return None
