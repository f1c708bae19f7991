"""One SQLite file that outlasts faults: it opens on demand, fails quickly, and works again when the fault ends."""

import logging
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import TypeVar

from rehit.steps import StoreError
from rehit.store.forks import watch_forks

T = TypeVar("T")
Migrations = Sequence[Sequence[str]]
"""Each step is a list of statements. A file's `user_version` is the number of steps that it has had."""

log = logging.getLogger("rehit")

_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def schema_version(connection: sqlite3.Connection, migrations: Migrations) -> int:
    version: int = connection.execute("PRAGMA user_version").fetchone()[0]
    if version > len(migrations):
        raise StoreError(f"a newer rehit wrote it (schema {version}; this one knows {len(migrations)}), so upgrade")
    return version


class Database:
    """Safe to share between threads. Every fault is raised as `StoreError`, and logged when it begins."""

    def __init__(self, path: Path, migrations: Migrations, patience: float) -> None:
        self._path = os.path.abspath(path)
        self._migrations = migrations
        self._patience = patience
        self._lock = threading.Lock()
        self._connection: sqlite3.Connection | None = None
        self._inode: int | None = None
        self._failing = False
        watch_forks(self)

    def prepare(self) -> None:
        """Open the file ahead of its first use. A fault is logged, and each later use tries again."""
        with suppress(StoreError):
            self.read(lambda connection: None)

    def read(self, work: Callable[[sqlite3.Connection], T]) -> T:
        with self._lock:
            try:
                return work(self._connect())
            except (sqlite3.Error, OSError, StoreError) as error:
                raise self._fault(error) from error

    def write(self, work: Callable[[sqlite3.Connection], T], sync: bool = False) -> T:
        """Run `work` in one transaction. With `sync`, whatever it changes survives a power cut."""
        with self._lock:
            try:
                result = _transact(self._connect(), work, sync)
                if self._failing:
                    self._set_failing(False)
                    log.warning("%s works again", self._path)
            except (sqlite3.Error, OSError, StoreError) as error:
                raise self._fault(error) from error
            return result

    def close(self) -> None:
        with self._lock:
            self._disconnect()

    def before_fork(self) -> None:
        # A child that inherits an open connection believes it holds file locks that only its parent holds.
        self._lock.acquire()
        self._disconnect()

    def after_fork(self, in_child: bool) -> None:
        self._lock.release()

    def _connect(self) -> sqlite3.Connection:
        # Another process may have set the file aside, and rows written to the old one would be lost.
        if self._connection is None or self._inode != self._inode_on_disk():
            self._disconnect()
            self._connection = self._open()
        return self._connection

    def _open(self) -> sqlite3.Connection:
        os.makedirs(os.path.dirname(self._path), mode=0o700, exist_ok=True)
        with suppress(FileExistsError):
            Path(self._path).touch(mode=0o600, exist_ok=False)
        self._inode = self._inode_on_disk()
        connection = sqlite3.connect(self._path, timeout=self._wait(), isolation_level=None, check_same_thread=False)
        try:
            outdated = schema_version(connection, self._migrations) < len(self._migrations)
            _use_wal(connection, self._wait())
            connection.execute("PRAGMA synchronous = NORMAL")
            if outdated:
                _transact(connection, self._migrate, sync=False)
        except BaseException:
            connection.close()
            raise
        return connection

    def _migrate(self, connection: sqlite3.Connection) -> None:
        for step in self._migrations[schema_version(connection, self._migrations) :]:
            for statement in step:
                connection.execute(statement)
        connection.execute(f"PRAGMA user_version = {len(self._migrations)}")

    def _disconnect(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    def _inode_on_disk(self) -> int | None:
        try:
            return os.stat(self._path).st_ino
        except FileNotFoundError:
            return None

    def _wait(self) -> float:
        """Only the first use that meets a lock waits for it; the rest fail at once until a write succeeds."""
        return 0 if self._failing else self._patience

    def _set_failing(self, failing: bool) -> None:
        self._failing = failing
        if self._connection is not None:
            self._connection.execute(f"PRAGMA busy_timeout = {int(self._wait() * 1000)}")

    def _fault(self, error: Exception) -> StoreError:
        message = f"cannot use {self._path}: {error}"
        if not self._failing:
            log.warning("%s", message)
            self._set_failing(True)
        if _code(error) in _DAMAGE:
            self._disconnect()
            with suppress(OSError):  # The next use meets the damage and tries again.
                self._set_aside()
        return StoreError(message)

    def _set_aside(self) -> None:
        if self._inode != self._inode_on_disk():
            return
        aside = f"{self._path}.damaged-{time.time_ns()}"
        # The main file goes last, so that a fresh one never meets the old log.
        for suffix in ("-wal", "-shm", ""):
            with suppress(FileNotFoundError):
                os.rename(self._path + suffix, aside + suffix)
        log.warning("the damaged file is kept as %s", aside)


def _code(error: Exception) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _use_wal(connection: sqlite3.Connection, wait: float) -> None:
    """SQLite does not wait for this lock itself, and processes that start together race for it."""
    deadline = time.monotonic() + wait
    while True:
        try:
            with closing(connection.execute("PRAGMA journal_mode = WAL")):
                return
        except sqlite3.OperationalError as error:
            if _code(error) != sqlite3.SQLITE_BUSY or time.monotonic() >= deadline:
                raise
            time.sleep(0.002)


def _transact(connection: sqlite3.Connection, work: Callable[[sqlite3.Connection], T], sync: bool) -> T:
    if sync:
        connection.execute("PRAGMA synchronous = FULL")
    try:
        with connection:
            connection.execute("BEGIN IMMEDIATE")
            return work(connection)
    finally:
        if sync:
            connection.execute("PRAGMA synchronous = NORMAL")
