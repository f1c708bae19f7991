"""What one replica tells the others of a request, once as it leaves and once as it ends."""

from typing import Any

from msgspec import Struct, field

from rehit.plan.conversations import Visit
from rehit.plan.family import FamilyState

FORMAT = 1
"""Raise it when a note, or a digest in it, changes meaning. Replicas hear only their own format."""


class _Event(Struct, frozen=True, array_like=True, tag=True):
    pass


class Put(_Event, frozen=True):
    map: str
    keys: list[int | str]
    value: Any


class OffersMet(_Event, frozen=True):
    keys: list[int]
    time: float


class Offered(_Event, frozen=True):
    key: int
    kind: tuple[Any, ...]
    time: float
    is_end: bool


class WaitsEnded(_Event, frozen=True):
    keys: list[int]
    time: float
    reused: int | None


class WaitBegan(_Event, frozen=True):
    key: int
    tokens: int
    kind: tuple[Any, ...]
    longest_gap: float | None
    time: float
    burden: float


class Guessed(_Event, frozen=True):
    pass


class Billed(_Event, frozen=True):
    prompt: float
    direct: float
    billed: float


class Reserved(_Event, frozen=True):
    key: int
    amount: float
    until: float


class Released(_Event, frozen=True):
    keys: list[int]
    time: float


class Pinged(Struct, frozen=True, array_like=True):
    head: int
    """The key of the shared head that it renewed too; 0 for none."""
    lifetime: int
    time: float
    cost: float


Event = Put | OffersMet | Offered | WaitsEnded | WaitBegan | Guessed | Billed | Reserved | Released


class Note(Struct, frozen=True, array_like=True):
    events: list[Event]
    visit: Visit | None = None
    family: FamilyState | None = None
    ping: Pinged | None = None
    rows: dict[bytes, bytes] = field(default_factory=dict)
    """A layout as it was just stored, for when the store fails or loses it."""

    def prefixes(self) -> list[int]:
        """Return the keys of the prefixes whose upkeep its request took over."""
        ended = [key for event in self.events if isinstance(event, WaitsEnded) for key in event.keys]
        return ended + [event.key for event in self.events if isinstance(event, WaitBegan)]
