"""Content codings, decoded in small pieces so that a small body cannot expand into all of memory."""

import sys
import zlib
from collections.abc import Callable, Iterator
from typing import Any

import brotli  # type: ignore[import-untyped]

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

OF_THE_BYTES = ("content-length", "content-encoding", "content-md5", "content-digest", "repr-digest", "digest")
"""The headers that a changed body makes untrue."""

_PIECE = 2**18
# Small slices keep the copying of unused input linear, even in a body made of thousands of tiny members.
_SLICE = 2**14

_DECOMPRESSORS: dict[str, Callable[[], Any]] = {
    "gzip": lambda: zlib.decompressobj(zlib.MAX_WBITS | 16),
    "x-gzip": lambda: zlib.decompressobj(zlib.MAX_WBITS | 16),
    "deflate": zlib.decompressobj,
    "zstd": zstd.ZstdDecompressor,
    "br": brotli.Decompressor,
}


class UndecodableError(Exception):
    """The coding is unknown, or the bytes are not in it."""


class TooLargeError(Exception):
    """The body is over the limit."""


def is_plain(coding: str) -> bool:
    return coding.lower() in ("", "identity")


class Decoder:
    def __init__(self, coding: str) -> None:
        self._coding = coding.lower()
        if self._coding not in _DECOMPRESSORS:
            raise UndecodableError
        self._state = _DECOMPRESSORS[self._coding]()

    @property
    def complete(self) -> bool:
        return bool(self._state.is_finished() if self._coding == "br" else self._state.eof)

    def feed(self, data: bytes) -> Iterator[bytes]:
        pieces = self._brotli_pieces if self._coding == "br" else self._member_pieces
        try:
            for start in range(0, len(data), _SLICE):
                yield from pieces(data[start : start + _SLICE])
        except (zlib.error, zstd.ZstdError, brotli.error) as error:
            raise UndecodableError from error

    def _brotli_pieces(self, data: bytes) -> Iterator[bytes]:
        while piece := self._state.process(data, output_buffer_limit=_PIECE):
            yield piece
            data = b""

    def _member_pieces(self, data: bytes) -> Iterator[bytes]:
        """A gzip or zstd body may be several members, one after another."""
        piece = b""
        while data or (piece and not self._state.eof):
            if self._state.eof:
                self._state = _DECOMPRESSORS[self._coding]()
            yield (piece := self._state.decompress(data, _PIECE))
            # zlib hands back the input that it has not reached; zstd keeps it.
            data = self._state.unused_data if self._state.eof else getattr(self._state, "unconsumed_tail", b"")


def decode(data: bytes, coding: str, limit: int) -> bytes:
    if is_plain(coding):
        return data
    decoder = Decoder(coding)
    pieces, size = [], 0
    for piece in decoder.feed(data):
        pieces.append(piece)
        if (size := size + len(piece)) > limit:
            pieces.clear()  # The traceback keeps this frame alive.
            raise TooLargeError
    if not decoder.complete:
        raise UndecodableError
    return b"".join(pieces)
