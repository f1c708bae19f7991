"""What it costs that several scopes each write the same tools and system prompt."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from msgspec import Struct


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


class _Use(NamedTuple):
    profile: str
    head: str
    scope: str
    time: float
    readable: float
    expires: float
    written: int
    cost: float | None


_SCOPES = """
    SELECT scope, max(scope_name), upstream, sum(kind = 'request'), total(input_tokens * (kind = 'request')),
        total(cache_read_tokens * (kind = 'request')), sum(cost)
    FROM requests GROUP BY scope, upstream ORDER BY sum(cost) DESC, count(*) DESC
"""
# A cache entry is readable once the response starts. The ledger knows only its end, which errs on the low side.
_USES = """
    SELECT profile, head, scope, time, time + coalesce(duration, 0), head_expires, head_written_tokens, head_cost
    FROM requests WHERE head IN (
        SELECT head FROM requests WHERE head IS NOT NULL GROUP BY head HAVING min(scope) < max(scope)
    ) ORDER BY profile, head, time
"""


def read_scopes(connection: sqlite3.Connection) -> list[ScopeTotals]:
    """Return the totals of each scope, dearest first."""
    duplicates = defaultdict(list)
    for _, uses in groupby(map(_Use._make, connection.execute(_USES)), key=lambda use: (use.profile, use.head)):
        for use in _duplicates(uses):
            duplicates[use.scope].append(use)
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
            duplicate_tokens=sum(use.written for use in duplicates[scope]),
            duplicate_cost=_cost_of(duplicates[scope]),
        )
        for scope, name, upstream, requests, tokens, read, cost in connection.execute(_SCOPES)
    ]


def _duplicates(uses: Iterable[_Use]) -> Iterator[_Use]:
    """Take the uses of one head in time order."""
    held: dict[str, tuple[float, float]] = {}
    for use in uses:
        if use.written:
            held = {scope: span for scope, span in held.items() if use.time < span[1]}
            if use.scope not in held and any(since <= use.time for since, _ in held.values()):
                yield use
        since, until = held.get(use.scope, (use.readable, use.expires))
        held[use.scope] = (min(since, use.readable), max(until, use.expires))


def _cost_of(uses: list[_Use]) -> float | None:
    known = [use.cost for use in uses if use.cost is not None]
    return None if uses and not known else sum(known, 0.0)
