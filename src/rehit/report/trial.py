"""What the ledger says of a trial: the estimate of `--mode observe`, and the billed comparison of `--holdout`."""

import sqlite3

from msgspec import Struct

from rehit.report.interval import Conversation, is_enough, rate, ratio_interval

# The plus keeps SQLite to the small index `requests_observed`.
_OBSERVED = """
    SELECT count(*), total(input_cost), total(optimized_input_cost)
    FROM requests WHERE optimized_input_cost IS NOT NULL AND input_cost IS NOT NULL AND +kind = 'request'
"""
# What rehit spent on a conversation is part of its cost, and no part of its size.
_CONVERSATIONS = """
    SELECT total(kind = 'request'), total(input_cost), total(CASE kind WHEN 'request' THEN uncached_cost END) AS size
    FROM requests WHERE arm != '' AND arm = ? AND input_cost IS NOT NULL
    GROUP BY trial_conversation HAVING size > 0
"""


class Observed(Struct, frozen=True):
    """Of the requests that ran in observe mode and have a price."""

    requests: int
    input_cost: float
    would_save: float
    """Estimate, in USD."""


class Arm(Struct, frozen=True):
    conversations: int
    requests: int
    input_cost: float
    cost_share: float | None
    """`input_cost` over what the callers' prompts would cost with no cache."""


class Holdout(Struct, frozen=True):
    with_rehit: Arm
    without_rehit: Arm
    saving: float | None = None
    """The share of input cost that rehit saves. None while there is too little data, as is the interval."""
    interval: tuple[float, float] | None = None


def read_observed(connection: sqlite3.Connection) -> Observed | None:
    requests, billed, optimized = connection.execute(_OBSERVED).fetchone()
    return Observed(requests, round(billed, 12), round(billed - optimized, 12) + 0.0) if requests else None


def read_holdout(connection: sqlite3.Connection) -> Holdout | None:
    (with_rehit, treated), (without, held) = _read_arm(connection, "rehit"), _read_arm(connection, "holdout")
    if not (is_enough(treated) and is_enough(held)):
        return Holdout(with_rehit, without) if treated or held else None
    low, high = ratio_interval(treated, held)
    return Holdout(with_rehit, without, 1 - rate(treated) / rate(held), (1 - high, 1 - low))


def _read_arm(connection: sqlite3.Connection, name: str) -> tuple[Arm, list[Conversation]]:
    rows = connection.execute(_CONVERSATIONS, (name,)).fetchall()
    arm = [Conversation(cost, size) for _, cost, size in rows]
    requests, cost = int(sum(row[0] for row in rows)), round(sum(each.cost for each in arm), 12)
    return Arm(len(arm), requests, cost, rate(arm) if arm else None), arm
