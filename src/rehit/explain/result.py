"""Misses, and their causes ranked by money."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Literal

from msgspec import Struct

from rehit.diagnose.causes import ADVICE
from rehit.diagnose.sent import Diff
from rehit.report.money import known_sum


class Finding(Struct, frozen=True, kw_only=True):
    """One cause of one request's miss."""

    request: int
    """Its place in time order, from 1; or its id in the ledger."""
    line: int | None = None
    earlier_line: int | None = None
    """Where the log has this request, and the one whose prefix it could have read."""
    time: float
    model: str
    cause: str
    path: str
    detail: str
    tokens: int
    at: int
    cost: float | None
    seconds: float | None = None
    fix: str
    diff: Diff | None = None


class Group(Struct, frozen=True, kw_only=True):
    cause: str
    title: str
    requests: int
    tokens: int
    cost: float | None
    """Of the misses that have a price; None if none has."""
    unpriced: int
    seconds: float | None
    fix: str
    handled: bool
    flag: str
    example: Finding
    """The dearest miss at the dearest place."""
    places: int


class Explanation(Struct, frozen=True, kw_only=True):
    figures: Literal["simulated", "billed"]
    requests: int
    skipped: int = 0
    """Entries on other paths, or with a body that cannot be read."""
    input_tokens: int
    cache_read_tokens: int
    hit_rate: float | None
    causes: list[Group]
    misses: list[Finding]
    notes: list[str] = []


def ranked(findings: Iterable[Finding]) -> list[Group]:
    by_cause = defaultdict(list)
    for finding in findings:
        by_cause[finding.cause].append(finding)
    groups = [_group(cause, own) for cause, own in by_cause.items()]
    return sorted(groups, key=lambda group: (-(group.cost or 0), -group.tokens))


def _group(cause: str, findings: Sequence[Finding]) -> Group:
    advice, by_path = ADVICE[cause], defaultdict(list)
    for finding in findings:
        by_path[finding.path].append(finding)
    dearest = max(by_path.values(), key=_loss)
    return Group(
        cause=cause,
        title=advice.title,
        requests=len(findings),
        tokens=sum(finding.tokens for finding in findings),
        cost=known_sum(finding.cost for finding in findings),
        unpriced=sum(finding.cost is None for finding in findings),
        seconds=known_sum(finding.seconds for finding in findings),
        fix=advice.fix,
        handled=advice.handled,
        flag=advice.flag,
        example=max(dearest, key=lambda finding: _loss([finding])),
        places=len(by_path),
    )


def _loss(findings: Sequence[Finding]) -> tuple[float, int]:
    return sum(finding.cost or 0 for finding in findings), sum(finding.tokens for finding in findings)
