"""Totals, in all and for each model, family, scope and label."""

import sqlite3
from typing import NamedTuple

DIMENSIONS = ("model", "label", "family", "scope")


class Tally(NamedTuple):
    """Counts are of callers' requests. Money includes rehit's own spending, and is None if nothing has a price."""

    name: str
    requests: int
    unknown_usage: int
    unknown_price: int
    input_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int
    cost: float | None
    saved: float | None
    lost: float | None

    @property
    def hit_rate(self) -> float | None:
        return self.cache_read_tokens / self.input_tokens if self.input_tokens else None


class Breakdown(NamedTuple):
    dimension: str
    rows: list[Tally]
    """The dearest first."""
    names: int
    """How many there are in all."""


# The one pass over the requests, in the order of the index `requests_by_source`.
_SOURCES = """
    CREATE TEMP TABLE sources AS
    SELECT model, label, family, upstream || ' ' || iif(scope_name = '', substr(scope, 1, 8), scope_name) AS scope,
        kind = 'request' AS asked, count(*) AS requests, count(input_tokens) AS with_usage, count(cost) AS priced,
        total(input_tokens) AS input, total(cache_read_tokens) AS read, total(cache_write_tokens) AS written,
        sum(cost) AS cost, sum(direct_input_cost - input_cost) AS saved, sum(miss_cost) AS lost
    FROM requests GROUP BY requests.scope, upstream, scope_name, kind, model, family, label
"""
_SUMS = """
    total(asked * requests), total(asked * (requests - with_usage)), total(asked * (with_usage - priced)),
    total(asked * input), total(asked * read), total(asked * written),
    round(sum(cost), 12), round(sum(saved), 12), iif(sum(cost) IS NULL, sum(lost), total(lost))
"""


def read_totals(ledger: sqlite3.Connection, most_rows: int | None) -> tuple[Tally, list[Breakdown]]:
    ledger.execute("DROP TABLE IF EXISTS temp.sources")
    ledger.execute(_SOURCES)
    total = _tally("", *ledger.execute(f"SELECT {_SUMS} FROM sources").fetchone())
    return total, [_breakdown(ledger, dimension, most_rows) for dimension in DIMENSIONS]


def _breakdown(ledger: sqlite3.Connection, dimension: str, most_rows: int | None) -> Breakdown:
    query = f"SELECT {dimension}, {_SUMS} FROM sources GROUP BY 1 ORDER BY sum(cost) DESC, 2 DESC, 1 LIMIT ?"
    rows = [_tally(*row) for row in ledger.execute(query, (most_rows or -1,))]
    if len(rows) != most_rows:
        return Breakdown(dimension, rows, len(rows))
    return Breakdown(dimension, rows, ledger.execute(f"SELECT count(DISTINCT {dimension}) FROM sources").fetchone()[0])


def _tally(name: str, *sums: float) -> Tally:
    return Tally._make((name, *map(int, sums[:-3]), *sums[-3:]))
