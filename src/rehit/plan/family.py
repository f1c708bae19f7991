"""A family: requests of one scope and model that were built from one template."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from rehit.plan.slot import Slot
from rehit.plan.template import Template
from rehit.plan.text.parts import UNANNOUNCED, Form, Marked, Part, parts_of
from rehit.plan.text.spans import Span

_ANCHOR_CHARS = 40
_ESTABLISHED = 12
_SLOTS_PER_GAP = 24
_RECENT_CHARS = 200_000
_RECENT_TEXTS = 64


class Value(NamedTuple):
    """What one slot holds in one request."""

    key: int
    slot: Slot
    form: Form
    parts: list[Part]
    text: str


class Gap(NamedTuple):
    span: Span
    values: list[Value]
    absent: list[tuple[int, Slot]]
    """Slots that have been seen here, and that this request lacks."""


class Sample(NamedTuple):
    """One system prompt, as its blocks joined."""

    text: str
    marked: Marked
    now: float


class Family:
    def __init__(self, number: int, label: str, text: str, gaps: Sequence[Span]) -> None:
        self.number = number
        self.label = label
        self.template = Template.of(text, gaps)
        self.generation = 0
        self.requests = 0
        self.steady_turns = 0
        self.near_misses = 0
        """How many lone families in a row this one resembles, apart from long prose."""
        self.largest_gap = 0
        self.latest = text, list(gaps)

        self.shuffles_tools = False
        self.shuffles_enums = False
        self.resends_history = False
        self.refers_to_history = False
        self.drops_signed = False
        self.returns_signed = False

        self._slots: dict[int, dict[str, Slot]] = {}
        self._recent: dict[int, tuple[Template, list[str]]] = {}
        self._recent_chars = 0

    @property
    def weight(self) -> int:
        return 3 * len(self.latest[0]) + min(self._recent_chars, _RECENT_CHARS) + 2000

    def read(self, sample: Sample, spans: Sequence[Span]) -> list[Gap]:
        """Sort the text in each gap into slots, adding any that are new."""
        gaps = []
        for anchor, span in zip(self._anchors(), spans, strict=True):
            slots = self._slots.setdefault(anchor, {})
            grouped: dict[str, list[Part]] = {}
            for part in parts_of(sample.text, span, sample.marked, sample.now):
                is_overflow = part.name not in slots and len(slots) >= _SLOTS_PER_GAP and part.form is not Form.KEPT
                grouped.setdefault(part.form.value if is_overflow else part.name, []).append(part)
            values = []
            for name, parts in grouped.items():
                if name not in slots:
                    # One difference in text that has long been fixed is likelier an edit of the prompt than a slot.
                    doubtful = self.requests >= _ESTABLISHED and name in UNANNOUNCED
                    slots[name] = Slot(steady_turns=self.steady_turns, doubtful=doubtful)
                text = "".join([sample.text[part.start : part.end] for part in parts]).strip()
                values.append(Value(hash((anchor, name)), slots[name], parts[0].form, parts, text))
            absent = [(hash((anchor, name)), slot) for name, slot in slots.items() if name not in grouped]
            gaps.append(Gap(span, values, absent))
        return gaps

    def remember(self, text: str, spans: Sequence[Span]) -> None:
        self.latest = text, list(spans)
        self.largest_gap = max(self.largest_gap, *(end - start for start, end in spans), 0)
        values = [text[start:end] for start, end in spans]
        self._forget(hash(text))
        self._recent[hash(text)] = self.template, values
        self._recent_chars += sum(map(len, values))
        while len(self._recent) > _RECENT_TEXTS or (self._recent_chars > _RECENT_CHARS and len(self._recent) > 1):
            self._forget(next(iter(self._recent)))

    def values_in(self, digest: int, sample: Callable[[str], Sample]) -> Mapping[int, int] | None:
        """Read a recent system prompt again, under today's template."""
        if digest not in self._recent:
            return None
        template, values = self._recent[digest]
        text = template.filled(values)
        spans = self.template.fit(text)
        return None if spans is None else digests(self.read(sample(text), spans))

    def live_gaps(self) -> list[Span]:
        """Return the latest prompt's gaps, less those that turned out to be one edit of the fixed text."""
        slots = [self._slots.get(anchor, {}).values() for anchor in self._anchors()]
        pairs = zip(self.latest[1], slots, strict=True)
        return [span for span, here in pairs if not here or not all(slot.is_dormant for slot in here)]

    def adopt(self, template: Template) -> None:
        self.template = template
        self.generation += 1
        self._slots = {anchor: self._slots[anchor] for anchor in self._anchors() if anchor in self._slots}

    def _anchors(self) -> list[int]:
        """A gap is known by the text just ahead of it, so what we know of it outlives changes elsewhere."""
        anchors: dict[int, None] = {}
        for run in self.template.runs[:-1]:
            anchor = hash(run[-_ANCHOR_CHARS:].rstrip())
            anchors[anchor + len(anchors) if anchor in anchors else anchor] = None
        return list(anchors)

    def _forget(self, digest: int) -> None:
        if known := self._recent.pop(digest, None):
            self._recent_chars -= sum(map(len, known[1]))


def digests(gaps: Iterable[Gap]) -> dict[int, int]:
    return {value.key: hash(value.text) for gap in gaps for value in gap.values}
