"""Opens ledgers for queries. It only reads, so it works while a proxy writes."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from rehit.errors import UserError
from rehit.report.window import Window
from rehit.steps import StoreError
from rehit.store.database import schema_version
from rehit.store.ledger_schema import LEDGER_FILE, MIGRATIONS


@contextmanager
def reading(data_dirs: Sequence[Path], window: Window) -> Iterator[sqlite3.Connection]:
    """Give a connection whose `requests` are those of all the folders in the window, as they stood at one moment.

    A folder without a ledger has seen no requests. Raises `UserError` for a ledger that cannot be read.
    """
    files = dict.fromkeys((Path(folder) / LEDGER_FILE).resolve() for folder in data_dirs)
    paths = [path for path in files if _has_table(path)]
    with _explained(" and ".join(map(str, paths))), closing(_connect(paths[0] if len(paths) == 1 else None)) as ledger:
        if len(paths) != 1:
            _merge(ledger, paths, window)
        ledger.execute("BEGIN")
        narrow(ledger, window)
        yield ledger


def narrow(ledger: sqlite3.Connection, window: Window) -> None:
    """From here on, `requests` is a view of the window. `main.requests` is still the whole table."""
    ledger.execute("DROP VIEW IF EXISTS temp.requests")
    ledger.execute(f"CREATE TEMP VIEW requests AS SELECT * FROM main.requests WHERE {_inside(window)}")


def _inside(window: Window) -> str:
    # Told that most rows pass, SQLite keeps to an index that needs no sort.
    bounds = [
        f"likelihood(time {sign} {float(at)!r}, 1.0)"
        for sign, at in zip((">=", "<"), window, strict=True)
        if at is not None
    ]
    return " AND ".join(bounds) or "1"


def _has_table(path: Path) -> bool:
    with _explained(str(path)):
        try:
            path.stat()  # SQLite would not say why a file cannot be opened.
        except FileNotFoundError:
            return False
        with closing(_connect(path)) as ledger:
            return schema_version(ledger, MIGRATIONS) > 0


def _connect(path: Path | None) -> sqlite3.Connection:
    """With no path, the database is a private one that ends with the connection."""
    return sqlite3.connect(_read_only(path) if path else "", uri=True, isolation_level=None)


def _read_only(path: Path) -> str:
    return f"{path.as_uri()}?mode=ro"


def _merge(merged: sqlite3.Connection, paths: Sequence[Path], window: Window) -> None:
    """Rows are copied, because SQLite attaches only ten files at a time."""
    table, *indexes = MIGRATIONS[0]
    merged.execute(table)
    names = ", ".join(name for _, name, *_ in merged.execute("PRAGMA table_info(requests)") if name != "id")
    for path in paths:
        with _explained(str(path)):
            merged.execute("ATTACH ? AS part", (_read_only(path),))
            merged.execute(f"INSERT INTO requests ({names}) SELECT {names} FROM part.requests WHERE {_inside(window)}")
            merged.execute("DETACH part")
    for index in indexes:
        merged.execute(index)


@contextmanager
def _explained(place: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(f"cannot read {place}: {error.strerror}") from None
    except (sqlite3.Error, StoreError) as error:
        raise UserError(f"cannot read {place}: {error}") from None
