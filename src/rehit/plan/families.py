"""Finds the family of a system prompt, in a time that does not depend on how many families there are."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from heapq import nsmallest
from typing import NamedTuple
from zlib import crc32

from rehit.digests import checksum
from rehit.plan.family import Family, FamilyState, Sample
from rehit.plan.memory import Memory
from rehit.plan.sketch import UNKNOWN
from rehit.plan.template import Template, gaps_at_first_sight, gaps_by_comparison
from rehit.plan.text.parts import Form, parts_of
from rehit.plan.text.spans import Span, units
from rehit.recent import Recent

_EDGE_CHARS = 80
_FINGERPRINTS = 24
_LEAST_CHARS = 40
_SHARED_CHARS = 600
_DIFFERING_PROSE_CHARS = 1200
_MOST_GAPS = 48


class Membership(NamedTuple):
    family: Family
    spans: list[Span]
    replaced: tuple[str, list[Span]] | None = None
    """If the template had to change: the family's previous prompt, and its gaps under the new template."""


class Families:
    def __init__(self, label: Callable[[str], str], memory: Memory) -> None:
        self._label, self._memory = label, memory
        self._families: Recent[int, Family] = Recent(24_000_000, lambda family: family.weight)
        self._index = memory.map("families", 50_000, int)

    def join(self, lane: int, sample: Sample, of_conversation: int | None) -> Membership:
        """Return the family of a prompt. `lane` stands for its scope and model."""
        text = sample.text
        hints = [hash((lane, 0, checksum(text[:_EDGE_CHARS]))), hash((lane, 1, checksum(text[-_EDGE_CHARS:]))), lane]
        own = self._families.get(of_conversation) if of_conversation else None
        membership = next(self._fitting(sample, own, hints), None) or self._by_resemblance(lane, sample, own)
        self._index.put_all(hints, membership.family.number)
        return membership

    def hear(self, state: FamilyState) -> None:
        """A family that is new here has to wait for a note that holds its template."""
        if family := self._families.get(state.number):
            family.hear(state)
        elif state.sketch is not None:
            family = Family(state.number, state.label, "", [])
            family.generation = -1
            family.hear(state)
            self._families.put(family.number, family)

    def _fitting(self, sample: Sample, own: Family | None, hints: Sequence[int]) -> Iterator[Membership]:
        for family in (own, *(self._families.get(self._index.get(hint) or 0) for hint in hints)):
            spans = family.fit(sample) if family else None
            if family and spans is not None and (family is own or _is_usual(family, sample, spans)):
                yield Membership(family, spans)

    def _by_resemblance(self, lane: int, sample: Sample, own: Family | None) -> Membership:
        prints = _fingerprints(lane, sample.text)
        votes = Counter(number for key in prints if (number := self._index.get(key)))
        voted = [self._families.get(number) for number, _ in votes.most_common(3)]
        candidates = [family for family in dict.fromkeys([own, *voted]) if family]
        membership, near_misses = None, 0
        for family in candidates:
            spans = family.fit(sample)
            if spans is not None and _is_usual(family, sample, spans):
                return Membership(family, spans)
        for family in candidates:
            spans = gaps_by_comparison(family.fixed_units(), sample.text, sample.marked.declared)
            if not _shares_enough(family, sample, spans):
                continue
            if family is own or family.near_misses >= 1 or _differs_in_data(sample, spans):
                membership = _widen(family, sample, spans)
                break
            is_lone = family.requests - family.steady_turns == 1  # It has one conversation.
            near_misses = max(near_misses, family.near_misses + 1 if is_lone else 0)
        if membership is None:
            spans = gaps_at_first_sight(sample.text, sample.marked.declared, sample.now)[:_MOST_GAPS]
            label = self._label(max(sample.text.split("\n"), key=len))
            membership = Membership(Family(self._memory.family_number(), label, sample.text, spans), spans)
            membership.family.near_misses = near_misses
        family = self._families.put(membership.family.number, membership.family)
        self._index.put_all(_fingerprints(lane, "\n".join(family.template.runs)), family.number)
        return membership


def _widen(family: Family, sample: Sample, spans: list[Span]) -> Membership:
    previous = family.latest[0].replace(UNKNOWN, "")
    family.adopt(Template.of(sample.text, spans))
    previous_spans = family.template.fit(previous)
    fitted = family.template.fit(sample.text)
    return Membership(
        family, spans if fitted is None else fitted, (previous, previous_spans) if previous_spans else None
    )


def _fingerprints(lane: int, text: str) -> list[int]:
    """Sample the sentences by the size of their checksums, so that similar texts pick the same ones."""
    sums = {crc32(text[start:end].encode()) for start, end in units(text) if end - start >= 20}
    return [hash((lane, each)) for each in nsmallest(_FINGERPRINTS, sums)]


def _is_usual(family: Family, sample: Sample, spans: Sequence[Span]) -> bool:
    """A gap fits anything, even the whole of another application's prompt."""
    largest = max((end - start for start, end in spans), default=0)
    if largest <= max(2 * family.largest_gap, _DIFFERING_PROSE_CHARS):
        return True
    return _shares_enough(family, sample, spans) and (family.near_misses >= 1 or _differs_in_data(sample, spans))


def _shares_enough(family: Family, sample: Sample, spans: Sequence[Span]) -> bool:
    shared = len(sample.text) - sum(end - start for start, end in spans)
    fixed = sum(map(len, family.template.runs))
    if len(spans) > _MOST_GAPS or shared < min(_LEAST_CHARS, len(sample.text) / 2):
        return False
    # A few fixed words are a template too, if all else is data.
    if shared < min(_SHARED_CHARS, len(sample.text) / 2) and _prose_in(sample, spans):
        return False
    # After one request, all of a prompt counts as fixed, however much of it was retrieved text.
    return family.requests < 3 or shared >= fixed / 2


def _differs_in_data(sample: Sample, spans: Sequence[Span]) -> bool:
    """Two agents with one preamble differ in prose, and are two families."""
    return _prose_in(sample, spans) <= max(_DIFFERING_PROSE_CHARS, len(sample.text) * 0.15)


def _prose_in(sample: Sample, spans: Sequence[Span]) -> int:
    parts = (part for span in spans for part in parts_of(sample.text, span, sample.marked, sample.now))
    return sum(part.end - part.start for part in parts if part.form is Form.PROSE)
