"""Takes in what one request shows about its family, its slots and its conversation."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from rehit.plan.conversations import Chain, Conversations, Visit
from rehit.plan.declared import compile_spans, find_spans
from rehit.plan.families import Families
from rehit.plan.family import Family, FamilyState, Gap, Sample, Value, digests
from rehit.plan.job import Job
from rehit.plan.memory import Memory
from rehit.plan.text.parts import LISTED_RULES, Form, Marked
from rehit.plan.text.shapes import Shapes
from rehit.plan.text.spans import BLOCK_END, joined
from rehit.policy import Policy
from rehit.prompt import Role


@dataclass(slots=True)
class Sighting:
    family: Family
    gaps: list[Gap]
    visit: Visit
    previous: Visit | None
    """The request before this one in its conversation."""
    changed: set[int]
    """Slots whose value is not what it was in `previous`."""
    same_system: bool
    keeps_turns: bool
    """It has all the turns of `previous`, unchanged."""
    template_changed: bool
    repeats_system: bool
    """A recent request of the family had this very system prompt."""


class Learner:
    def __init__(self, policy: Policy, label: Callable[[str], str], memory: Memory) -> None:
        self._declared, self._kept = compile_spans(policy.slots), compile_spans(policy.keep)
        self._label = label
        self._families = Families(label, memory)
        self._conversations = Conversations()
        self._shapes = Shapes()

    def sight(self, job: Job) -> Sighting:
        sample = self._sample([text.text for text in job.prompt.system], job.now)
        system = hash(tuple([text.block.digest for text in job.prompt.system]))
        chain = Chain(job.lane, job.prompt.turns)
        visits = self._conversations.earlier(chain)
        membership = self._families.join(job.lane, sample, visits[0].family if len(visits) == 1 else None)
        family = membership.family
        gaps = family.read(sample, membership.spans, self._shapes)
        if membership.replaced:
            # A new slot already has one earlier value: the text that was taken to be fixed.
            text, spans = membership.replaced
            _observe(job, family.read(self._resample(text, job.now), spans, self._shapes), None, only_new=True)
            gaps = family.read(sample, membership.spans, self._shapes)
        values = digests(gaps)
        previous, changed = self._likeliest(visits, family, system, values, job.now, bool(membership.replaced))

        _observe(job, gaps, changed)
        repeats = family.has_seen(system)
        family.remember(system, sample.text, membership.spans)
        family.requests += 1
        _observe_history(job, family, previous)

        opening = job.prompt.turns[0].identity.hex() if job.prompt.turns else ""
        conversation = previous.conversation if previous else self._label(f"{opening} {system} {job.now}")
        visit = Visit(conversation, family.number, family.generation, job.now, system, job.tools_digest, values)
        visit.riding = previous.riding if previous else {}
        visit.began_elsewhere = job.prompt.signed and (previous is None or previous.began_elsewhere)
        self._conversations.add(chain, visit)
        same_system = previous is not None and previous.system == system
        extends = previous is not None and chain.extends(previous)
        return Sighting(
            family, gaps, visit, previous, changed or set(), same_system, extends, bool(membership.replaced), repeats
        )

    def hear(self, family: FamilyState | None, visit: Visit | None) -> None:
        """Take in what a request showed to another replica."""
        if family:
            self._families.hear(family)
        if visit:
            self._conversations.hear(visit)

    def _sample(self, texts: Sequence[str], now: float) -> Sample:
        return Sample(joined(texts), Marked(find_spans(self._declared, texts), find_spans(self._kept, texts)), now)

    def _resample(self, text: str, now: float) -> Sample:
        return self._sample(text.split(BLOCK_END)[:-1], now)

    def _likeliest(
        self,
        visits: Sequence[Visit],
        family: Family,
        system: int,
        values: Mapping[int, int],
        now: float,
        has_widened: bool,
    ) -> tuple[Visit | None, set[int] | None]:
        """Of conversations that opened alike, pick the one with the fewest changed values; None if we cannot tell."""
        best: tuple[Visit | None, set[int] | None] = (visits[0] if visits else None, None)
        for visit in visits:
            if visit.system == system:
                return visit, set()
            before: Mapping[int, int] | None = visit.values if visit.family == family.number else None
            if before is not None and visit.generation != family.generation:
                before = family.values_in(visit.system, lambda text: self._resample(text, now), self._shapes)
                if before is None and visit.is_heard:
                    # Its text is not here. A slot that is new since then has changed only if this request showed it.
                    before = visit.values if has_widened else {**values, **visit.values}
            if before is not None:
                changed = {key for key in before.keys() | values.keys() if before.get(key) != values.get(key)}
                if best[1] is None or len(changed) < len(best[1]):
                    best = visit, changed
        return best


def _observe(job: Job, gaps: Sequence[Gap], changed: set[int] | None, *, only_new: bool = False) -> None:
    if not gaps:
        return
    system = job.prompt.system
    tokens_a_char = sum([text.block.tokens for text in system]) / (sum([len(text.text) for text in system]) + 1)
    lifetime = job.rules.short.seconds
    for gap in gaps:
        held = [(key, slot, "", 0, False) for key, slot in gap.absent]
        held += [(value.key, value.slot, value.text, value.digest, _is_loose_prose(value)) for value in gap.values]
        for key, slot, text, digest, is_prose in held:
            if slot.is_new or not only_new:
                has_changed = None if changed is None else key in changed
                slot.observe(text, digest, int(len(text) * tokens_a_char), is_prose, job.now, lifetime, has_changed)


def _is_loose_prose(value: Value) -> bool:
    """Such text is data if its wording turns out to be fixed. A list of rules never is."""
    return value.form is Form.PROSE and value.parts[0].name != LISTED_RULES


def _observe_history(job: Job, family: Family, previous: Visit | None) -> None:
    family.refers_to_history |= job.prompt.provider_history
    family.returns_signed |= job.prompt.signed
    if previous is None:
        return
    family.steady_turns += 1
    family.resends_history |= not job.prompt.provider_history
    if previous.reply_signed and not job.prompt.signed:
        family.drops_signed |= any(turn.role is Role.ASSISTANT for turn in job.prompt.turns[previous.length :])
