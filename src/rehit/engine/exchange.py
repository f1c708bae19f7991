"""The course of one exchange: read, plan, store the layout, send, recover and settle."""

import logging
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any

from msgspec import structs

from rehit.diagnose.sent import Miss
from rehit.engine.coalescing import Flight
from rehit.engine.explicit import CacheUse
from rehit.engine.heads import head_of
from rehit.engine.layouts import Doing, Layouts
from rehit.engine.misses import misses_of, with_misses
from rehit.engine.recovery import STORE_UNREADABLE, recover, retryable
from rehit.engine.sending import Sending
from rehit.engine.spending import Spend
from rehit.engine.stateful import send_to_stateful
from rehit.engine.trial import enrol, shadowed, with_size
from rehit.engine.upkeep import Kept
from rehit.errors import UnreadableError
from rehit.labels import label_in
from rehit.plan.job import Job, Lane, Outcome, Plan
from rehit.plan.late_system import carry_system_turns, would_be_refused
from rehit.plan.layout import UNTOUCHED, Layout
from rehit.plan.reasons import Change, Restraint
from rehit.plan.signed import drops_unbound
from rehit.plan.text.spans import joined
from rehit.prompt import Record, Trial, Usage
from rehit.providers.prices import cost_of
from rehit.providers.rules import CacheRules
from rehit.scopes import is_subscription, scope_of, set_of
from rehit.steps import Ask, Load, Reply, Request, Save, Send, Store, Wait, drive, drive_async, unanswered
from rehit.wire import FORMATS, model_in, reading
from rehit.wire.edits import Draft, Edit

if TYPE_CHECKING:
    from rehit.engine.core import Engine

Steps = Doing[Reply | None]

_log = logging.getLogger("rehit")
_LAYOUT_FAILED = "rehit could not repeat this conversation's layout"
_PRICE_PROBE = Usage(1000)
_LARGEST_BODY = 48 * 2**20
_MOST_VALUES = 1_000_000


