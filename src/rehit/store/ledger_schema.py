"""The ledger's table, and how a `Record` becomes a row of it. docs/ledger.md describes each column."""

import sqlite3
from collections.abc import Sequence
from functools import cache
from itertools import chain

from msgspec.structs import astuple

from rehit.prompt import Record, Usage

LEDGER_FILE = "ledger.sqlite3"

# Append only: files in use have had the earlier steps.
MIGRATIONS = (
    (
        """CREATE TABLE requests (
            id INTEGER PRIMARY KEY,
            kind TEXT NOT NULL,
            time REAL NOT NULL,
            duration REAL,
            upstream TEXT NOT NULL,
            profile TEXT NOT NULL,
            wire TEXT NOT NULL,
            model TEXT NOT NULL,
            scope TEXT NOT NULL,
            scope_name TEXT NOT NULL,
            label TEXT NOT NULL,
            family TEXT NOT NULL,
            conversation TEXT NOT NULL,
            status INTEGER NOT NULL,
            input_tokens INTEGER,
            cache_read_tokens INTEGER,
            cache_write_tokens INTEGER,
            long_write_tokens INTEGER,
            output_tokens INTEGER,
            cost REAL,
            input_cost REAL,
            direct_input_cost REAL,
            head TEXT,
            head_expires REAL,
            head_written_tokens INTEGER,
            head_cost REAL,
            pings_saved REAL,
            pings_would_save REAL,
            miss_cause TEXT NOT NULL,
            miss_path TEXT NOT NULL,
            miss_tokens INTEGER NOT NULL,
            miss_cost REAL,
            miss_at INTEGER NOT NULL,
            arm TEXT NOT NULL,
            trial_conversation TEXT NOT NULL,
            uncached_cost REAL,
            optimized_input_cost REAL,
            changes TEXT NOT NULL,
            restraint TEXT NOT NULL,
            verdict TEXT NOT NULL
        )""",
        # These three hold all that the dashboard's charts, causes and breakdowns sum.
        """CREATE INDEX requests_by_time ON requests (
            time, kind, input_tokens, cache_read_tokens, input_cost, direct_input_cost, miss_cost
        )""",
        """CREATE INDEX requests_by_miss ON requests (miss_cause, miss_path, time, miss_tokens, miss_cost)
            WHERE miss_cause != ''""",
        """CREATE INDEX requests_by_source ON requests (
            scope, upstream, scope_name, kind, model, family, label, time,
            input_tokens, cache_read_tokens, cache_write_tokens, cost, input_cost, direct_input_cost, miss_cost
        )""",
        # It holds all that a report sums, in the order a report groups by, so that a report needs no sort.
        """CREATE INDEX requests_by_outcome ON requests (
            scope, upstream, scope_name, kind, model, changes, restraint, verdict, status, time,
            input_tokens, cache_read_tokens, cache_write_tokens, output_tokens, cost, input_cost, direct_input_cost,
            pings_saved, pings_would_save
        )""",
        """CREATE INDEX requests_by_arm ON requests (arm, trial_conversation, time, kind, input_cost, uncached_cost)
            WHERE arm != ''""",
        """CREATE INDEX requests_observed ON requests (time, kind, input_cost, optimized_input_cost)
            WHERE optimized_input_cost IS NOT NULL""",
        "CREATE INDEX requests_by_head ON requests (head, scope) WHERE head IS NOT NULL",
    ),
)

_NAMES = ("kind", "upstream", "profile", "wire", "model", "scope", "scope_name", "label", "family", "conversation")
_COSTS = ("cost", "input_cost", "direct_input_cost", "pings_saved", "pings_would_save")
_HEAD = ("head", "head_expires", "head_written_tokens", "head_cost")
_MISS = ("miss_cause", "miss_path", "miss_tokens", "miss_cost", "miss_at")
_TRIAL = ("arm", "trial_conversation", "uncached_cost", "optimized_input_cost")
_COLUMNS = (
    "time",
    "duration",
    *_NAMES,
    "status",
    *Usage.__struct_fields__,
    *_COSTS,
    *_HEAD,
    *_MISS,
    *_TRIAL,
    "changes",
    "restraint",
    "verdict",
)
_UNKNOWN = (None,) * (len(Usage.__struct_fields__) + len(_COSTS) + len(_HEAD))
_MOST_ROWS = 64
_LONGEST_NAME = 512
_MOST_TOKENS = 1 << 40

Row = tuple[str | float | None, ...]


def insert(connection: sqlite3.Connection, rows: Sequence[Row]) -> None:
    """Many rows go in one statement. After each statement this thread waits for a busy event loop to let it run."""
    most = min(connection.getlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER) // len(_COLUMNS), _MOST_ROWS)
    start = 0
    while start < len(rows):
        count = 1 << (min(len(rows) - start, most).bit_length() - 1)  # Few sizes, so that each stays compiled.
        connection.execute(_statement(count), list(chain.from_iterable(rows[start : start + count])))
        start += count


@cache
def _statement(rows: int) -> str:
    values = f"({', '.join('?' * len(_COLUMNS))})"
    return f"INSERT INTO requests ({', '.join(_COLUMNS)}) VALUES {', '.join([values] * rows)}"


def row_of(record: Record) -> Row:
    names = (_storable(getattr(record, name)) for name in _NAMES)
    outcome = (*astuple(record.trial), ",".join(record.changes), str(record.restraint), record.verdict)
    return (record.time, record.duration, *names, record.status, *_bill(record), *_miss(record), *outcome)


def _bill(record: Record) -> Row:
    counts = astuple(record.usage) if record.usage else ()
    # An absurd count would overflow SQLite's integers, and take its batch or every later report with it.
    if not counts or not all(0 <= count < _MOST_TOKENS for count in counts):
        return _UNKNOWN
    head = astuple(record.head) if record.head else (None,) * len(_HEAD)
    return (*counts, *(getattr(record, name) for name in _COSTS), *head)


def _miss(record: Record) -> Row:
    if not (record.miss_cause and max(record.miss_at, record.miss_tokens) < _MOST_TOKENS):
        return ("", "", 0, None, 0)
    return (str(record.miss_cause), record.miss_path, record.miss_tokens, record.miss_cost, record.miss_at)


def _storable(name: str) -> str:
    """A model's name is the caller's text: it may be huge, or hold a lone surrogate."""
    return name[:_LONGEST_NAME].encode(errors="backslashreplace").decode()
