"""The receiving side: holds pieces in memory, and puts them back into packed bodies."""

import re
from collections.abc import Iterator, Mapping

from rehit.dedup.protocol import HOLD, LARGEST_PIECE, MAGIC, MOST_PIECES, PACKED_TYPE, Reference, hash_of, unpack
from rehit.recent import Recent

_CAPACITY = 32 * 2**20
_ENTRY_BYTES = 400
_SPAN = re.compile(r"\s*([0-9]{1,10})-([0-9]{1,10})\s*")


class UnrestorableError(Exception):
    """The sender must send the whole body. The message quotes nothing of the request."""


def is_packed(headers: Mapping[str, str], body: bytes = b"") -> bool:
    return headers.get("content-type", "").lower().startswith(PACKED_TYPE) or body.startswith(MAGIC)


class Holder:
    def __init__(self, capacity: int = _CAPACITY) -> None:
        self._pieces: Recent[tuple[str, str], bytes] = Recent(capacity, lambda piece: len(piece) + _ENTRY_BYTES)

    def receive(self, scope: str, headers: Mapping[str, str], body: bytes) -> tuple[bytes, str]:
        """Return the whole body, and the value of the response's `HELD` header."""
        hashes: list[str] = []
        if is_packed(headers, body):
            body, hashes = self._restore(scope, body)
        hashes += [self._hold(scope, piece) for piece in _offered(headers.get(HOLD, ""), body)]
        return body, ",".join(hashes) or "none"

    def _restore(self, scope: str, packed: bytes) -> tuple[bytes, list[str]]:
        try:
            references, rest = unpack(packed)
        except (ValueError, RecursionError):
            raise UnrestorableError("the packed body is malformed") from None
        chunks: list[bytes | memoryview] = []
        size = 0
        for reference in references:
            gap = reference.at - size
            if not 0 <= gap <= len(rest):
                raise UnrestorableError("a reference is out of place")
            piece = self._piece(scope, reference)
            chunks += rest[:gap], piece
            rest, size = rest[gap:], reference.at + len(piece)
        body = b"".join([*chunks, rest])
        if body.startswith(MAGIC):
            raise UnrestorableError("the body is packed twice")
        return body, [reference.hash for reference in references]

    def _piece(self, scope: str, reference: Reference) -> bytes:
        held = self._pieces.get((scope, reference.base or reference.hash))
        if held is None:
            raise UnrestorableError("rehit does not hold the text with this hash")
        if reference.base is None:
            return held
        patched = bytearray()
        for part in reference.parts:
            patched += part.encode() if isinstance(part, str) else held[part[0] : part[1]]
            if len(patched) > LARGEST_PIECE:
                raise UnrestorableError("an edited text is too large to hold")
        if hash_of(piece := bytes(patched)) != reference.hash:
            raise UnrestorableError("an edited text does not match its hash")
        return self._pieces.put((scope, reference.hash), piece)

    def _hold(self, scope: str, piece: bytes) -> str:
        name = hash_of(piece)
        self._pieces.put((scope, name), piece)
        return name


def _offered(header: str, body: bytes) -> Iterator[bytes]:
    """An offer that makes no sense is passed over, since the request is whole without it."""
    for text in header.split(",")[:MOST_PIECES]:
        if span := _SPAN.fullmatch(text):
            start, end = int(span[1]), int(span[2])
            if start < end <= min(len(body), start + LARGEST_PIECE):
                yield body[start:end]
