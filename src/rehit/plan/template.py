"""The text that a family's system prompts share, with gaps where they differ."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from rehit.plan.text import wording
from rehit.plan.text.delimited import STRUCTURED, delimited
from rehit.plan.text.personal import personal_spans
from rehit.plan.text.recognise import has_time_of_day, is_clock, is_machine_item
from rehit.plan.text.spans import Span, between, line_around, merged, units

# A gap takes in this much fixed data around it. The next user's profile will differ there too, and each
# change of template costs a miss.
_NEIGHBOURING_DATA = 600
_SURROUNDING_BLOCK = 1500
Units = list[str | None]
"""The units of a template's text, with one None for each gap."""


class Template(NamedTuple):
    runs: tuple[str, ...]
    """The shared text, with a gap between each run and the next."""

    @classmethod
    def of(cls, text: str, gaps: Sequence[Span]) -> "Template":
        return cls(tuple(text[start:end] for start, end in between(gaps, 0, len(text))))

    def fit(self, text: str) -> list[Span] | None:
        """Return where the gaps are in a text, or None if it lacks some of the shared text."""
        runs = self.runs
        if len(runs) == 1:
            return [] if text == runs[0] else None
        position, limit = len(runs[0]), len(text) - len(runs[-1])
        if position > limit or not text.startswith(runs[0]) or not text.endswith(runs[-1]):
            return None
        gaps = []
        for run in runs[1:-1]:
            found = text.find(run, position, limit)
            if found < 0:
                return None
            gaps.append((position, found))
            position = found + len(run)
        return [*gaps, (position, limit)]

    def filled(self, values: Sequence[str]) -> str:
        return "".join(piece for pair in zip(self.runs, (*values, ""), strict=True) for piece in pair)


def gaps_at_first_sight(text: str, declared: Sequence[Span], now: float) -> list[Span]:
    sentences = ((span, text[span[0] : span[1]]) for span in units(text) if span[1] - span[0] > 4)
    recognised = [span for span, words in sentences if is_clock(words, now) or is_machine_item(words)]
    # A prompt that is built anew for each minute has its user's details filled in too, and learning them costs a miss.
    is_built_live = any(has_time_of_day(text[start:end]) for start, end in recognised)
    guessed = personal_spans(text) if is_built_live else []
    return _settled(text, _whole_blocks(text, [*recognised, *guessed], with_prose=False), declared)


def gaps_by_comparison(theirs: Units, new: str, declared: Sequence[Span]) -> list[Span]:
    """Return the gaps of `new` under the template that it shares with `theirs`."""
    spans = units(new, declared)
    pairs = _align(theirs, [new[start:end] for start, end in spans])
    gaps, position, expected = [], 0, 0
    for their_index, index in pairs:
        start, end = spans[index]
        if start != position or their_index != expected:
            gaps.append((position, start))
        position, expected = end, their_index + 1
    if position != len(new) or expected != len(theirs):
        gaps.append((position, len(new)))
    exact = set(declared)
    learned = [gap for gap in gaps if gap not in exact]
    return _settled(new, _whole_blocks(new, _with_neighbouring_data(new, _settled(new, learned, ()))), declared)


def fixed_units(text: str, gaps: Sequence[Span]) -> Units:
    fixed: Units = []
    upcoming = list(reversed(gaps))
    skip_to = 0
    for start, end in units(text, gaps):
        while upcoming and upcoming[-1][0] <= start:
            skip_to = upcoming.pop()[1]
            fixed.append(None)
        if start >= skip_to:
            fixed.append(text[start:end])
    return fixed + [None] * len(upcoming)


def _align(theirs: Sequence[str | None], ours: Sequence[str]) -> list[tuple[int, int]]:
    """Pair equal units in order: first those that occur once on each side, then their equal neighbours."""
    pairs: list[tuple[int, int]] = []
    left = right = 0
    for anchor_left, anchor_right in [*_anchors(theirs, ours), (len(theirs), len(ours))]:
        while left < anchor_left and right < anchor_right and theirs[left] == ours[right]:
            pairs.append((left, right))
            left, right = left + 1, right + 1
        back, room = 0, min(anchor_left - left, anchor_right - right)
        while back < room and theirs[anchor_left - back - 1] == ours[anchor_right - back - 1]:
            back += 1
        pairs += [(anchor_left - step, anchor_right - step) for step in range(back, -1, -1)]
        left, right = anchor_left + 1, anchor_right + 1
    return pairs[:-1]


