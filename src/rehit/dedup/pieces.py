"""Finds the system prompt and tools in a body's bytes, and says how one version differs from another."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate

from msgspec import Struct

from rehit.dedup.protocol import LARGEST_PIECE, MOST_PIECES, Part, hash_of
from rehit.errors import UnreadableError
from rehit.wire import reading
from rehit.wire.document import Document, decode, raw_bytes

_FIELDS = ("system", "instructions", "systemInstruction", "system_instruction", "tools")
_SMALLEST_PIECE = 256


class Piece(Struct, frozen=True):
    at: int
    data: bytes
    hash: str
    place: str
    """The field that it is in. Versions of one text have the same place."""

    @property
    def end(self) -> int:
        return self.at + len(self.data)

    @property
    def is_prompt(self) -> bool:
        return not self.place.endswith("tools")


def pieces_of(body: bytes) -> list[Piece]:
    """In the order of the body. One that cannot be read has none."""
    pieces: list[Piece] = []
    with suppress(UnreadableError), reading():
        for place, data in _values(Document(body)):
            at = body.find(data, pieces[-1].end if pieces else 0)
            if at >= 0 and _SMALLEST_PIECE <= len(data) <= LARGEST_PIECE and len(pieces) < MOST_PIECES:
                pieces.append(Piece(at, data, hash_of(data), place))
    return pieces


def _values(document: Document) -> Iterator[tuple[str, bytes]]:
    for name, value in list(document.root.items()):
        if name in _FIELDS:
            yield name, raw_bytes(value)
        elif name in ("messages", "input") and isinstance(items := document.field(name), list):
            for index, data in enumerate(map(raw_bytes, items)):
                item = decode(data)
                if "tools" not in item and item.get("role") not in ("system", "developer"):
                    break
                yield f"{index} tools" if "tools" in item else f"{index} message", data


def parts_between(base: bytes, new: bytes) -> tuple[Part, ...]:
    """Spell `new` as copies from `base` and new lines, in one pass."""
    old = _lines(base)
    starts = dict(zip(old, accumulate(map(len, old), initial=0), strict=False))
    parts: list[Part] = []
    for line in _lines(new):
        last = parts[-1] if parts else ""
        if isinstance(last, tuple) and base.startswith(line, last[1]):
            parts[-1] = (last[0], last[1] + len(line))
        elif (start := starts.get(line)) is not None:
            parts.append((start, start + len(line)))
        else:
            parts.append(line.decode())
    return tuple(parts)


def _lines(data: bytes) -> list[bytes]:
    """A line ends at an escaped line break or, for tools, after an object. JSON holds no raw NUL."""
    return data.replace(b"\\n", b"\\n\0").replace(b"},", b"},\0").split(b"\0")
