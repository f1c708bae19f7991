"""What it costs that several scopes each write the same tools and system prompt."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct

from rehit.report.money import known_sum


class ScopeTotals(Struct, frozen=True, kw_only=True):
    scope: str
    name: str
    """Of its configured set of credentials, if it is one."""
    upstream: str
    requests: int
    input_tokens: int
    hit_rate: float | None
    cost: float | None
    duplicate_writes: int
    """Requests that wrote a head while only other scopes held it."""
    duplicate_tokens: int
    duplicate_cost: float | None
    """Estimate of what reading those heads instead would have saved. None if none has a price."""


class _Duplicate(NamedTuple):
    tokens: int
    cost: float | None


_SCOPES = """
    SELECT scope, max(scope_name), upstream, sum(kind = 'request'), total(input_tokens * (kind = 'request')),
        total(cache_read_tokens * (kind = 'request')), sum(cost)
    FROM requests GROUP BY scope, upstream ORDER BY sum(cost) DESC, count(*) DESC
"""
_SHARED_HEADS = "SELECT head FROM requests WHERE head IS NOT NULL GROUP BY head HAVING min(scope) < max(scope)"
# A cache entry is readable once the response starts. The ledger knows only its end, which errs on the low side.
# The plus keeps SQLite to the order of time, in which the rows lie, so that nothing is sorted.
_USES = f"""
    SELECT profile || head, scope, time, time + coalesce(duration, 0), head_expires, head_written_tokens, head_cost
    FROM requests WHERE +head IN ({_SHARED_HEADS}) ORDER BY time
"""


def read_scopes(connection: sqlite3.Connection) -> list[ScopeTotals]:
    """Return the totals of each scope, dearest first."""
    duplicates = defaultdict(list)
    if connection.execute(_SHARED_HEADS).fetchone():
        for scope, duplicate in _duplicates(connection):
            duplicates[scope].append(duplicate)
    return [
        ScopeTotals(
            scope=scope,
            name=name,
            upstream=upstream,
            requests=requests,
            input_tokens=int(tokens),
            hit_rate=read / tokens if tokens else None,
            cost=cost,
            duplicate_writes=len(duplicates[scope]),
            duplicate_tokens=sum(each.tokens for each in duplicates[scope]),
            duplicate_cost=known_sum(each.cost for each in duplicates[scope]),
        )
        for scope, name, upstream, requests, tokens, read, cost in connection.execute(_SCOPES)
    ]


def _duplicates(connection: sqlite3.Connection) -> Iterator[tuple[str, _Duplicate]]:
    holders: dict[str, dict[str, tuple[float, float]]] = defaultdict(dict)
    for head, scope, time, readable, expires, written, cost in connection.execute(_USES):
        held = holders[head]
        if written:
            held = holders[head] = {holder: span for holder, span in held.items() if time < span[1]}
            if scope not in held and any(since <= time for since, _ in held.values()):
                yield scope, _Duplicate(written, cost)
        since, until = held.get(scope) or (readable, expires)
        held[scope] = (since if since < readable else readable, until if until > expires else expires)
