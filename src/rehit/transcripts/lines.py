"""The lines of a transcript, one at a time, with only the fields that bear on usage."""

import json
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec import Struct

from rehit.prompt import Json

_AROUND = b" \t\r\n,[]\xef\xbb\xbf"
"""What may stand around an object: a byte-order mark, or the punctuation of an array."""


class Message(Struct, rename="camel", gc=False):
    id: str | None = None
    model: str | None = None
    provider: str | None = None
    usage: Json = None
    timestamp: Json = None


class Line(Struct, rename="camel", gc=False):
    """Claude Code's and Pi's fields together."""

    type: str | None = None
    subtype: str | None = None
    id: Json = None
    timestamp: Json = None
    is_sidechain: bool | None = None
    agent_id: str | None = None
    message: Message | str | None = None
    kind: Json = None
    model: Json = None
    provider: Json = None
    usage: Json = None


_decode = msgspec.json.Decoder(Line).decode


def lines_in(path: Path, notes: list[str]) -> Iterator[Line]:
    """A client may be writing the file, or have crashed while it did, so a bad line costs only itself."""
    first_bad = bad = 0
    try:
        with path.open("rb") as file:
            for number, text in enumerate(file, 1):
                try:
                    if content := text.strip(_AROUND):
                        yield _line_of(content)
                except (ValueError, RecursionError):
                    first_bad, bad = first_bad or number, bad + 1
    except OSError as error:
        notes.append(f"{path}: {error.strerror}")
    if bad:
        cause = "cut short, or not one JSON object a line in UTF-8"
        notes.append(f"{path}, line {first_bad}: {cause}; lines left out: {bad:,}")


def _line_of(content: bytes) -> Line:
    try:
        return _decode(content)
    except (msgspec.DecodeError, UnicodeDecodeError):
        # Slower, but it takes the half of a surrogate pair that a client leaves when it shortens text.
        return msgspec.convert(json.loads(content.decode(errors="replace")), Line)
