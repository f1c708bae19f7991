"""The durable store of layouts. It sits on the request path, so it has a file of its own that no report reads."""

import os
import sqlite3
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from rehit.store.database import Database

LAYOUTS_FILE = "layouts.sqlite3"
RETENTION_DAYS = 30

# Append only: files in use have had the earlier steps.
MIGRATIONS = (
    (
        "CREATE TABLE layouts (key BLOB PRIMARY KEY, value BLOB NOT NULL, day INTEGER NOT NULL) WITHOUT ROWID",
        "CREATE TABLE syncs (count INTEGER NOT NULL)",
        "INSERT INTO syncs VALUES (0)",
    ),
)

_PATIENCE = 0.25
_KEYS_PER_QUERY = 256
_SWEEP_EVERY = 32
_SWEEP_ROWS = 256

_KEEP = (
    "INSERT INTO layouts VALUES (?, ?, ?) ON CONFLICT (key) DO UPDATE SET day = excluded.day WHERE day < excluded.day"
)
_REPLACE = (
    "INSERT INTO layouts VALUES (?, ?, ?) ON CONFLICT (key) DO UPDATE SET value = excluded.value, day = excluded.day"
)


class SqliteStore:
    """A `steps.Store` that threads and processes may share."""

    durable = True

    def __init__(self, data_dir: Path, clock: Callable[[], float] = time.time) -> None:
        self._clock = clock
        self._unswept = _SWEEP_EVERY
        # Keys are hashes, so a random start lets even short-lived processes cover the table between them.
        self._sweep_from = os.urandom(2)
        self._database = Database(Path(data_dir) / LAYOUTS_FILE, MIGRATIONS, _PATIENCE)
        self._database.prepare()

    def load(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        return self._database.read(lambda connection: _select(connection, keys))

    def save(self, rows: Mapping[bytes, bytes], *, replace: bool = False, sync: bool = False) -> dict[bytes, bytes]:
        # Age is kept in whole days, so that renewing a row again on the same day writes nothing.
        today = int(self._clock() // 86400)

        def work(connection: sqlite3.Connection) -> dict[bytes, bytes]:
            connection.executemany(_REPLACE if replace else _KEEP, [(*row, today) for row in rows.items()])
            if sync:
                # SQLite syncs only if something changed, and these rows may be there already, unsynced.
                connection.execute("UPDATE syncs SET count = count + 1")
            self._unswept += len(rows)
            if self._unswept >= _SWEEP_EVERY:
                self._sweep(connection, today)
            return dict(rows) if replace else _select(connection, list(rows))

        return self._database.write(work, sync)

    def close(self) -> None:
        self._database.close()

    def _sweep(self, connection: sqlite3.Connection, today: int) -> None:
        """Drop the expired rows of the next stretch of keys, which spares each save an index on age."""
        end = connection.execute(
            "SELECT key FROM layouts WHERE key >= ? ORDER BY key LIMIT 1 OFFSET ?", (self._sweep_from, _SWEEP_ROWS)
        ).fetchone()
        expired = "DELETE FROM layouts WHERE day < ? AND key >= ?" + (" AND key < ?" if end else "")
        connection.execute(expired, (today - RETENTION_DAYS, self._sweep_from, *(end or ())))
        self._sweep_from = end[0] if end else b""
        self._unswept -= _SWEEP_EVERY


def _select(connection: sqlite3.Connection, keys: Sequence[bytes]) -> dict[bytes, bytes]:
    found: dict[bytes, bytes] = {}
    for start in range(0, len(keys), _KEYS_PER_QUERY):
        some = list(keys[start : start + _KEYS_PER_QUERY])
        # Padding to a power of two keeps the distinct statements few enough to stay compiled.
        size = 1 << (len(some) - 1).bit_length()
        some += some[-1:] * (size - len(some))
        found.update(connection.execute(f"SELECT key, value FROM layouts WHERE key IN (?{',?' * (size - 1)})", some))
    return found
