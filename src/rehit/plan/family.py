"""A family: requests of one scope and model that were built from one template."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

from rehit.digests import checksum
from rehit.plan.sketch import Sketch, blank, filled_in, is_complete, sketch_of, template_from
from rehit.plan.slot import Slot, SlotState
from rehit.plan.template import Template, Units, fixed_units
from rehit.plan.text.parts import UNANNOUNCED, Form, Marked, Part
from rehit.plan.text.shapes import Shapes
from rehit.plan.text.spans import Span

_ANCHOR_CHARS = 40
_ESTABLISHED = 12
_SLOTS_PER_GAP = 24
_RECENT_CHARS = 200_000
_RECENT_TEXTS = 64
_FLAGS = ("shuffles_tools", "shuffles_enums", "resends_history", "refers_to_history", "drops_signed", "returns_signed")
_COUNTS = ("requests", "steady_turns", "near_misses", "largest_gap")


class Value(NamedTuple):
    """What one slot holds in one request."""

    key: int
    slot: Slot
    form: Form
    parts: list[Part]
    text: str
    digest: int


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


class FamilyState(NamedTuple):
    """A family as it is told to other replicas."""

    number: int
    label: str
    generation: int
    shape: int
    """Tells apart the templates that two replicas made of one generation."""
    sketch: Sketch | None
    flags: list[bool]
    counts: list[int]
    slots: dict[int, dict[int, SlotState]]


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

        self._slots: dict[int, dict[int, Slot]] = {}
        self._recent: dict[int, tuple[Template, list[str]]] = {}
        self._recent_chars = 0
        self._sketch: Sketch | None = None
        self._heard: Units | None = None
        """Another replica's template, as far as its text is known, until a request here has joined it."""

    @property
    def weight(self) -> int:
        return 3 * len(self.latest[0]) + min(self._recent_chars, _RECENT_CHARS) + 2000

    def read(self, sample: Sample, spans: Sequence[Span], shapes: Shapes) -> list[Gap]:
        """Sort the text in each gap into slots, adding any that are new."""
        gaps = []
        divided = shapes.parts(hash((self.number, self.template)), sample.text, spans, sample.marked, sample.now)
        for anchor, span, found in zip(self._anchors(), spans, divided, strict=True):
            slots = self._slots.setdefault(anchor, {})
            grouped: dict[int, list[Part]] = {}
            for part in found:
                name = checksum(part.name)
                is_overflow = name not in slots and len(slots) >= _SLOTS_PER_GAP and part.form is not Form.KEPT
                grouped.setdefault(checksum(part.form.value) if is_overflow else name, []).append(part)
            values = []
            for name, parts in grouped.items():
                if name not in slots:
                    # One difference in text that has long been fixed is likelier an edit of the prompt than a slot.
                    doubtful = self.requests >= _ESTABLISHED and name in map(checksum, UNANNOUNCED)
                    slots[name] = Slot(steady_turns=self.steady_turns, doubtful=doubtful)
                text = "".join([sample.text[part.start : part.end] for part in parts]).strip()
                values.append(Value(hash((anchor, name)), slots[name], parts[0].form, parts, text, checksum(text)))
            absent = [(hash((anchor, name)), slot) for name, slot in slots.items() if name not in grouped]
            gaps.append(Gap(span, values, absent))
        return gaps

    def remember(self, digest: int, text: str, spans: Sequence[Span]) -> None:
        self.latest, self._heard = (text, list(spans)), None
        values = [text[start:end] for start, end in spans]
        self.largest_gap = max(self.largest_gap, *map(len, values), 0)
        self._forget(digest)
        self._recent[digest] = self.template, values
        self._recent_chars += sum(map(len, values))
        while len(self._recent) > _RECENT_TEXTS or (self._recent_chars > _RECENT_CHARS and len(self._recent) > 1):
            self._forget(next(iter(self._recent)))

    def has_seen(self, digest: int) -> bool:
        return digest in self._recent

    def values_in(self, digest: int, sample: Callable[[str], Sample], shapes: Shapes) -> Mapping[int, int] | None:
        """Read a recent system prompt again, under today's template."""
        if digest not in self._recent:
            return None
        template, values = self._recent[digest]
        text = template.filled(values)
        spans = self.template.fit(text)
        return None if spans is None else digests(self.read(sample(text), spans, shapes))

    def fit(self, sample: Sample) -> list[Span] | None:
        if self._heard is not None and not is_complete(self._heard):
            self._fill_in(sample.text, sample.marked.declared)
        return self.template.fit(sample.text)

    def fixed_units(self) -> Units:
        return fixed_units(self.latest[0], self._live_gaps()) if self._heard is None else self._heard

    def state(self, *, with_sketch: bool) -> FamilyState:
        flags, counts = ([getattr(self, name) for name in names] for names in (_FLAGS, _COUNTS))
        slots = {at: {name: slot.state() for name, slot in here.items()} for at, here in self._slots.items()}
        sketch = self._sketched()
        told = sketch if with_sketch else None
        return FamilyState(self.number, self.label, self.generation, hash(sketch), told, flags, counts, slots)

    def hear(self, state: FamilyState) -> None:
        for name, value in zip((*_FLAGS, *_COUNTS), (*state.flags, *state.counts), strict=True):
            setattr(self, name, max(getattr(self, name), value))
        ours = self.generation, hash(self._sketched())
        if state.sketch is not None and (state.generation, state.shape) > ours:
            self.generation, self._sketch, self._heard = state.generation, state.sketch, blank(state.sketch)
            self._slots = {anchor: slots for anchor, slots in self._slots.items() if anchor in state.slots}
            self._fill_in(*self.latest)
        elif (state.generation, state.shape) != ours:
            return
        for anchor, slots in state.slots.items():
            for key, slot in slots.items():
                self._slots.setdefault(anchor, {}).setdefault(key, Slot()).hear(slot)

    def _sketched(self) -> Sketch:
        if self._sketch is None:
            self._sketch = sketch_of(fixed_units(*self.latest))
        return self._sketch

    def _fill_in(self, text: str, cuts: Sequence[Span]) -> None:
        self._heard = filled_in(self._heard or [], self._sketched(), text, cuts)
        self.template = template_from(self._heard)
        self.latest = "".join(self.template.runs), [(at, at) for at in accumulate(map(len, self.template.runs[:-1]))]

    def _live_gaps(self) -> list[Span]:
        """Return the latest prompt's gaps, less those that turned out to be one edit of the fixed text."""
        slots = [self._slots.get(anchor, {}).values() for anchor in self._anchors()]
        pairs = zip(self.latest[1], slots, strict=True)
        return [span for span, here in pairs if not here or not all(slot.is_dormant for slot in here)]

    def adopt(self, template: Template) -> None:
        self.template, self._sketch, self._heard = template, None, None
        self.generation += 1
        self._slots = {anchor: self._slots[anchor] for anchor in self._anchors() if anchor in self._slots}

    def _anchors(self) -> list[int]:
        """A gap is known by the text just ahead of it, so what we know of it outlives changes elsewhere."""
        anchors: dict[int, None] = {}
        for run in self.template.runs[:-1]:
            anchor = checksum(run[-_ANCHOR_CHARS:].rstrip())
            anchors[anchor + len(anchors) if anchor in anchors else anchor] = None
        return list(anchors)

    def _forget(self, digest: int) -> None:
        if known := self._recent.pop(digest, None):
            self._recent_chars -= sum(map(len, known[1]))


def digests(gaps: Iterable[Gap]) -> dict[int, int]:
    return {value.key: value.digest for gap in gaps for value in gap.values}
