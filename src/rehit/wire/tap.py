"""Watches a response that may be compressed."""

from rehit.prompt import WireName
from rehit.wire.codings import Decoder, UndecodableError, is_plain
from rehit.wire.watch import Watcher


class Tap:
    """Shows a watcher the decompressed bytes of a response. If they cannot be decoded, it sees no more."""

    def __init__(self, wire: WireName, content_type: str, coding: str) -> None:
        self.watcher = Watcher(wire, content_type)
        self._coding = coding
        self._plain = is_plain(self._coding)
        self._decoder: Decoder | None = None
        self._blind = False

    def feed(self, chunk: bytes) -> None:
        if self._plain:
            self.watcher.feed(chunk)
        elif not self._blind:
            try:
                self._decoder = self._decoder or Decoder(self._coding)
                for piece in self._decoder.feed(chunk):
                    self.watcher.feed(piece)
            except UndecodableError:
                self._blind = True
