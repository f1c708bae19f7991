"""A layout says which spans of the system prompt move, and to which turn. It holds positions, never text."""

from enum import IntEnum

import msgspec
from msgspec import Struct

FORMAT = 1
"""Signed conversations depend on how a stored layout is rendered. To render differently, add a format."""


class Place(IntEnum):
    SYSTEM_END = 0
    FIRST_TURN = 1
    NEWEST_TURN = 2


class Carrier(IntEnum):
    AHEAD_OF_WORDS = 0
    AFTER_RESULTS = 1
    SYSTEM_MESSAGE = 2
    AFTER_WORDS = 3
    """For a turn that opens with text that many requests share."""


class Move(Struct, frozen=True, array_like=True):
    """A span of the joined system text. Neighbours with one number share a placeholder."""

    start: int
    end: int
    number: int
    place: Place


class Split(Struct, frozen=True, array_like=True):
    turn: int
    """-1 for the system prompt, as it is after the moves."""
    block: int
    offset: int


class Seat(Struct, frozen=True, array_like=True):
    turn: int = 0
    carrier: Carrier = Carrier.AHEAD_OF_WORDS


class Share(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """All that sharing depends on besides the request."""

    paths: bool = False
    as_parts: bool = False
    moves_attribution: bool = False
    kept: tuple[tuple[int, int], ...] = ()
    """Spans of the joined system text that `--keep` named."""


class Layout(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    moves: tuple[Move, ...] = ()
    splits: tuple[Split, ...] = ()
    first: Seat = Seat()
    newest: Seat = Seat()
    sealed: bool = False
    """The request uses our tag itself, so values stay in the system prompt under another."""
    second_tag: bool = False
    """The system prompt uses our usual tag for text of its own."""
    extra_block: bool = False
    """Values at the end of the system prompt get a block of their own."""
    as_parts: bool = False
    """A block for a user turn is a part of its own even where the turn was a string."""
    hoist_instructions: bool = False
    ends_instructions: bool = False
    """`instructions` stay where they are, and a few fixed words behind them can carry a marker."""
    sort_tools: bool = False
    sort_enums: bool = False
    share: Share | None = None
    """Machine text goes to the first user message. Such a layout moves nothing else but to the newest turn."""
    format: int = 1
    """Left out when stored, so this default never changes."""

    def goes_to(self, place: Place) -> bool:
        return place in [move.place for move in self.moves]

    def encode(self) -> bytes:
        return msgspec.json.encode(self)

    @staticmethod
    def decode(stored: bytes) -> "Layout":
        layout = _decode(stored)
        if layout.format != FORMAT:
            raise ValueError(f"layout format {layout.format} is newer than this release")
        return layout


_decode = msgspec.json.Decoder(Layout).decode
UNTOUCHED = Layout()
