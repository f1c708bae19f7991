"""What changed in the system prompt, and what kind of text it is."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate

from rehit.cache import Prefixes
from rehit.diagnose.causes import Cause
from rehit.diagnose.places import diff_at, line_and_column, seen_system
from rehit.diagnose.sent import Break, common_length, common_tail
from rehit.plan.template import Template, fixed_units, gaps_by_comparison
from rehit.plan.text import wording
from rehit.plan.text.parts import UNANNOUNCED, Form, Marked, Part, parts_of
from rehit.plan.text.recognise import has_time_of_day, is_clock
from rehit.plan.text.spans import BLOCK_END, Span, joined, line_around
from rehit.wire.format import ATTRIBUTION

_NAMES_RETRIEVAL = re.compile(
    r"memor|recall|remember|summar|retriev|doc(?:ument|s?\b)|excerpt|passage|snippet|result|source|facts|notes|relevant"
    r"|knowledge|know about|context|reference|기억|메모|요약|문서|검색|참고|자료|記憶|要約|记忆|摘要",
    re.IGNORECASE,
)
_NAMES_TIME = re.compile(r"\b(?:now|time|timestamp|date|datetime|today)\b|현재|지금|오늘|現在|当前|现在", re.IGNORECASE)
_ID = re.compile(r"[\d/_@]")
_DATE = re.compile(r"(?<!\d)20\d\d(?:[-/.년年] ?\d)|\d(?:[-/.]|,? |,? \w+,? )20\d\d(?!\d)")
_OF_A_TIMESTAMP = re.compile(
    r"\b(?:(?i:mon|tue|wed|thu|fri|sat|sun|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*|[A-Z]{3,4})\b"
)
_TIMESTAMP = re.compile(r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[AaPp][Mm]\b)?|20\d\d[-/.]\d\d?[-/.]\d\d?")
_GIT_STATUS = re.compile(r"\s*(?:[MADRU?]{1,2} |(?:modified|new file|deleted|renamed): ) *[^\s.]*[./]\S+$")
_HEADING = re.compile(r"#+ .*|.{1,120}[:：]\**|\[[^\]]{1,60}\]|<[\w-]+>")
_WORD = re.compile(r"[^\W\d]{3}")
_LONGEST_CLOCK = 160
_LONGEST_VALUE = 200
_MOST_GAPS = 48
_SURROUNDINGS = 8000
_LEAST_SHARED = 500

_DETAILS = {
    Cause.CLOCK: "the time changed",
    Cause.HEADER_LINE: "the attribution line changed",
    Cause.RETRIEVED: "the retrieved text changed",
    Cause.LIVE_STATE: "a value changed",
    Cause.INSTRUCTIONS: "the text changed",
    Cause.LIFTED_SYSTEM: "the system prompt grew",
}


def system_breaks(earlier: Prefixes, later: Prefixes, now: float, *, follows: bool, is_meant: bool) -> Iterator[Break]:
    """Yield a break for each part that changed. The flags are those of a `Pair`."""
    theirs, ours = ([each.text for each in seen_system(prefixes)] for prefixes in (earlier, later))
    if theirs == ours:
        return
    if not ours:
        yield Break(Cause.INSTRUCTIONS, later.through(later.system.start - 1), ("system",), "the system prompt is gone")
        return
    skipped = min(common_length(theirs, ours), len(ours) - 1)
    old, new = joined(theirs[skipped:]), joined(ours[skipped:])
    places = _Places(later, skipped, new)
    has_grown = follows and len(new) > len(old) and new.startswith(old[:-1])
    start, tail = _window(old, new)
    may_be_strangers = not (follows or is_meant or skipped)
    for cause, *offsets in _changes(old[start : len(old) - tail], new[start : len(new) - tail], now, may_be_strangers):
        old_offset, offset, end = (start + each for each in offsets)
        if has_grown and cause in (Cause.LIVE_STATE, Cause.INSTRUCTIONS):
            cause = Cause.LIFTED_SYSTEM
        yield places.break_at(cause, offset, end)._replace(diff=diff_at(old, old_offset, new, offset))


def _window(old: str, new: str) -> tuple[int, int]:
    """Return how much of each end is too far from any difference to be worth comparing."""
    lead = common_length(old, new)
    tail = common_tail(old[lead:], new[lead:])
    return max(lead - _SURROUNDINGS, 0), max(tail - _SURROUNDINGS, 0)


class _Places:
    """Maps an offset in the joined text back to a block."""

    def __init__(self, prefixes: Prefixes, skipped: int, text: str) -> None:
        self._prefixes, self._first, self._last = prefixes, prefixes.system[skipped], len(text) - 1
        self._blocks = seen_system(prefixes)[skipped:]
        self._starts = list(accumulate((len(each.text) + 1 for each in self._blocks), initial=0))

    def break_at(self, cause: Cause, offset: int, end: int) -> Break:
        index, inside = self._locate(offset)
        block, at = self._blocks[index], self._tokens_before(offset)
        detail = f"{_DETAILS[cause]} at {line_and_column(block.text, inside)}"
        return Break(cause, at, block.path, detail, max(self._tokens_before(end) - at, 0))

    def _locate(self, offset: int) -> tuple[int, int]:
        offset = min(offset, self._last)
        index = bisect_right(self._starts, offset) - 1
        return index, offset - self._starts[index]

    def _tokens_before(self, offset: int) -> int:
        index, inside = self._locate(offset)
        block = self._blocks[index]
        behind = block.block.tokens * (1 - inside / len(block.text)) if block.text else 0
        return self._prefixes.through(self._first + index) - round(behind)


def _changes(old: str, new: str, now: float, may_be_strangers: bool) -> Iterator[tuple[Cause, int, int, int]]:
    """Yield the cause, the offset in each text, and where the new text ends."""
    gaps = gaps_by_comparison(fixed_units(old, ()), new, ())
    differing = sum(end - start for start, end in gaps)
    if may_be_strangers and len(new) - differing < _LEAST_SHARED < differing / 4:
        lead = common_length(old, new)  # Two unrelated prompts are not worth taking apart.
        yield Cause.INSTRUCTIONS, lead, lead, len(new)
        return
    old_gaps = Template.of(new, gaps).fit(old) if 0 < len(gaps) <= _MOST_GAPS else None
    if old_gaps is None:
        start = min(line_around(new, common_length(old, new))[0], len(old))
        shared_end = common_tail(old[start:], new[start:])
        gaps, old_gaps = [(start, len(new) - shared_end)], [(start, len(old) - shared_end)]
    for old_gap, gap in zip(old_gaps, gaps, strict=True):
        if old[slice(*old_gap)] != new[slice(*gap)]:
            yield from _changes_in_gap(old, old_gap, new, gap, now)


def _changes_in_gap(old: str, old_gap: Span, new: str, gap: Span, now: float) -> Iterator[tuple[Cause, int, int, int]]:
    """A gap takes in unchanged data around it, so its parts are compared one by one."""
    was, became = old[slice(*old_gap)], new[slice(*gap)]
    same = common_length(was, became)
    old_parts, parts = parts_of(old, old_gap, Marked(), now), parts_of(new, gap, Marked(), now)
    old_values, values = _values(old, old_parts), _values(new, parts)
    gone = [part for part, value in zip(old_parts, old_values, strict=True) if value not in values]
    changed = [part for part, value in zip(parts, values, strict=True) if value not in old_values]
    if not changed:
        cause = _kind(old, gone[0], "") if gone else _kind(new, parts[0], was) if parts else Cause.INSTRUCTIONS
        yield cause, old_gap[0] + same, gap[0] + same, gap[0] + same
    for part in changed[:_MOST_GAPS]:
        in_its_place = (each for each in gone if each.start - old_gap[0] == part.start - gap[0])
        twin = next((each for each in gone if each.name == part.name), None) or next(in_its_place, None)
        before, after = old[twin.start : twin.end] if twin else "", new[part.start : part.end]
        lead = common_length(before, after) if twin else len(after) - len(after.lstrip())
        old_offset = twin.start + lead if twin else min(old_gap[0] + same, len(old))
        if twin:
            gone.remove(twin)
        end = part.end - common_tail(before[lead:], after[lead:])
        yield _kind(new, part, before, now), old_offset, part.start + lead, end


def _values(text: str, parts: list[Part]) -> list[str]:
    return [text[part.start : part.end].strip() for part in parts]


def _kind(text: str, part: Part, before: str, now: float = 0.0) -> Cause:
    value = text[part.start : part.end]
    offset = min(common_length(before, value), len(value.rstrip()) - 1)
    line = text[slice(*line_around(text, part.start + max(offset, len(value) - len(value.lstrip()))))]
    old_line = before[slice(*line_around(before, offset))]
    if line.startswith(ATTRIBUTION):
        return Cause.HEADER_LINE
    if _GIT_STATUS.match(line):
        return Cause.LIVE_STATE
    is_retrieval = _NAMES_RETRIEVAL.search(_name(text, part, line)) is not None
    if part.form is Form.CLOCK and ("\n" not in value.strip() or not before or is_clock(line, now)):
        return Cause.CLOCK
    if is_retrieval and not _tells_time(line, old_line):
        return Cause.RETRIEVED
    if _tells_time(line if len(line) < _LONGEST_CLOCK else value, old_line) or _differ_in_time(before, value):
        return Cause.CLOCK
    return _kind_of_prose(before.strip(), value.strip()) if part.form is Form.PROSE else Cause.LIVE_STATE


def _name(text: str, part: Part, line: str) -> str:
    """Return the label, tag or heading that says what a part is."""
    if part.name == wording.Line.LABELLED.value:
        return line.partition(":")[0]
    if part.name not in UNANNOUNCED:
        return part.name
    lines = (text[part.start : part.end].lstrip().partition("\n")[0], *text[: part.start].rsplit("\n", 2)[-2:-1])
    heading = next((each for each in lines if _HEADING.fullmatch(each.strip())), "")
    return "" if wording.names_rules(heading) else heading


def _differ_in_time(before: str, after: str) -> bool:
    return before.strip() != after.strip() and _TIMESTAMP.sub("", before).strip() == _TIMESTAMP.sub("", after).strip()


def _tells_time(line: str, old_line: str) -> bool:
    """A bare request has no time to compare a clock with, so one that is seen to change is known by its wording."""
    if len(line) > _LONGEST_CLOCK or not all(has_time_of_day(each) or _DATE.search(each) for each in (line, old_line)):
        return False
    return bool(_NAMES_TIME.search(line)) or not _WORD.search(_OF_A_TIMESTAMP.sub("", line))


def _kind_of_prose(before: str, after: str) -> Cause:
    differing = set(before.split()) ^ set(after.split())
    words = [word for word in differing if not _ID.search(word)]
    are_names = all(word[0].isupper() for word in words)
    if before and differing and (not words or (are_names and wording.has_fixed_wording(before, after))):
        return Cause.LIVE_STATE
    is_document = len(after) > _LONGEST_VALUE and not wording.is_directive(after.replace(BLOCK_END, "\n"))
    return Cause.RETRIEVED if is_document else Cause.INSTRUCTIONS
