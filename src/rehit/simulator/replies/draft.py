"""A reply before it is put into a wire format."""

import json
from base64 import b64encode
from collections.abc import Sequence

from msgspec import Struct

from rehit.prompt import Json, Usage
from rehit.simulator.script import Answer

THOUGHT = "Working out what to answer."
_PIECE_LENGTH = 16


class Draft(Struct, frozen=True, kw_only=True):
    request: Json
    model: str
    answer: Answer
    usage: Usage
    signed: bool
    serial: int
    """Keeps the ids and signatures of two replies apart."""
    time: float
    dropped: Sequence[str] = ()
    """Paths of the thinking blocks that were dropped from the request."""

    def id(self, kind: str, index: int = 0) -> str:
        return f"{kind}_sim{self.serial}x{index}"

    @property
    def opaque_signature(self) -> str:
        """For providers that bind their reasoning to nothing before it."""
        return b64encode(self.id("reasoning").encode()).decode()


def pieces(text: str) -> list[str]:
    return [text[start : start + _PIECE_LENGTH] for start in range(0, len(text), _PIECE_LENGTH)]


def data_event(data: Json) -> bytes:
    return f"data: {json.dumps(data)}\n\n".encode()


def named_event(name: str, /, **fields: Json) -> bytes:
    return f"event: {name}\n".encode() + data_event({"type": name, **fields})