class Exchange:
    def __init__(self, engine: "Engine", request: Request, clock: Callable[[], float]) -> None:
        self._engine, self._request, self._clock = engine, request, clock
        self._started = clock()
        self._scope = engine.label(scope_of(request))
        self._rules = CacheRules()
        self._sending: Sending | None = None
        self._restraint = Restraint.NONE
        self._cache: CacheUse | None = None
        self._flight: Flight | None = None
        self._waited = 0.0
        self._trial = Trial()
        self._met: list[Kept] | None = None
        """The upkeep that this request took over; None if it is to have none itself."""
        self.spends: list[Spend] = []
        """What rehit spent of its own accord. A driver records `spend.record(...)` for each, after `settle`."""

    @property
    def changes(self) -> tuple[str, ...]:
        carried = (Change.CARRIED_SYSTEM,) if self._sending and self._sending.job.repairs else ()
        cached = (Change.EXPLICIT_CACHE,) if self._cache and self._cache.is_read else ()
        return tuple(change.value for change in (*carried, *(self._plan.changes if self._plan else ()), *cached))

    @property
    def restraint(self) -> str:
        return (self._plan.restraint if self._plan else self._restraint).value

    @property
    def edits(self) -> list[Edit]:
        """What `restore` needs to turn the body that was sent back into the caller's."""
        return [*(self._sending.job.repairs if self._sending else ()), *(self._plan.edits if self._plan else ())]

    @property
    def moved(self) -> list[str]:
        """The spans of the caller's system prompt that were moved."""
        if not (self._sending and self._plan):
            return []
        text = joined([each.text for each in self._sending.job.prompt.system])
        return [text[move.start : move.end] for move in self._plan.layout.moves]

    @property
    def rules(self) -> CacheRules:
        return self._rules

    @property
    def arranged(self) -> bytes | None:
        """The body as it was planned, with its system prompt and tools in it. None for the caller's own."""
        return self._plan.body if self._plan else None

    @property
    def planned(self) -> tuple[Job, Plan] | None:
        return (self._sending.job, self._plan) if self._sending and self._plan else None

    def run(
        self, store: Store, send: Callable[[bytes | None], Reply], ask: Callable[[Ask], Reply] = unanswered
    ) -> Reply | None:
        """Drive the steps with blocking calls."""
        return drive(self.steps(), store, send, ask)

    async def run_async(
        self,
        use_store: Callable[[Load | Save], Awaitable[Any]],
        send: Callable[[bytes | None], Awaitable[Reply]],
        ask: Callable[[Ask], Awaitable[Reply]],
    ) -> Reply | None:
        """Drive the steps on an event loop."""
        return await drive_async(self.steps(), use_store, send, ask)

    def steps(self) -> Steps:
        """Return None if the last response is to be relayed, or else an error of our own to answer with."""
        try:
            return (yield from self._steps())
        finally:
            self._release_waiters()

    def lane(self) -> Lane:
        return Lane.of(self._read().job)

    def rehearse(self) -> tuple[Job, Plan]:
        """Teach the planner a request that is not to be sent, and return how one like it would be arranged."""
        job = self._read().job
        if restraint := self._only_observed(job):
            return job, Plan.original(job, restraint)
        with self._engine.lock:
            return job, self._engine.planner.rehearse(job)

    def _steps(self) -> Steps:
        try:
            sending = self._sending = self._read()
        except Exception as error:
            self._restraint = Restraint.UNREADABLE if isinstance(error, UnreadableError) else _failed(error)
            yield Send(None)
            return None
        if why := (yield from self._prepare(sending)):
            sending.plan = None
            return retryable(self._request.wire, why)
        if self.restraint == Restraint.STATEFUL and self._engine.policy.mode == "optimize":
            yield from send_to_stateful(sending, self._engine.kept_prompts)
            return None
        yield from self._wait_for_writer()
        self._cache = self._explicit_cache(sending)
        reply = yield from sending.send(self._cache)
        if sending.is_accepted or sending.plan is None:
            return None
        try:
            return (yield from recover(sending, sending.plan, reply))
        except Exception as error:
            _failed(error)
            return None if sending.is_accepted else retryable(self._request.wire, _LAYOUT_FAILED, reply)

    def settle(self, status: int, usage: Usage | None, signed: bool) -> Record:
        """Take in how the exchange ended. `signed` says whether the reply held signed reasoning."""
        rules, now = self._rules, self._started
        planned = self._sending.planned if self._sending else None
        if self._flight:
            self._engine.flights.land(self._flight, self._clock())
        misses = self._diagnose(usage) if usage and 200 <= status < 300 else []
        direct = self._learn(status, usage, signed)
        if self._cache and self._sending and usage and direct and status < 300:
            direct = self._cache.settle(usage, direct, self._sending.answered_at)
        cost = cost_of(usage, rules, now) if usage else None
        direct_cost = cost_of(direct, rules, now) if usage and direct else None
        record = Record(
            time=now,
            duration=self._clock() - now,
            upstream=self._request.upstream.name,
            profile=self._request.upstream.profile,
            wire=self._request.wire,
            model=rules.model,
            scope=self._scope,
            scope_name=set_of(self._request),
            label=label_in(self._request.headers),
            head=head_of(self._plan.prefixes, usage, rules, self._engine.secret, now) if self._plan and usage else None,
            family=planned.sighting.family.label if planned else "",
            conversation=planned.sighting.visit.conversation if planned else "",
            status=status,
            usage=usage,
            cost=cost.input + cost.output if cost else None,
            input_cost=cost.input if cost else None,
            direct_input_cost=direct_cost.input if direct_cost else None,
            changes=self.changes,
            restraint=self.restraint,
        )
        return self._with_upkeep(self._with_trial(with_misses(record, misses), signed))

    @property
    def _plan(self) -> Plan | None:
        return self._sending.plan if self._sending else None

    def _read(self) -> Sending:
        engine, request = self._engine, self._request
        if _is_too_large(request.body):
            raise UnreadableError("the body is too large to plan")
        draft = Draft(request.body)
        model = model_in(request.wire, request.path, draft)
        self._rules = self._engine.rulebook.rules_for(request.upstream, request.wire, model)
        with reading():
            prompt = FORMATS[request.wire].read(draft, request.headers, self._rules)
        job = Job(request.body, request.headers, prompt, self._rules, self._scope, self._started, draft)
        # A signed conversation that was repaired must go on being repaired, also while draining.
        if would_be_refused(job) and (engine.policy.mode == "optimize" or prompt.signed):
            job = job if self._only_observed(job) else carry_system_turns(job)
        return Sending(job, Layouts(engine.secret, job, engine.copied_rows), engine.planner, engine.lock, self._clock)

    def _only_observed(self, job: Job) -> Restraint:
        if self._engine.policy.mode == "observe":
            return Restraint.MODE
        if is_subscription(self._request):
            return Restraint.SUBSCRIPTION
        if self._request.upstream.stateful:
            return Restraint.STATEFUL
        return Restraint.PROVIDER_HISTORY if job.prompt.provider_history else Restraint.NONE

    def _prepare(self, sending: Sending) -> Doing[str]:
        """Settle on a plan. Return why nothing can safely be sent, if that is so."""
        restraint = self._only_observed(sending.job)
        try:
            if replicas := self._engine.replicas:
                yield from replicas.attend(sending.job, sending.layouts)
            if restraint:
                sending.observe(restraint)
                return ""
            yield from sending.layouts.find()
            if self._could_break_unnoticed(sending):
                self._restraint = Restraint.STORE
                return STORE_UNREADABLE
            if (policy := self._engine.policy).holdout and policy.mode != "drain":
                self._trial = yield from enrol(self._request, sending, self._engine.secret, policy.holdout)
                if sending.plan:
                    return ""
            layout = sending.arrange()
            self._announce(sending)
            yield from self._claim(sending, layout)
        except Exception as error:
            self._restraint, sending.plan = _failed(error), None
            return "" if restraint else (yield from self._fall_back(sending))
        return ""

    def _announce(self, sending: Sending) -> None:
        """This comes ahead of any step, so that the next request to be planned knows of this one."""
        engine = self._engine
        if sending.planned and engine.policy.mode != "drain":
            self._met = engine.pings.arrive(sending.job, sending.planned)
            if engine.policy.coalesce:
                self._flight = engine.flights.board(sending.job, sending.planned.plan)

    def _wait_for_writer(self) -> Doing[None]:
        ahead = self._flight.ahead if self._flight else None
        # On a virtual clock, a response may be known to start at a time that is still to come.
        if ahead and not (ahead.done() and ahead.result() <= self._clock()):
            yield Wait(ahead, self._engine.policy.coalesce_seconds)
            self._waited = self._clock() - self._started

    def _release_waiters(self) -> None:
        if self._flight and self._sending and self._sending.is_accepted:
            self._engine.flights.start(self._flight, self._sending.answered_at)
        elif self._flight:
            self._engine.flights.land(self._flight, self._clock())

    def _with_trial(self, record: Record, signed: bool) -> Record:
        sending, shadow = self._sending, self._engine.shadow
        try:
            if sending and shadow:
                return structs.replace(record, trial=shadowed(shadow, self._request, sending, record, signed))
            if sending and self._trial.arm:
                return structs.replace(record, trial=with_size(self._trial, sending))
        except Exception as error:
            _failed(error)
        return record

    def _with_upkeep(self, record: Record) -> Record:
        sending = self._sending
        if self._met is None or not (sending and sending.planned and sending.plan) or not 200 <= record.status < 300:
            return record
        if Change.EXPLICIT_CACHE in record.changes:
            return record
        sent = structs.replace(self._request, body=sending.plan.body or sending.job.body)
        try:
            return self._engine.pings.settle(sending.job, sending.planned, sent, record, self._met)
        except Exception as error:
            _failed(error)
            return record

    def _explicit_cache(self, sending: Sending) -> CacheUse | None:
        policy = self._engine.policy
        if not policy.gemini_cache or policy.mode != "optimize" or sending.plan is None or self._trial.arm == "holdout":
            return None
        try:
            return self._engine.explicit_caches.use_for(self._request, sending.job, sending.plan, self.spends)
        except Exception as error:
            _failed(error)
            return None

    def _claim(self, sending: Sending, layout: Layout) -> Doing[None]:
        if layout.share:
            return (yield from sending.layouts.record(layout))
        granted = yield from sending.layouts.claim(layout, may_adopt=self._engine.policy.mode == "optimize")
        if granted != layout:
            sending.keep_only(granted or UNTOUCHED, Restraint.STORE if granted is None else Restraint.NONE)

    def _fall_back(self, sending: Sending) -> Doing[str]:
        """After a fault of ours, send the original, or else the least that keeps a signed conversation whole."""
        job = sending.job
        layout = (job.prompt.signed and sending.layouts.earlier.layout) or UNTOUCHED
        try:
            if self._could_break_unnoticed(sending):
                return _LAYOUT_FAILED
            sending.keep_only(layout, Restraint.FAILED)
            yield from self._claim(sending, layout)
        except Exception:
            sending.plan = None
            return _LAYOUT_FAILED if layout != UNTOUCHED and job.rules.binds_reasoning else ""
        return ""

    def _could_break_unnoticed(self, sending: Sending) -> bool:
        """With `drop_block` a wrong layout is not refused, so it cannot be tried."""
        job, policy = sending.job, self._engine.policy
        may_have_moved = policy.rewrite_signed or policy.mode == "drain"
        return sending.layouts.earlier.store_failed and may_have_moved and job.prompt.signed and drops_unbound(job)

    def _diagnose(self, usage: Usage) -> list[Miss]:
        """This comes ahead of `_learn`, which changes the cache that the request met."""
        sending, diagnoser = self._sending, self._engine.diagnoser
        if not (sending and sending.planned and diagnoser) or self._request.upstream.stateful:
            return []
        if self._cache and self._cache.is_read:
            return []
        try:
            with self._engine.lock:
                return misses_of(diagnoser, sending, usage, self._waited)
        except Exception as error:
            _log.error("diagnosis failed with %s", type(error).__name__)
            return []

    def _learn(self, status: int, usage: Usage | None, signed: bool) -> Usage | None:
        """Tell the planner, and return what the caller's own request would have been billed."""
        sending = self._sending
        if sending is None or sending.planned is None:
            return usage
        probe = cost_of(_PRICE_PROBE, self._rules, self._started)
        price = probe.input / _PRICE_PROBE.input_tokens if probe else None
        outcome = Outcome(200 <= status < 300, sending.answered_at, usage, signed, price, self._waited)
        try:
            sending.planned.plan = sending.plan or Plan.original(sending.job, self._restraint)
            with self._engine.lock:
                return self._engine.planner.settle(sending.job, sending.planned, outcome)
        except Exception as error:
            _failed(error)
            return usage


def _failed(error: Exception) -> Restraint:
    # The message may quote the prompt, so only the kind of error is logged.
    _log.error("planning failed with %s; this request loses its savings", type(error).__name__)
    return Restraint.FAILED


def _is_too_large(body: bytes) -> bool:
    """No provider takes such a body, and planning it would hold up every other request."""
    return len(body) > _LARGEST_BODY or (len(body) > 2 * _MOST_VALUES and body.count(b",") > _MOST_VALUES)