def _anchors(theirs: Sequence[str | None], ours: Sequence[str]) -> list[tuple[int, int]]:
    their_counts, our_counts = Counter(theirs), Counter(ours)
    where = {unit: index for index, unit in enumerate(theirs) if unit and their_counts[unit] == 1 and unit.strip()}
    shared = [(where[unit], index) for index, unit in enumerate(ours) if our_counts[unit] == 1 and unit in where]
    # The longest run in which both sides ascend, by patience sorting.
    tops: list[int] = []
    heads: list[int] = []
    previous: list[int] = []
    for index, (their_index, _) in enumerate(shared):
        pile = bisect_left(tops, their_index)
        previous.append(heads[pile - 1] if pile else -1)
        tops[pile : pile + 1], heads[pile : pile + 1] = [their_index], [index]
    run, index = [], heads[-1] if heads else -1
    while index >= 0:
        run.append(shared[index])
        index = previous[index]
    return run[::-1]


def _with_neighbouring_data(text: str, gaps: Sequence[Span]) -> list[Span]:
    widened = []
    for start, end in gaps:
        inside = text[start:end]
        first, last = start + len(inside) - len(inside.lstrip()), start + len(inside.rstrip())
        if not inside.strip():
            # Here the other prompt had something more, such as a longer list.
            first = last = start - 1 if text[start - 1 : start] == "\n" else start
        low, high = _data_edge(text, first, -1), _data_edge(text, last, 1)
        widened.append((start if low == first else min(start, low), max(end, high)))
    return widened


def _data_edge(text: str, position: int, direction: int) -> int:
    """Return how far the lines of one kind of data reach from a position, if that is not far."""
    edge, cursor, kind = position, position, None
    while 0 <= cursor <= len(text):
        start, end = line_around(text, cursor)
        line = text[start:end]
        if not wording.is_data_line(line) or wording.line_kind(line) is not (kind or wording.line_kind(line)):
            break
        reach = start if direction < 0 else end
        if abs(reach - position) > _NEIGHBOURING_DATA and kind:
            return line_around(text, position)[direction > 0]
        edge, kind, cursor = reach, wording.line_kind(line), reach + direction
    return edge


def _whole_blocks(text: str, gaps: Sequence[Span], *, with_prose: bool = True) -> list[Span]:
    """Widen gaps to the delimited blocks of data that they cut into."""
    gaps = merged(gaps)
    if not gaps:
        return []
    starts, ends = [gap[0] for gap in gaps], [gap[1] for gap in gaps]
    whole = []
    for start, end, name in delimited(text, 0, len(text)):
        inside = gaps[bisect_right(ends, start) : bisect_left(starts, end)]
        if not inside or wording.names_rules(name):
            continue
        varying = sum(min(high, end) - max(low, start) for low, high in inside)
        fixed = [text[low:high] for low, high in between(inside, start, end) if high > low]
        is_small = end - start - varying <= max(_SURROUNDING_BLOCK, 2 * varying)
        is_unfit = wording.is_directive if with_prose else wording.holds_prose
        is_data = wording.names_data(name) or not any(map(is_unfit, fixed))
        if name == STRUCTURED or (is_small and is_data):
            whole.append((start, end))
    return merged([*gaps, *whole])


def _settled(text: str, gaps: Sequence[Span], declared: Sequence[Span]) -> list[Span]:
    """Add the declared spans, and join gaps that only white space, or a few lines of a list, keep apart."""
    result: list[Span] = []
    for start, end in merged([*gaps, *declared]):
        if result and _is_chance_match(text[result[-1][1] : start], in_list=not declared):
            result[-1] = result[-1][0], end
        else:
            result.append((start, end))
    return result


def _is_chance_match(island: str, *, in_list: bool) -> bool:
    if not any(map(str.isalpha, island)):
        return True
    lines = [line for line in island.split("\n") if line.strip()]
    return in_list and len(island) <= _NEIGHBOURING_DATA and all(map(wording.is_data_line, lines))
