"""A planner that writes a note of all that it learns, and learns from the notes of others."""

from collections.abc import Callable

from rehit.plan.job import Job, Lane, Outcome, Plan
from rehit.plan.learning import Sighting
from rehit.plan.planner import Planned, Planner
from rehit.plan.reasons import Restraint
from rehit.plan.replicas.memory import SharedMemory
from rehit.plan.replicas.notes import Note
from rehit.plan.signed import Earlier
from rehit.policy import Policy
from rehit.prompt import Usage
from rehit.recent import Recent

_SKETCH_EVERY = 48
"""Notes of a lane after which a template is told again, for a replica that has just started or has missed it."""


class SharedPlanner(Planner):
    def __init__(
        self, policy: Policy, label: Callable[[str], str], memory: SharedMemory, tell: Callable[[int, Note], None]
    ) -> None:
        """`tell` takes a lane's key and its note."""
        super().__init__(policy, label, durable=True, memory=memory)
        self._memory, self._tell = memory, tell
        self._notes: Recent[int, int] = Recent(20_000)
        self._sketched: Recent[int, tuple[int, int]] = Recent(20_000)
        """By family: the generation that was last told, and at which of its lane's notes."""

    def observe(self, job: Job, restraint: Restraint) -> Planned:
        planned = super().observe(job, restraint)
        self._tell_sighting(job.lane, planned.sighting)
        return planned

    def plan(self, job: Job, earlier: Earlier) -> Planned:
        planned = super().plan(job, earlier)
        self._tell_sighting(job.lane, planned.sighting)
        return planned

    def settle(self, job: Job, planned: Planned, outcome: Outcome) -> Usage | None:
        direct = super().settle(job, planned, outcome)
        self._count(job.lane)
        self._tell(job.lane, Note(self._memory.take_events(), planned.sighting.visit))
        return direct

    def hear(self, lane: Lane, note: Note) -> None:
        count = self._count(lane.key)
        self._memory.repeat(note.events, lane.scope, lane.rules)
        self._learner.hear(note.family, note.visit)
        if note.family and note.family.sketch is not None:
            self._sketched.put(note.family.number, (note.family.generation, count))

    def _rehearsed(self, job: Job, sighting: Sighting) -> Plan:
        plan = super()._rehearsed(job, sighting)
        self._tell_sighting(job.lane, sighting)
        return plan

    def _tell_sighting(self, lane: int, sighting: Sighting) -> None:
        family, count = sighting.family, self._count(lane)
        generation, told_at = self._sketched.get(family.number) or (-1, 0)
        is_due = generation != family.generation or count - told_at >= _SKETCH_EVERY
        if is_due:
            self._sketched.put(family.number, (family.generation, count))
        self._tell(lane, Note(self._memory.take_events(), sighting.visit, family.state(with_sketch=is_due)))

    def _count(self, lane: int) -> int:
        return self._notes.put(lane, (self._notes.get(lane) or 0) + 1)
