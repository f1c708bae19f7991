"""The span of time that a report covers."""

import re
from datetime import datetime
from typing import NamedTuple

from rehit.errors import UserError

_UNITS = {"m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}


class Window(NamedTuple):
    """Unix seconds. `since` is inside it and `until` is not; None leaves that end open."""

    since: float | None = None
    until: float | None = None


ALL_TIME = Window()


def window_of(since: str | None, until: str | None, now: float) -> Window:
    window = Window(_moment("since", since, now), _moment("until", until, now))
    if window.since is not None and window.until is not None and window.since >= window.until:
        raise UserError("since must be earlier than until")
    return window


def _moment(name: str, text: str | None, now: float) -> float | None:
    text = (text or "").strip()
    if not text:
        return None
    if age := re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([mhdw])", text.lower()):
        return max(now - float(age[1]) * _UNITS[age[2]], 0.0)
    try:
        if not text.isprintable():
            raise ValueError(text)
        return max(datetime.fromisoformat(text.upper()).timestamp(), 0.0)
    except (ValueError, OverflowError, OSError):
        expected = "an age such as 30m, 24h or 7d, or a time such as 2027-01-31 or 2027-01-31T09:00"
        raise UserError(f"{name}: expected {expected}, not {text[:40]!r}") from None
