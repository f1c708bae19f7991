"""The geometry and wording of the charts. Positions are percentages, so that a chart fits any width."""

import math
from collections.abc import Sequence
from datetime import UTC
from itertools import groupby
from typing import NamedTuple

from rehit.dashboard.timeline import Period, Timeline
from rehit.report.text import dollars

_DAY = 86400
_TICKS = 5


class Scale(NamedTuple):
    low: float
    high: float
    step: float

    @property
    def ticks(self) -> list[float]:
        return [index * self.step for index in range(round(self.low / self.step), round(self.high / self.step) + 1)]

    def y(self, value: float) -> float:
        return round(100 * (self.high - value) / (self.high - self.low), 2)


def scale_for(values: Sequence[float]) -> Scale:
    """Cover the values and zero with a few round steps."""
    low, high = min([0.0, *values]), max([0.0, *values])
    rough = max((high - low) / 4, 1e-6)
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= rough)
    return Scale(math.floor(low / step) * step, max(math.ceil(high / step), low == 0) * step, step)


def money_scale(periods: Sequence[Period]) -> Scale:
    """Savings rise from the axis. Losses hang below it, under any negative saving."""
    ups = [period.saved or 0 for period in periods]
    return scale_for([*ups, *(min(up, 0) - (period.lost or 0) for up, period in zip(ups, periods, strict=True))])


def hit_lines(periods: Sequence[Period]) -> list[list[tuple[float, float]]]:
    """Return the points of each unbroken run of periods. A pause in traffic is a gap, not a rate of zero."""
    width = 100 / len(periods)
    points = [
        None if period.hit_rate is None else (round((index + 0.5) * width, 2), round(100 - 100 * period.hit_rate, 2))
        for index, period in enumerate(periods)
    ]
    return [list(filter(None, run)) for is_known, run in groupby(points, key=bool) if is_known]


def time_ticks(timeline: Timeline) -> list[tuple[float, str]]:
    periods, step = timeline.periods, timeline.step
    days = len(periods) * step / _DAY
    form = "%b %Y" if days > 300 else "%d %b" if days > 5 else "%a %H:%M" if days > 1.1 else "%H:%M"
    every = next(every for every in (1, 2, 4, 6, 8, 12, 24) if every * _TICKS >= len(periods))
    return [
        (round(100 * (index + 0.5) / len(periods), 2), period.start.strftime(form + ":%S" * (step < 60)))
        for index, period in enumerate(periods)
        if period.start.replace(tzinfo=UTC).timestamp() // step % every == 0  # So that ticks fall on round times.
    ]


def length(seconds: int) -> str:
    units = ((_DAY, "day"), (3600, "hour"), (60, "minute"), (1, "second"))
    size, unit = next((size, unit) for size, unit in units if seconds % size == 0)
    return unit if seconds == size else f"{seconds // size} {unit}s"


def compact(number: float) -> str:
    for size, suffix in ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")):
        if number >= size * 0.9995:
            return f"{number / size:.3g}{suffix}"
    return f"{number:g}"


def short_dollars(amount: float | None) -> str:
    return f"{'-' * (amount < 0)}${abs(amount):,.2f}" if amount and abs(amount) >= 0.01 else dollars(amount)


def axis_dollars(amount: float) -> str:
    size = compact(abs(amount)) if abs(amount) >= 1000 else f"{abs(amount):.6f}".rstrip("0").rstrip(".")
    return f"{'-' * (amount < 0)}${size}{'0' * (len(size.partition('.')[2]) == 1 and size[-1].isdigit())}"
