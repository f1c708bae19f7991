"""For `--capture`: appends the callers' own requests to a log, from a thread of its own."""

import os
import stat
import threading
from io import FileIO
from pathlib import Path
from queue import SimpleQueue

from rehit.errors import UserError
from rehit.prompt import Record
from rehit.proxy.logs import log, log_fault
from rehit.replay.entry import Entry, decoded, line_of
from rehit.simulator.accounts import NATIVE_UPSTREAMS
from rehit.steps import Request
from rehit.wire.counts import counts_of

_MOST_WAITING = 128 * 2**20
"""Bytes of requests that may wait for the disk."""
_CLOSING_SECONDS = 10
_STEP = 2**20
_LINE_START = b'{"time":'


class Capture:
    def __init__(self, path: Path) -> None:
        """Raises `UserError` if the file cannot be used."""
        self._path = path
        try:
            self._file = _open(path)
        except OSError as error:
            raise UserError(f"--capture {path}: {error.strerror}") from None
        self._queue: SimpleQueue[tuple[Request, Record] | None] = SimpleQueue()
        # Each counter has one writer, so neither needs a lock.
        self._queued = self._taken = self._dropped = self._unwritten = 0
        self._writer = threading.Thread(target=self._write_until_closed, name="rehit-capture", daemon=True)
        self._writer.start()

    def add(self, request: Request, record: Record) -> None:
        """Never blocks. A request that failed is left out, since a log's readers take each one to have been billed."""
        if not 200 <= record.status < 300:
            return
        if self._queued - self._taken > _MOST_WAITING:
            self._dropped += 1
            return
        self._queued += len(request.body)
        self._queue.put((request, record))

    def close(self) -> None:
        self._queue.put(None)
        self._writer.join(_CLOSING_SECONDS)
        if lost := self._dropped + self._unwritten + max(self._queue.qsize() - 1, 0):
            log.warning("%d requests are missing from the capture in %s", lost, self._path)

    def _write_until_closed(self) -> None:
        with self._file:
            while waiting := self._queue.get():
                self._taken += len(waiting[0].body)
                try:
                    _append(self._file, _line(*waiting))
                except Exception as error:
                    self._lose(error)
                del waiting  # It holds a key.

    def _lose(self, error: Exception) -> None:
        if not isinstance(error, OSError):
            log_fault("capturing a request", error)
        elif not self._unwritten:
            log.warning("cannot write to %s: %s. Traffic goes on, uncaptured", self._path, error.strerror)
        self._unwritten += 1


def _line(request: Request, record: Record) -> bytes:
    is_native = request.upstream.name == NATIVE_UPSTREAMS[request.wire].name
    path = request.path if is_native else f"/{request.upstream.name}{request.path}"
    entry = Entry(record.time, record.conversation, path, request.body, request.headers, scope=record.scope)
    return line_of(entry, counts_of(request.wire, record.usage) if record.usage else None)


def _open(path: Path) -> FileIO:
    if path.suffix in (".gz", ".xz"):
        raise UserError(f"--capture {path}: a capture is plain JSON Lines; compress it afterwards")
    file = FileIO(path, "a+", opener=lambda name, flags: os.open(name, flags, 0o600))
    try:
        if stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            _end_last_line(file, path)
            os.chmod(path, 0o600)
    except BaseException:
        file.close()
        raise
    return file


def _end_last_line(file: FileIO, path: Path) -> None:
    """A line that a crash cut short would make the whole log unreadable once others follow it."""
    file.seek(0)
    if file.read(1024).removeprefix(b"\xef\xbb\xbf").lstrip()[:2] not in (b"", b'{"', b"{"):
        raise UserError(f"--capture {path}: the file holds something other than JSON Lines; name another")
    start, last = _last_line(file)
    if not last.strip():
        return
    try:
        decoded(last)
    except (ValueError, RecursionError):
        if not _LINE_START.startswith(last[: len(_LINE_START)]):
            raise UserError(f"--capture {path}: its last line is not a whole request; remove that line") from None
        log.warning("%s ended with a request that was cut short, which is removed", path)
        file.truncate(start)
    else:
        file.write(b"\n")


def _last_line(file: FileIO) -> tuple[int, bytes]:
    """Return what follows the last line break, and where that starts."""
    start, found = file.seek(0, os.SEEK_END), -1
    while start and found < 0:
        end, start = start, file.seek(max(start - _STEP, 0))
        found = file.read(end - start).rfind(b"\n")
    return file.seek(start + found + 1), file.readall()


def _append(file: FileIO, line: bytes) -> None:
    """Leave the whole line or none of it."""
    written = 0
    try:
        while written < len(line):
            written += file.write(memoryview(line)[written:])
    except OSError:
        if written:
            file.truncate(file.tell() - written)
        raise
