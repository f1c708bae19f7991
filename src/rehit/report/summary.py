"""Sums the ledger."""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import asdict

from rehit.plan.reasons import MEANINGS, Restraint
from rehit.report.groups import Group, of_callers, read_groups
from rehit.report.losses import Loss, read_losses
from rehit.report.money import known_sum
from rehit.report.reading import reading
from rehit.report.trial import Holdout, Observed, read_holdout, read_observed
from rehit.report.window import ALL_TIME, Window
from rehit.report.workspaces import ScopeTotals, read_scopes


class Totals(Struct, frozen=True, kw_only=True):
    """A sum of money covers the requests that have a price, and is None if none has."""

    requests: int
    input_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int
    output_tokens: int
    hit_rate: float | None
    cost: float | None
    input_cost: float | None
    direct_input_cost: float | None
    saved: float | None
    own_cost: float | None
    """The part of `cost` and `input_cost` that rehit spent of its own accord."""
    changed: int
    failed: int
    unreadable: int
    unknown_usage: int
    unknown_price: int


class ModelTotals(Totals, frozen=True, kw_only=True):
    model: str


class Reason(Struct, frozen=True):
    reason: str
    requests: int
    meaning: str


class Spending(Struct, frozen=True):
    kind: str
    count: int
    cost: float | None


class Sampled(Struct, frozen=True):
    """Questions put to live turns, and the right answers with the original request and with rehit's."""

    questions: int
    original: int
    rewritten: int


class Pinging(Struct, frozen=True):
    pings: int
    cost: float | None
    saved: float | None
    """By pings, net of their cost."""
    would_save: float | None
    """What --keep-warm would have saved, net, on the requests that ran without it."""


class Summary(Totals, frozen=True, kw_only=True):
    models: list[ModelTotals]
    changes: list[Reason]
    restraints: list[Reason]
    causes: list[Loss]
    lost: float | None
    """To those causes."""
    own_spending: list[Spending]
    keep_warm: Pinging
    verify: Sampled
    scopes: list[ScopeTotals]
    duplicate_cost: float | None
    """Of writing tools and a system prompt while another scope held them."""
    observed: Observed | None = None
    holdout: Holdout | None = None
    estimated: tuple[str, ...] = (
        "direct_input_cost",
        "saved",
        "lost",
        "duplicate_cost",
        "keep_warm.saved",
        "keep_warm.would_save",
        "observed.would_save",
    )
    """The figures that do not come from a provider's usage."""


def summarise(*data_dirs: Path, window: Window = ALL_TIME) -> Summary:
    """A folder without a ledger has seen no requests. Raises `UserError` for a ledger that cannot be read."""
    with reading(data_dirs, window) as ledger:
        return _summary_of(ledger)


def _summary_of(ledger: sqlite3.Connection) -> Summary:
    groups = read_groups(ledger)
    scopes, causes = read_scopes(ledger, groups), read_losses(ledger)
    asked = of_callers(groups)
    return Summary(
        **asdict(_totals(groups)),
        models=_by_model(groups),
        changes=_reasons((change, group.requests) for group in asked for change in set(group.changes.split(","))),
        restraints=_reasons((group.restraint, group.requests) for group in asked),
        causes=causes,
        lost=known_sum([loss.cost for loss in causes]),
        own_spending=_spending(groups),
        scopes=scopes,
        duplicate_cost=known_sum([scope.duplicate_cost for scope in scopes if scope.duplicate_writes]),
        keep_warm=_pinging(groups),
        verify=_sampled(groups),
        observed=read_observed(ledger),
        holdout=read_holdout(ledger),
    )


def _spending(groups: Sequence[Group]) -> list[Spending]:
    kinds = sorted({group.kind for group in groups} - {"request"})
    by_kind = {kind: [group for group in groups if group.kind == kind] for kind in kinds}
    return [
        Spending(kind, sum(group.requests for group in own), known_sum([group.cost for group in own]))
        for kind, own in by_kind.items()
    ]


def _pinging(groups: Sequence[Group]) -> Pinging:
    pings = [group for group in groups if group.kind == "ping"]
    saved = known_sum([*(group.pings_saved for group in groups), *(group.saved for group in pings)])
    would_save = known_sum([group.pings_would_save for group in groups])
    return Pinging(
        sum(group.requests for group in pings), known_sum([group.cost for group in pings]), saved, would_save
    )


def _sampled(groups: Sequence[Group]) -> Sampled:
    def count(*verdicts: str) -> int:
        return sum(group.requests for group in groups if group.verdict in verdicts)

    return Sampled(count("original-right", "original-wrong"), count("original-right"), count("rewritten-right"))


def _totals(everything: Sequence[Group]) -> Totals:
    """Counts are of callers' requests. Money includes rehit's own spending."""
    groups = of_callers(everything)
    input_tokens = int(sum(group.input_tokens for group in groups))
    read_tokens = int(sum(group.cache_read_tokens for group in groups))
    return Totals(
        requests=sum(group.requests for group in groups),
        input_tokens=input_tokens,
        cache_read_tokens=read_tokens,
        cache_write_tokens=int(sum(group.cache_write_tokens for group in groups)),
        output_tokens=int(sum(group.output_tokens for group in groups)),
        hit_rate=read_tokens / input_tokens if input_tokens else None,
        cost=known_sum([group.cost for group in everything]),
        input_cost=known_sum([group.input_cost for group in everything]),
        direct_input_cost=known_sum([group.direct_input_cost for group in groups]),
        saved=known_sum([group.saved for group in everything]),
        own_cost=known_sum([group.cost for group in everything if group.kind != "request"]),
        changed=sum(group.requests for group in groups if group.changes),
        failed=sum(group.requests for group in groups if not 0 < group.status < 400),
        unreadable=sum(group.requests for group in groups if group.restraint == Restraint.UNREADABLE),
        unknown_usage=sum(group.requests - group.with_usage for group in groups),
        unknown_price=sum(group.with_usage - group.priced for group in groups),
    )


def _by_model(groups: Iterable[Group]) -> list[ModelTotals]:
    by_model = defaultdict(list)
    for group in groups:
        by_model[group.model].append(group)
    rows = [ModelTotals(model=model, **asdict(_totals(own))) for model, own in by_model.items()]
    return sorted(rows, key=lambda row: (-(row.cost or 0), -row.requests))


def _reasons(counts: Iterable[tuple[str, int]]) -> list[Reason]:
    tally: Counter[str] = Counter()
    for reason, requests in counts:
        tally[reason] += requests
    return [
        Reason(reason, requests, MEANINGS.get(reason, reason)) for reason, requests in tally.most_common() if reason
    ]
