"""Reads a log of requests in time order, and writes one."""

import gzip
import lzma
import os
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from rehit.errors import UserError
from rehit.replay.entry import NOMINAL_GAP, Clock, Entry, entry_of, line_of, time_of
from rehit.replay.records import RecordFile

__all__ = ["Entry", "Log", "read_log", "writing_log"]

_CLOCK_NOTES: dict[Clock, str] = {
    "no time": f"the requests have no `time`, so they are taken to be {NOMINAL_GAP:g} s apart",
    "a time with no zone": "the times name no zone, so they are taken as UTC",
}
_COMPRESSORS: dict[str, Callable[..., Any]] = {
    ".gz": partial(gzip.open, mode="wb", compresslevel=6),
    ".xz": partial(lzma.open, mode="wb", preset=2),
}


class Log:
    """Opening checks the whole file and keeps only its times. Iterating reads it again, in time order."""

    def __init__(self, path: str | Path) -> None:
        self._file = RecordFile(Path(path))
        self._clock: Clock | None = None
        self._times = [entry.time for entry in self._in_file_order()]
        if not self._times:
            raise UserError(f"{path}: the log holds no requests")
        self.notes = [f"{path}: {_CLOCK_NOTES[self._clock]}"] if self._clock and self._clock in _CLOCK_NOTES else []
        """What was assumed or left out, for the user to see."""
        if self._file.cut_line:
            self.notes.append(f"{path}, line {self._file.cut_line}: the last line is cut short, and is left out")

    def __len__(self) -> int:
        return len(self._times)

    def __iter__(self) -> Iterator[Entry]:
        entries = enumerate(self._in_file_order())
        early: dict[int, Entry] = {}  # Only entries that come before their turn are held.
        for wanted in sorted(range(len(self)), key=self._times.__getitem__):
            while wanted not in early:
                if (found := next(entries, None)) is None:
                    raise UserError(f"{self._file.path}: the file got shorter while it was being read")
                early[found[0]] = found[1]
            yield early.pop(wanted)

    def _in_file_order(self) -> Iterator[Entry]:
        for index, (line, fields) in enumerate(self._file):
            try:
                time, clock = time_of(fields)
                entry = entry_of(fields, index * NOMINAL_GAP if time is None else time, line)
            except (ValueError, RecursionError) as error:
                raise self._file.error(line, str(error)) from None
            self._clock = self._clock or clock
            if clock != self._clock:
                cause = f"this request has {clock} but the first has {self._clock}; write every `time` the same way"
                raise self._file.error(line, cause)
            yield entry


def read_log(path: str | Path) -> Iterator[Entry]:
    """Return the entries in time order. Raises `UserError` for a bad file, and warns of what was assumed."""
    log = Log(path)
    for note in log.notes:
        warnings.warn(note, stacklevel=2)
    return iter(log)


@contextmanager
def writing_log(path: Path) -> Iterator[Callable[[Entry], object]]:
    """Give a function that adds an entry. A name that ends in .gz or .xz is compressed."""
    try:
        with _replacing(path) as file, _COMPRESSORS.get(path.suffix, nullcontext)(file) as output:
            yield lambda entry: output.write(line_of(entry))
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None


@contextmanager
def _replacing(path: Path) -> Iterator[Any]:
    """A failed run leaves an existing file as it was. The new one holds prompts, so only its owner can read it."""
    if path.exists() and not path.is_file():
        with path.open("wb") as device:
            yield device
        return
    target = path.resolve()
    handle, name = tempfile.mkstemp(dir=target.parent, prefix=".rehit-")
    try:
        with os.fdopen(handle, "wb") as file:
            yield file
        os.replace(name, target)
    finally:
        Path(name).unlink(missing_ok=True)
