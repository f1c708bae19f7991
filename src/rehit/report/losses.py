"""The causes of the misses in a ledger, dearest first."""

import sqlite3
from itertools import groupby

from msgspec import Struct

from rehit.diagnose.causes import ADVICE, Advice
from rehit.report.money import known_sum

_MISSES = """
    SELECT miss_cause, miss_path, count(*), total(miss_tokens), sum(miss_cost)
    FROM requests WHERE miss_cause != '' GROUP BY miss_cause, miss_path ORDER BY miss_cause, miss_path
"""


class Loss(Struct, frozen=True, kw_only=True):
    cause: str
    title: str
    path: str
    """The commonest place."""
    misses: int
    tokens: int
    cost: float | None
    """An estimate. None if none of the misses has a price."""
    fix: str
    flag: str
    """With which rehit would deal with it."""


def advice_for(cause: str) -> Advice:
    """A newer rehit may have written a cause that this one does not know."""
    return ADVICE.get(cause) or Advice(cause, "")


def read_losses(ledger: sqlite3.Connection) -> list[Loss]:
    losses = []
    for cause, rows in groupby(ledger.execute(_MISSES), key=lambda row: row[0]):
        _, paths, misses, tokens, costs = zip(*rows, strict=True)
        advice = advice_for(cause)
        losses.append(
            Loss(
                cause=cause,
                title=advice.title,
                path=paths[misses.index(max(misses))],
                misses=sum(misses),
                tokens=int(sum(tokens)),
                cost=known_sum(costs),
                fix=advice.fix,
                flag=advice.flag,
            )
        )
    return sorted(losses, key=lambda loss: (-(loss.cost or 0), -loss.tokens))
