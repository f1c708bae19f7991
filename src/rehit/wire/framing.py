"""Cuts a response into its JSON documents as the bytes arrive. A document over the limit is skipped, not held."""

import binascii
import re
from contextlib import suppress

MAX_DOCUMENT = 32 * 2**20

_STRUCTURE = re.compile(rb'["{}]')
_STRING_BODY = re.compile(rb'(?:[^"\\]++|\\.)*+', re.DOTALL)
_AWS_CHUNK = re.compile(rb'"bytes"\s*:\s*"([^"]*)"')
_AWS_FRAMING = 16
_DATA_LINE = re.compile(rb"^(?:\xef\xbb\xbf)?data:(.*)", re.MULTILINE)


class Document:
    """A body that is one JSON document. The other framings collect each of theirs in the same way."""

    def __init__(self) -> None:
        self._held = bytearray()
        self._too_large = False

    def feed(self, data: bytes) -> list[bytes]:
        """Return the documents that these bytes complete."""
        self._hold(data)
        return []

    def close(self) -> list[bytes]:
        return [self._take(b"")]

    def _hold(self, data: bytes) -> None:
        if self._too_large or len(self._held) + len(data) > MAX_DOCUMENT:
            self._too_large = True
            self._held.clear()
        else:
            self._held += data

    def _take(self, end: bytes) -> bytes:
        self._hold(end)
        document = bytes(self._held)
        self._held.clear()
        self._too_large = False
        return document


class Events(Document):
    """Server-sent events, whose lines may end in LF, CR or both."""

    def __init__(self) -> None:
        super().__init__()
        self._after_cr = False
        self._after_line = False

    def feed(self, data: bytes) -> list[bytes]:
        if self._after_cr:
            data = data.removeprefix(b"\n")
        self._after_cr = data.endswith(b"\r")
        if b"\r" in data:
            data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if self._after_line and data.startswith(b"\n"):
            data = b"\n" + data  # The blank line between two events was split across chunks.
        if data:
            self._after_line = data.endswith(b"\n")
        *events, rest = data.split(b"\n\n")
        if events:
            events[0] = self._take(events[0])
        self._hold(rest)
        return [_data_of(event) for event in events]

    def close(self) -> list[bytes]:
        return [_data_of(self._take(b""))]


class Elements(Document):
    """A JSON array of objects, which is how Gemini streams without `alt=sse`."""

    def __init__(self) -> None:
        super().__init__()
        self._depth = 0
        self._in_string = False
        self._escaped = False

    def feed(self, data: bytes) -> list[bytes]:
        documents = []
        start = 0
        at = self._skip_string(data, int(self._escaped)) if self._in_string else 0
        while found := _STRUCTURE.search(data, at):
            at = found.end()
            if found[0] == b'"':
                at = self._skip_string(data, at)
            elif found[0] == b"{":
                start = start if self._depth else found.start()
                self._depth += 1
            else:
                self._depth -= 1
                if not self._depth:
                    documents.append(self._take(data[start:at]))
        if self._depth:
            self._hold(data[start:])
        return documents

    def _skip_string(self, data: bytes, at: int) -> int:
        body = _STRING_BODY.match(data, at)
        assert body is not None  # The pattern matches the empty string.
        stop = data[body.end() : body.end() + 1]
        self._in_string = stop != b'"'
        self._escaped = stop == b"\\"
        return body.end() + 1


class AwsFrames(Document):
    """Bedrock's binary event stream. A frame opens with its length, and holds one of Claude's events in base64."""

    def feed(self, data: bytes) -> list[bytes]:
        self._hold(data)
        documents: list[bytes] = []
        while len(self._held) >= max(size := int.from_bytes(self._held[:4]), _AWS_FRAMING):
            frame = bytes(self._held[: max(size, _AWS_FRAMING)])
            del self._held[: len(frame)]
            with suppress(binascii.Error):
                documents += map(binascii.a2b_base64, _AWS_CHUNK.findall(frame))
        return documents

    def close(self) -> list[bytes]:
        return []


def _data_of(event: bytes) -> bytes:
    return b"\n".join(_DATA_LINE.findall(event))
