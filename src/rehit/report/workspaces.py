"""What it costs that several scopes each write the same tools and system prompt."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct

from rehit.report.groups import Group, of_callers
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


_SHARED_HEADS = "SELECT head FROM requests WHERE head IS NOT NULL GROUP BY head HAVING min(scope) < max(scope)"
# A cache entry is readable once the response starts. The ledger knows only its end, which errs on the low side.
# The plus keeps SQLite to the order of time, in which the rows lie, so that nothing is sorted.
_USES = """
    SELECT profile || head, scope, time, time + coalesce(duration, 0), head_expires, head_written_tokens, head_cost
    FROM requests WHERE +head IN (SELECT value FROM json_each(?)) ORDER BY time
"""


def read_scopes(connection: sqlite3.Connection, groups: Iterable[Group]) -> list[ScopeTotals]:
    """Return the totals of each scope, dearest first."""
    by_scope, duplicates = defaultdict(list), defaultdict(list)
    for group in groups:
        by_scope[group.scope, group.upstream].append(group)
    if len(by_scope) > 1 and (heads := [head for (head,) in connection.execute(_SHARED_HEADS)]):
        for scope, duplicate in _duplicates(connection, heads):
            duplicates[scope].append(duplicate)
    totals = [_totals(own, duplicates[scope]) for (scope, _), own in by_scope.items()]
    return sorted(totals, key=lambda each: (-(each.cost or 0), -each.requests))


def _totals(groups: Sequence[Group], duplicates: Sequence[_Duplicate]) -> ScopeTotals:
    asked = of_callers(groups)
    tokens = sum(group.input_tokens for group in asked)
    return ScopeTotals(
        scope=groups[0].scope,
        name=max(group.scope_name for group in groups),
        upstream=groups[0].upstream,
        requests=sum(group.requests for group in asked),
        input_tokens=int(tokens),
        hit_rate=sum(group.cache_read_tokens for group in asked) / tokens if tokens else None,
        cost=known_sum(group.cost for group in groups),
        duplicate_writes=len(duplicates),
        duplicate_tokens=sum(each.tokens for each in duplicates),
        duplicate_cost=known_sum(each.cost for each in duplicates),
    )


def _duplicates(connection: sqlite3.Connection, heads: Sequence[str]) -> Iterator[tuple[str, _Duplicate]]:
    holders: dict[str, dict[str, tuple[float, float]]] = defaultdict(dict)
    for head, scope, time, readable, expires, written, cost in connection.execute(_USES, [json.dumps(heads)]):
        held = holders[head]
        if written:
            held = holders[head] = {holder: span for holder, span in held.items() if time < span[1]}
            if scope not in held and any(since <= time for since, _ in held.values()):
                yield scope, _Duplicate(written, cost)
        since, until = held.get(scope) or (readable, expires)
        held[scope] = (since if since < readable else readable, until if until > expires else expires)
