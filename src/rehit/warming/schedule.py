"""When to warm, from words such as "weekdays at 08:58, Asia/Seoul"."""

import re
from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo, available_timezones

from msgspec import Struct

from rehit.errors import UserError

_NAMES = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_SETS = {"daily": range(7), "everyday": range(7), "weekdays": range(5), "weekends": range(5, 7)}
_FORM = re.compile(r"(.+?)\s+at\s+(.+?)[\s,]+([a-z][\w/+-]*)", re.IGNORECASE)
_CLOCK = re.compile(r"([01]?\d|2[0-3]):([0-5]\d)")
_AND = re.compile(r"\s*,\s*(?:and\s+)?|\s+and\s+")
_EXAMPLE = '"weekdays at 08:58, Asia/Seoul"'


class Schedule(Struct, frozen=True):
    days: frozenset[int]
    times: tuple[time, ...]
    zone: ZoneInfo

    @classmethod
    def parse(cls, text: str) -> "Schedule":
        parts = _FORM.fullmatch(text.strip())
        if not parts:
            raise UserError(f"expected days, a time and a zone, such as {_EXAMPLE}, not {text!r}")
        days = frozenset(day for words in _AND.split(parts[1].lower()) for day in _days(words))
        zone = _zone(parts[3])
        return cls(days, tuple(_time(words) for words in _AND.split(parts[2])), zone)

    def after(self, now: float) -> float:
        """Return the next occasion. A time that the clocks skip comes an hour later, and one they repeat comes once."""
        today = datetime.fromtimestamp(now, self.zone).date()
        dates = (day for ahead in range(8) if (day := today + timedelta(ahead)).weekday() in self.days)
        moments = (datetime.combine(day, each, self.zone).timestamp() for day in dates for each in self.times)
        return min(moment for moment in moments if moment > now)


def _days(words: str) -> list[int]:
    if named := _SETS.get(words.replace(" ", "")):
        return list(named)
    ends = [_day(word) for word in re.split(r"\s*[-–]\s*|\s+to\s+", words, maxsplit=1)]
    return [(ends[0] + step) % 7 for step in range((ends[-1] - ends[0]) % 7 + 1)]


def _day(word: str) -> int:
    for number, name in enumerate(_NAMES):
        if len(word) >= 3 and f"{name}s".startswith(word):
            return number
    raise UserError(f"{word!r} names no day; write daily, weekdays, weekends, or days such as mon-thu, sat")


def _time(words: str) -> time:
    if clock := _CLOCK.fullmatch(words):
        return time(int(clock[1]), int(clock[2]))
    raise UserError(f"{words!r} is no time of day; use the 24-hour clock, as in {_EXAMPLE}")


def _zone(name: str) -> ZoneInfo:
    if known := next((each for each in available_timezones() if each.lower() == name.lower()), None):
        return ZoneInfo(known)
    raise UserError(f"{name!r} is no time zone; give one such as Asia/Seoul or UTC")
