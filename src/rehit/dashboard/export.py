"""The dashboard's figures as CSV, for a spreadsheet."""

import csv
import io
from collections.abc import Iterator
from typing import Any

from rehit.dashboard.breakdown import Tally
from rehit.dashboard.figures import Figures
from rehit.dashboard.timeline import Period
from rehit.report.text import printable

_ESTIMATES = {"saved": "saved_estimate", "lost": "lost_estimate"}
_COUNTS = ("requests", "input_tokens", "cache_read_tokens", "cache_write_tokens", "hit_rate")
_COLUMNS = ("group", "name", *_COUNTS, "cost", *_ESTIMATES.values(), "unknown_usage", "unknown_price", "misses")


def csv_of(figures: Figures | None) -> bytes:
    """It starts with a byte order mark, without which Excel misreads UTF-8. An unknown figure is an empty cell."""
    text = io.StringIO()
    writer = csv.DictWriter(text, _COLUMNS, quoting=csv.QUOTE_NONNUMERIC, extrasaction="ignore")
    writer.writeheader()
    for row in _rows(figures) if figures else ():
        writer.writerow({_ESTIMATES.get(column, column): _cell(value) for column, value in row.items()})
    return text.getvalue().encode("utf-8-sig")


def _rows(figures: Figures) -> Iterator[dict[str, Any]]:
    yield _row("total", figures.total)
    for breakdown in figures.breakdowns:
        yield from (_row(breakdown.dimension, tally) for tally in breakdown.rows)
    for loss in figures.losses:
        yield {"group": "cause", "name": loss.cause, "lost": loss.cost, "misses": loss.misses}
    for period in figures.timeline.periods:
        yield _row("period", period) | {"name": period.start.isoformat()}


def _row(group: str, figures: Tally | Period) -> dict[str, Any]:
    return {"group": group, "hit_rate": figures.hit_rate, **figures._asdict()}


def _cell(value: object) -> object:
    if not isinstance(value, str):
        return round(value, 9) if isinstance(value, float) else value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(tuple("=+-@＝＋－＠")) else text  # Else it would run as a formula.
