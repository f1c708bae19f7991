"""Figures over time, in periods of a round length."""

import math
import sqlite3
import time
from datetime import datetime, timedelta, timezone
from typing import NamedTuple

from rehit.report.window import Window

_MOST_PERIODS = 60
_HOUR, _DAY = 3600, 86400
_STEPS = (1, 5, 15, 60, 300, 900, 1800, _HOUR, 3 * _HOUR, 6 * _HOUR, 12 * _HOUR, _DAY, 2 * _DAY)
# The plus keeps SQLite from searching by kind, which nearly all rows share, instead of by time.
_PERIOD = """
    SELECT count(*), total(input_tokens), total(cache_read_tokens), sum(direct_input_cost - input_cost), sum(miss_cost)
    FROM main.requests WHERE time >= ? AND time < ? AND +kind = 'request'
"""
_OWN_SPENDING = "SELECT total(input_cost) FROM main.requests WHERE time >= ? AND time < ? AND kind != 'request'"


class Period(NamedTuple):
    start: datetime
    requests: int
    input_tokens: int
    cache_read_tokens: int
    saved: float | None
    lost: float | None

    @property
    def hit_rate(self) -> float | None:
        return self.cache_read_tokens / self.input_tokens if self.input_tokens else None


class Timeline(NamedTuple):
    first: datetime
    last: datetime
    step: int
    periods: list[Period]


def span_of(ledger: sqlite3.Connection, window: Window) -> tuple[float, float] | None:
    """Return the times of the first and last rows in the window."""
    query = "SELECT {}(time) FROM main.requests WHERE time >= ? AND time < ?"
    first, last = (ledger.execute(query.format(end), _ends(window)).fetchone()[0] for end in ("min", "max"))
    return None if first is None else (first, last)


def read_timeline(ledger: sqlite3.Connection, window: Window, first: float, last: float) -> Timeline:
    """Times are in this machine's zone, at the one offset that it had at `last`, so that all periods are as long."""
    offset = time.localtime(last).tm_gmtoff
    zone = timezone(timedelta(seconds=offset))
    shortest = (last - first) / _MOST_PERIODS
    step = next((step for step in _STEPS if step >= shortest), math.ceil(shortest / (7 * _DAY)) * 7 * _DAY)
    since, until = _ends(window)
    periods = [
        _period(ledger, datetime.fromtimestamp(start, zone), (max(start, since), min(start + step, until)))
        for start in range(int((first + offset) // step * step - offset), int(last) + 1, step)
    ]
    return Timeline(datetime.fromtimestamp(first, zone), datetime.fromtimestamp(last, zone), step, periods)


def _ends(window: Window) -> tuple[float, float]:
    return window.since or 0.0, math.inf if window.until is None else window.until


def _period(ledger: sqlite3.Connection, start: datetime, ends: tuple[float, float]) -> Period:
    requests, tokens, read, saved, lost = ledger.execute(_PERIOD, ends).fetchone()
    if spent := ledger.execute(_OWN_SPENDING, ends).fetchone()[0]:
        saved = (saved or 0.0) - spent
    return Period(start, requests, int(tokens), int(read), saved, 0.0 if lost is None and saved is not None else lost)
