"""Writes one row a request, off the request path."""

import atexit
import logging
import sqlite3
import threading
import time
from collections import deque
from pathlib import Path

from rehit.prompt import Record
from rehit.steps import StoreError
from rehit.store.database import Database
from rehit.store.forks import watch_forks
from rehit.store.ledger_schema import LEDGER_FILE, MIGRATIONS, Row, insert, row_of

log = logging.getLogger("rehit")

_INTERVAL = 0.1
_PATIENCE = 0.5
_BATCH = 1000
_PRUNE_EVERY = 60.0


class Ledger:
    """Rows wait in a bounded queue until the file takes them. With `background` off, `add` writes them itself."""

    def __init__(
        self, data_dir: Path, retention_days: float | None = None, *, background: bool = True, max_queue: int = 50_000
    ) -> None:
        self.dropped = 0
        """Records lost because the queue was full."""
        self._retention_days = retention_days
        self._background = background
        self._max_queue = max_queue
        self._next_prune = 0.0
        self._closed = False
        self._reset()
        self._database = Database(Path(data_dir) / LEDGER_FILE, MIGRATIONS, _PATIENCE)
        self._database.prepare()
        watch_forks(self)
        atexit.register(self.close)

    def add(self, record: Record) -> None:
        if len(self._queue) < self._max_queue:
            self._queue.append(row_of(record))
        else:
            self._drop()
        if self._closed or not self._background:
            self.flush()
        elif not self._waiting.is_set():
            self._wake_writer()

    def flush(self) -> bool:
        """Write what waits, and say whether that worked. What could not be written stays in the queue."""
        with self._flushing:
            try:
                while self._queue:
                    self._write_batch()
            except StoreError:
                return False
            return True

    def close(self) -> None:
        atexit.unregister(self.close)
        self._closed = True
        self._stopping.set()
        self._waiting.set()
        if self._writer:
            self._writer.join()
        if not self.flush():
            log.warning("%d requests could not be written to the ledger", len(self._queue))
        self._database.close()

    def before_fork(self) -> None:
        """The database pauses itself, and the child starts afresh."""

    def after_fork(self, in_child: bool) -> None:
        if in_child:
            self._reset()  # The parent writes what was queued, and its thread does not exist here.

    def _reset(self) -> None:
        self._queue: deque[Row] = deque()
        self._flushing = threading.Lock()
        self._starting = threading.Lock()
        self._waiting = threading.Event()
        self._stopping = threading.Event()
        self._writer: threading.Thread | None = None

    def _drop(self) -> None:
        if not self.dropped:
            log.warning("the ledger's queue is full, so reports will miss some requests")
        self.dropped += 1

    def _wake_writer(self) -> None:
        with self._starting:
            if self._writer is None:
                writer = threading.Thread(target=self._write_until_closed, name="rehit-ledger", daemon=True)
                try:
                    writer.start()
                except RuntimeError:  # No thread can start now. A later add, or close, takes the rows.
                    return
                self._writer = writer
        self._waiting.set()

    def _write_until_closed(self) -> None:
        while not self._stopping.is_set():
            self._waiting.wait()
            self._stopping.wait(_INTERVAL)
            self._waiting.clear()
            if not self.flush():
                self._waiting.set()

    def _write_batch(self) -> None:
        rows = [self._queue.popleft() for _ in range(min(len(self._queue), _BATCH))]

        def work(connection: sqlite3.Connection) -> None:
            insert(connection, rows)
            self._prune(connection)

        try:
            self._database.write(work)
        except StoreError:
            self._queue.extendleft(reversed(rows))
            raise

    def _prune(self, connection: sqlite3.Connection) -> None:
        if self._retention_days is None or time.monotonic() < self._next_prune:
            return
        pruned = connection.execute(
            "DELETE FROM requests WHERE id IN (SELECT id FROM requests WHERE time < ? LIMIT ?)",
            (time.time() - self._retention_days * 86400, _BATCH),
        ).rowcount
        if pruned < _BATCH:
            self._next_prune = time.monotonic() + _PRUNE_EVERY
