"""A JSON body that is decoded only along the paths that are read. All else keeps its bytes."""

import re

import msgspec
from msgspec import Raw

from rehit.errors import UnreadableError
from rehit.prompt import Json, Path, Turn

_decode_object = msgspec.json.Decoder(dict[str, Raw]).decode
_decode_list = msgspec.json.Decoder(list[Raw]).decode
decode = msgspec.json.Decoder(float_hook=float).decode
encode = msgspec.json.Encoder().encode

# Half a surrogate pair is legal JSON that msgspec refuses, so it travels as a private-use character.
_STAND_IN_SHIFT = 0x10F000 - 0xD800
_STAND_IN = re.compile(rb"\xf4\x8f[\x80-\x9f][\x80-\xbf]")
_ESCAPE = re.compile(rb"\\(?:\\|ud[89ab]..\\ud[c-f]..|u(d[89a-f][0-9a-f]{2}))", re.IGNORECASE)
_ESCAPED_STAND_IN = re.compile(rb"\\udbf[cd]\\ud[c-f]", re.IGNORECASE)


class Document:
    def __init__(self, body: bytes) -> None:
        self._has_stand_ins = False
        self._messages_read: list[Json] = []
        self.turns_read: dict[int, Turn | None] = {}
        """By the id of its raw bytes, so that reading again after an edit skips what was not edited."""
        try:
            self.root: dict[str, Json] = self._open_root(body)
        except (ValueError, RecursionError) as error:
            raise UnreadableError("the body is not a JSON object") from error

    def _open_root(self, body: bytes) -> dict[str, Raw]:
        try:
            return _decode_object(body)
        except msgspec.DecodeError:
            if _STAND_IN.search(body) or _ESCAPED_STAND_IN.search(body):
                raise
        self._has_stand_ins = True
        return _decode_object(_ESCAPE.sub(_stand_in, body))

    def at(self, path: Path) -> Json:
        """Return the value at `path`, opened one level: a list or dict that may be edited in place, or a scalar."""
        node: Json = self.root
        for step in path:
            child = node[step]
            if type(child) is Raw:
                child = node[step] = _open(child)
            node = child
        return node

    def field(self, name: str) -> Json:
        """Return a top-level field opened one level, or None."""
        return self.at((name,)) if name in self.root else None

    def plain(self, name: str) -> Json:
        """Return a fully decoded copy of a top-level field, or None."""
        return decode(raw_bytes(self.root[name])) if name in self.root else None

    def note_turns(self, messages: list[Json], turns: list[Turn | None]) -> None:
        if self.turns_read:
            return
        self._messages_read = messages.copy()  # An id is only good while its object lives.
        self.turns_read = dict(zip(map(id, messages), turns, strict=True))
        for opened in [message for message in messages if type(message) is not Raw]:
            self.turns_read[id(opened)] = None  # It may be edited in place.

    def encode(self) -> bytes:
        body = encode(self.root)
        return _STAND_IN.sub(_surrogate, body) if self._has_stand_ins else body


def raw_bytes(value: Json) -> bytes:
    return bytes(value) if type(value) is Raw else encode(value)


def _open(raw: Raw) -> Json:
    first = memoryview(raw)[0]
    if first == ord("{"):
        return _decode_object(raw)
    return _decode_list(raw) if first == ord("[") else decode(raw)


def _stand_in(escape: re.Match[bytes]) -> bytes:
    return chr(int(escape[1], 16) + _STAND_IN_SHIFT).encode() if escape[1] else escape[0]


def _surrogate(stand_in: re.Match[bytes]) -> bytes:
    return b"\\u%04x" % (ord(stand_in[0].decode()) - _STAND_IN_SHIFT)
