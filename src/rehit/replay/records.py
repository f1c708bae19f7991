"""The JSON objects in a file, however they are laid out: one a line, in an array, or pretty-printed."""

import gzip
import io
import json
import lzma
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import msgspec
from msgspec import Raw

from rehit.errors import UserError
from rehit.prompt import Json

Fields = dict[str, Raw]
"""An object whose values are still JSON text."""

# What may stand between two objects. A byte-order mark does where files were joined.
_SEPARATORS = " \t\r\n,[]\ufeff"
_BETWEEN = re.compile(f"[{re.escape(_SEPARATORS)}]*")
_UNDECODED = re.compile("[\udc80-\udcff]")
_split = msgspec.json.Decoder(Fields).decode


class RecordFile:
    """Can be read more than once. Yields each object with the number of the line that it starts on."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.cut_line = 0
        """The number of a last line that was left out because it stops short; 0 for none."""
        self._piped: bytes | None = None

    def __iter__(self) -> Iterator[tuple[int, Fields]]:
        try:
            with self._source() as source, _text_of(source) as text:
                yield from self._by_line(text)
        except (EOFError, lzma.LZMAError, zlib.error, gzip.BadGzipFile) as error:
            raise UserError(f"{self.path}: the compressed file is cut short or damaged ({error})") from None
        except OSError as error:
            raise UserError(f"{self.path}: {error.strerror}") from None

    def error(self, line: int, cause: str) -> UserError:
        return UserError(f"{self.path}, line {line}: {cause}")

    def _source(self) -> IO[bytes]:
        if self.path.is_file():
            return self.path.open("rb")
        if self._piped is None:  # A pipe gives its bytes only once.
            self._piped = self.path.read_bytes()
        return io.BytesIO(self._piped)

    def _by_line(self, text: IO[str]) -> Iterator[tuple[int, Fields]]:
        started = False
        for number, line in enumerate(text, 1):
            if not (content := line.strip(_SEPARATORS)):
                continue
            try:
                fields = _fields_in(content.encode())
            except (ValueError, RecursionError):
                yield from self._by_value(line + text.read(), number, started)
                return
            started = True
            yield number, fields

    def _by_value(self, text: str, first_line: int, after_lines: bool) -> Iterator[tuple[int, Fields]]:
        """The slow way, for objects that span lines or share one, and for saying what is wrong."""
        may_be_cut = after_lines and "\n" not in text and text.startswith("{")
        line, start, end = first_line, 0, 0
        while (gap := _BETWEEN.match(text, end)) and gap.end() < len(text):
            line, start = line + text.count("\n", start, gap.end()), gap.end()
            try:
                value, end = json.JSONDecoder().raw_decode(text, start)
            except (ValueError, RecursionError) as error:
                if may_be_cut and _ran_out(error):
                    self.cut_line = line
                    return
                self._check_encoding(text, start, start + 1, line)
                raise self.error(line, _complaint(error, first_line)) from None
            self._check_encoding(text, start, end, line)
            if not isinstance(value, dict):
                raise self.error(line, "expected a JSON object that holds a request")
            yield line, fields_of(value)

    def _check_encoding(self, text: str, start: int, end: int, line: int) -> None:
        if byte := _UNDECODED.search(text, start, end):
            raise self.error(line + text.count("\n", start, byte.start()), "not UTF-8 text; save the file as UTF-8")


def compact(value: Json) -> bytes:
    """Encode as JSON. Half a surrogate pair, which UTF-8 cannot hold, stays an escape."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="backslashreplace")


def _text_of(source: IO[bytes]) -> IO[str]:
    magic = source.read(2)
    source.seek(0)
    plain: Json = gzip.open(source) if magic == b"\x1f\x8b" else lzma.open(source) if magic == b"\xfd7" else source  # noqa: SIM115
    # Bytes that are not UTF-8 are let in, so that the error can name their line.
    return io.TextIOWrapper(plain, encoding="utf-8", errors="surrogateescape")


def _fields_in(line: bytes) -> Fields:
    try:
        return _split(line)
    except msgspec.DecodeError:
        value = json.loads(line.decode())  # It takes half a surrogate pair, which msgspec refuses.
    if not isinstance(value, dict):
        raise ValueError("not an object")
    return fields_of(value)


def fields_of(value: dict[str, Json]) -> Fields:
    return {name: Raw(compact(field)) for name, field in value.items()}


def _ran_out(error: Exception) -> bool:
    """Whether the text ended inside the value: in a string, an escape or a word such as `false`."""
    if not isinstance(error, json.JSONDecodeError):
        return False
    return error.msg.startswith("Unterminated string") or len(error.doc) - error.pos <= len("\\u000")


def _complaint(error: Exception, first_line: int) -> str:
    if isinstance(error, json.JSONDecodeError):
        place = f"line {first_line + error.lineno - 1}, column {error.colno}"
        return f"not valid JSON: {error.msg.removesuffix(' at')} at {place}"
    return "the JSON is nested too deeply" if isinstance(error, RecursionError) else "a number has too many digits"
