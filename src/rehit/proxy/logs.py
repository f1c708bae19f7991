"""One line a request. No line holds a query, a header, a body or the text of an exception."""

import logging
import os
import sys
import threading
import time
import traceback
from collections import deque
from contextlib import suppress

from rehit.prompt import Record, Usage

log = logging.getLogger("rehit")

_MAX_WAITING_LINES = 10_000
_WRITE_EVERY = 0.05


def outcome_of(changes: tuple[str, ...], restraint: str) -> str:
    return f"changes={','.join(changes) or 'none'}; restraint={restraint or 'none'}"


def log_exchange(record: Record, ending: str) -> None:
    if not log.isEnabledFor(logging.INFO):
        return
    if usage := record.usage:
        share = usage.cache_read_tokens / max(usage.input_tokens, 1)
        tokens = (
            f"{usage.input_tokens:,} in ({share:.0%} read, {usage.cache_write_tokens:,} written),"
            f" {usage.output_tokens:,} out, " + ("cost unknown" if record.cost is None else f"${record.cost:.4f}")
        )
    else:
        tokens = "usage unknown"
    what = f"{record.upstream} {printable(record.model) or '-'}"
    _log_line(record.status, what, record.duration, f"{tokens}; {outcome_of(record.changes, record.restraint)}", ending)


def log_ping(record: Record) -> None:
    usage, cost = record.usage or Usage(), f"${record.cost or 0:.4f}"
    tokens = f"{usage.cache_read_tokens:,} read, {usage.cache_write_tokens:,} written"
    log.info("%s ping %s %s %s, %s", record.status or "---", record.upstream, printable(record.model), tokens, cost)


def log_unread(status: int, method: str, path: str, seconds: float, ending: str) -> None:
    _log_line(status, f"{method} {printable(path)}", seconds, ending)


def log_fault(doing: str, error: BaseException) -> None:
    """An exception's text may quote a prompt or a key, so give only its kind and place."""
    frames = traceback.extract_tb(error.__traceback__)
    place = f" at {os.path.basename(frames[-1].filename)}:{frames[-1].lineno}" if frames else ""
    log.warning("failed while %s: %s%s", doing, type(error).__name__, place)


class DiscreetLogger(logging.Logger):
    """For aiohttp, whose tracebacks quote the malformed request line or header, key and all."""

    def handle(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING and record.exc_info and record.exc_info[1]:
            log_fault("handling a request", record.exc_info[1])


class BackgroundHandler(logging.Handler):
    """Writes to standard error from a thread, so that a stopped terminal or a full pipe costs lines, not traffic."""

    def __init__(self) -> None:
        super().__init__()
        self._lines: deque[str] = deque(maxlen=_MAX_WAITING_LINES)
        self._waiting = threading.Event()
        self._closing = False
        self._writer = threading.Thread(target=self._write_until_closed, name="rehit-log", daemon=True)
        self._writer.start()

    def emit(self, record: logging.LogRecord) -> None:
        level = "warning: " if record.levelno >= logging.WARNING else ""
        self._lines.append(f"{time.strftime('%Y-%m-%d %H:%M:%S')} {level}{record.getMessage()}\n")
        self._waiting.set()

    def close(self) -> None:
        if not self._closing:
            self._closing = True
            self._waiting.set()
            self._writer.join(timeout=1)
        super().close()

    def _write_until_closed(self) -> None:
        while self._lines or not self._closing:
            self._waiting.wait()
            self._waiting.clear()
            text = "".join(self._lines.popleft() for _ in range(len(self._lines)))
            # Not through sys.stderr: a thread that is blocked there holds a lock that the interpreter needs to exit.
            with suppress(OSError), open(sys.stderr.fileno(), "wb", closefd=False) as stream:
                stream.write(text.encode(errors="replace"))
            if self._closing:
                self._waiting.set()
            else:
                time.sleep(_WRITE_EVERY)


def _log_line(status: int, what: str, seconds: float, *details: str) -> None:
    log.info("%s %s %.2fs %s", status or "---", what, seconds, "; ".join(filter(None, details)))


def printable(text: str) -> str:
    if text.isprintable():
        return text[:200]
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text[:200])
