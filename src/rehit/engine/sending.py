"""A request that has been read, and the plan that it is to go out with."""

import threading
from collections.abc import Callable

from rehit.engine.explicit import CacheUse
from rehit.engine.layouts import Doing, Layouts
from rehit.plan.job import Job, Plan
from rehit.plan.layout import UNTOUCHED, Layout
from rehit.plan.planner import Planned, Planner
from rehit.plan.reasons import Restraint
from rehit.steps import Reply, Send


class Sending:
    def __init__(
        self, job: Job, layouts: Layouts, planner: Planner, lock: threading.Lock, clock: Callable[[], float]
    ) -> None:
        self.job, self.layouts = job, layouts
        self._planner, self._lock, self._clock = planner, lock, clock
        self.planned: Planned | None = None
        self.plan: Plan | None = None
        self.answered_at = job.now
        self.is_accepted = False

    def observe(self, restraint: Restraint) -> None:
        with self._lock:
            self.planned = self._planner.observe(self.job, restraint)
        self.plan = self.planned.plan

    def arrange(self) -> Layout:
        with self._lock:
            self.planned = self._planner.plan(self.job, self.layouts.earlier)
        self.plan = self.planned.plan
        return self.plan.layout

    def keep_only(self, layout: Layout, restraint: Restraint) -> Plan:
        """Change the plan to the caller's request with this layout, and nothing else of ours."""
        if layout == UNTOUCHED:
            self.plan = Plan.original(self.job, restraint)
        else:
            with self._lock:
                self.plan = self._planner.with_layout(self.job, layout, restraint)
        if self.planned:
            self.planned.sighting.visit.layout = layout
        return self.plan

    def send(self, cache: CacheUse | None = None) -> Doing[Reply]:
        repaired = self.job.body if self.job.repairs else None
        body = (self.plan.body if self.plan else None) or repaired
        reply: Reply = (yield from cache.send(body)) if cache else (yield Send(body))
        self.answered_at, self.is_accepted = self._clock(), reply.status < 400
        return reply

    def remember_refusal(self, refused: Plan, reply: Reply, *, markers_only: bool = False) -> None:
        with self._lock:
            self._planner.refusals.add(self.job, refused, reply, markers_only=markers_only)
