"""Fails a build whose requests would not hit the cache often enough."""

import math
import os
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from msgspec import Raw

from rehit.errors import UserError
from rehit.explain.logs import explain_log
from rehit.explain.result import Explanation
from rehit.explain.text import lines_of
from rehit.replay.entry import NOMINAL_GAP, Entry, entry_of, time_of
from rehit.replay.log import Log
from rehit.replay.records import compact


def assert_hit_rate(
    requests: str | os.PathLike[str] | Iterable[Mapping[str, Any]], min_hit_rate: float | str
) -> Explanation:
    """Raise AssertionError, with the causes, if the requests as written would hit less often than `min_hit_rate`.

    `requests` is the path of a log, or request bodies or log entries in the order of sending. Nothing is sent.
    """
    __tracebackhide__ = True  # pytest then shows the caller's line.
    least = rate_of(min_hit_rate, "min_hit_rate")
    entries = Log(Path(requests)) if isinstance(requests, str | os.PathLike) else _entries(requests)
    explanation = explain_log(entries)
    passes, verdict = judge(explanation, least)
    if not passes:
        raise AssertionError("\n".join([verdict, *(line.plain for line in lines_of(explanation))]))
    return explanation


def rate_of(value: float | str, name: str) -> float:
    text = str(value).strip()
    try:
        rate = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        rate = math.nan
    if not 0 <= rate <= 1:
        raise UserError(f"{name}: expected a share from 0 to 1 or a percentage, such as 0.8 or 80%, not {text!r}")
    return rate


def judge(explanation: Explanation, least: float) -> tuple[bool, str]:
    """Return whether the hit rate is enough, and a sentence that says so."""
    rate = explanation.hit_rate
    if rate is None:
        raise UserError("there is no request that rehit can read, so there is no hit rate to check")
    # Rounded down, so that a rate which falls short is never shown as the one asked for.
    shown = f"The hit rate is {math.floor(rate * 1000) / 10:.1f}%"
    return rate >= least, f"{shown}, {'at least' if rate >= least else 'below'} the required {least * 100:g}%."


def _entries(requests: Iterable[Mapping[str, Any]]) -> list[Entry]:
    entries: list[Entry] = []
    for number, request in enumerate(requests, 1):
        try:
            fields = {name: Raw(compact(value)) for name, value in request.items()}
            moment = time_of(fields)[0]
            if moment is None:
                moment = entries[-1].time + NOMINAL_GAP if entries else time.time()
            entries.append(entry_of(fields, moment, number))
        except (AttributeError, TypeError, ValueError) as error:
            cause = error if isinstance(request, Mapping) else "expected a dict that holds a request"
            raise UserError(f"request {number}: {cause}") from None
    return sorted(entries, key=lambda entry: entry.time)
