"""The one pass over the ledger from which a report's sums are made."""

import sqlite3
from collections.abc import Iterable
from typing import NamedTuple


class Group(NamedTuple):
    scope: str
    upstream: str
    scope_name: str
    kind: str
    model: str
    changes: str
    restraint: str
    verdict: str
    status: int
    requests: int
    with_usage: int
    priced: int
    input_tokens: float
    cache_read_tokens: float
    cache_write_tokens: float
    output_tokens: float
    cost: float | None
    input_cost: float | None
    direct_input_cost: float | None
    saved: float | None
    pings_saved: float
    pings_would_save: float


# The order of the grouping is that of the index `requests_by_outcome`.
_GROUPS = """
    SELECT scope, upstream, scope_name, kind, model, changes, restraint, verdict, status,
        count(*), count(input_tokens), count(cost),
        total(input_tokens), total(cache_read_tokens), total(cache_write_tokens), total(output_tokens),
        sum(cost), sum(input_cost), sum(direct_input_cost), sum(direct_input_cost - input_cost),
        total(pings_saved), total(pings_would_save)
    FROM requests GROUP BY scope, upstream, scope_name, kind, model, changes, restraint, verdict, status
"""


def read_groups(ledger: sqlite3.Connection) -> list[Group]:
    return [Group(*row) for row in ledger.execute(_GROUPS)]


def of_callers(groups: Iterable[Group]) -> list[Group]:
    return [group for group in groups if group.kind == "request"]
