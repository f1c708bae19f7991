"""Slots that can be told at first sight: a time near the present in any zone, and the usual machine items."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, date, datetime
from functools import lru_cache

_ZONE_SPREAD = 15 * 3600  # Local time is at most 14 hours from UTC.
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")

_CANDIDATE = re.compile(r"\d(?:\d\d\d|:\d\d|시|[時时点]|[/.]\d\d?[/.]\d\d)")
_YEAR_FIRST = re.compile(
    r"(?<!\d)(20\d\d) ?[-/.년年] ?(\d\d?) ?[-/.월月] ?(\d\d?)(?!\d)|(?<!\d)(20\d\d)(\d\d)(\d\d)[T_ -]\d"
)
_YEAR_LAST = re.compile(r"(?<!\d)(\d\d?)[-/.] ?(\d\d?)[-/.] ?(?:20)?(\d\d)(?![\d.]\d|\d)")
_DAY_THEN_MONTH = re.compile(
    r"(?<![\d:])(\d\d?)(?:st|nd|rd|th|er|\.)?[ -](?:of |de )?([^\W\d]{3,})\.?,?[ -](?:de )?(20\d\d)"
)
_MONTH_THEN_DAY = re.compile(r"\b([^\W\d]{3,})\.? +(\d\d?)(?:st|nd|rd|th)?,? (?:[\d:]+ (?:\w+ )?)?(20\d\d)")
_EPOCH = re.compile(r"(?<![\d.])([12]\d{9})(?:\d{3}){0,3}(?!\d)")
_TIME_OF_DAY = re.compile(r"(?<!\d)\d\d?(?::|시 ?|[時时点])(\d\d?)(?!\d)")
_SAYS_NOW = re.compile(
    r"\b(?:current|now|local time|time is|today)|현재|지금|오늘|現在|当前|现在|今日|今天", re.IGNORECASE
)
_DATE_LABEL = re.compile(r"\W*(?:date|time)(?: ?time|stamp)?\W*:", re.IGNORECASE)
_SAYS_TIME = re.compile(r"\btime\b|시각|시간|時刻|时间", re.IGNORECASE)
SAYS_EXAMPLE = re.compile(
    r"\be\.g\.|\bexample|\bsuch as\b|\bfor instance\b|\bformat|예:|예시|예를 들|例", re.IGNORECASE
)
_MACHINE_ITEM = re.compile(
    r"[\s*-]*(?:(?:current |primary )?working directory|cwd|workspace root(?: folder)?|home directory|platform"
    r"|os(?: version)?|operating system|shell|host ?name|(?:current|git) branch)\**: +\S+(?: \S+){0,3}\s*$",
    re.IGNORECASE,
)


def is_clock(sentence: str, now: float) -> bool:
    if len(sentence) > 400 or not _CANDIDATE.search(sentence):
        return False
    says_now = _SAYS_NOW.search(sentence)
    if SAYS_EXAMPLE.search(sentence) and not says_now:
        return False
    if dates := _dates(sentence):
        today = _todays(int(now // 900))
        return any(
            (year, month or day.month, number) == day.timetuple()[:3] for year, month, number in dates for day in today
        )
    if any(abs(int(found[1]) - now) < _ZONE_SPREAD for found in _EPOCH.finditer(sentence)):
        return True
    # Zones differ by quarter hours, so a bare time of day shows the present only in its minutes.
    minutes = (int(found[1]) for found in _TIME_OF_DAY.finditer(sentence))
    return bool(says_now) and any((now // 60 - minute + 1) % 15 <= 4 for minute in minutes)


def stated_time(texts: Sequence[str], now: float) -> float:
    """Return a time at which the clock of a saved prompt would be recognised, as it was when the prompt was sent."""
    lines = [line for text in texts for line in text.splitlines() if _SAYS_NOW.search(line) or _DATE_LABEL.match(line)]
    if any(is_clock(line, now) for line in lines):
        return now
    for line in lines:
        for year, month, day in _dates(line):
            with suppress(ValueError):
                return datetime(year, month or 1, day, 12, tzinfo=UTC).timestamp()
    minutes = (int(found[1]) for line in lines if _SAYS_TIME.search(line) for found in _TIME_OF_DAY.finditer(line))
    return next((now - now % 3600 - 3600 + 60 * minute for minute in minutes), now)


def has_time_of_day(text: str) -> bool:
    return bool(_TIME_OF_DAY.search(text) or _EPOCH.search(text))


def is_machine_item(sentence: str) -> bool:
    return _MACHINE_ITEM.match(sentence) is not None


def _dates(sentence: str) -> list[tuple[int, int, int]]:
    """Return each reading of each date as year, month and day. A month named in another language is 0."""
    found = [[int(group) for group in groups if group] for groups in _YEAR_FIRST.findall(sentence)]
    dates = [(year, month, day) for year, month, day in found]
    if not dates:
        for first, second, year in _YEAR_LAST.findall(sentence):
            dates += [(2000 + int(year), int(first), int(second)), (2000 + int(year), int(second), int(first))]
        dates += [(int(year), _month(name), int(day)) for day, name, year in _DAY_THEN_MONTH.findall(sentence)]
        dates += [(int(year), _month(name), int(day)) for name, day, year in _MONTH_THEN_DAY.findall(sentence)]
    return dates


def _month(name: str) -> int:
    short = name[:3].lower()
    return _MONTHS.index(short) + 1 if short in _MONTHS else 0


@lru_cache(maxsize=4)
def _todays(quarter_hour: int) -> frozenset[date]:
    """Return the dates that it is somewhere on Earth."""
    moments = (quarter_hour * 900 + shift for shift in (-_ZONE_SPREAD, 0, _ZONE_SPREAD))
    return frozenset(datetime.fromtimestamp(max(moment, 0), UTC).date() for moment in moments)
