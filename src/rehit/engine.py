"""One exchange with a provider, free of I/O. The proxy, the SDK wrapper and replay each drive these same steps."""

import hmac
import logging
import threading
from collections.abc import Callable, Generator
from typing import Any

from rehit.errors import UnreadableError
from rehit.plan.job import Job, Outcome, Plan
from rehit.plan.layout import UNTOUCHED, Layout
from rehit.plan.planner import Planned, Planner
from rehit.plan.reasons import Restraint
from rehit.plan.refusals import is_binding_error, may_be_ours, names_our_change
from rehit.plan.signed import Earlier, LayoutKeys, may_be_signed
from rehit.policy import Policy
from rehit.prompt import Record, Usage
from rehit.providers.prices import cost_of
from rehit.providers.rulebook import Rulebook
from rehit.providers.rules import CacheRules
from rehit.scopes import is_subscription, scope_of
from rehit.steps import Load, Reply, Request, Save, Send, Step, Store
from rehit.wire import FORMATS, model_in, reading
from rehit.wire.edits import Draft, Edit
from rehit.wire.failures import error_body

Steps = Generator[Step, Any, Reply | None]

_log = logging.getLogger("rehit")
_PRICE_PROBE = Usage(1000)
_LARGEST_BODY = 48 * 2**20
_MOST_VALUES = 1_000_000


class Engine:
    def __init__(self, policy: Policy, rulebook: Rulebook, secret: bytes, durable: bool = True) -> None:
        """`durable` says whether the driver's store outlives the process."""
        self.policy, self.rulebook, self.secret = policy, rulebook, secret
        self.planner = Planner(policy, self.label, durable=durable)
        self.lock = threading.Lock()

    def exchange(self, request: Request, clock: Callable[[], float]) -> "Exchange":
        return Exchange(self, request, clock)

    def label(self, text: str) -> str:
        """Return a short name for a text, which only the holder of the secret can link to it."""
        return hmac.digest(self.secret, text.encode(errors="replace"), "sha256")[:12].hex()


class Exchange:
    def __init__(self, engine: Engine, request: Request, clock: Callable[[], float]) -> None:
        self._engine, self._request, self._clock = engine, request, clock
        self._started = self._answered = clock()
        self._scope = engine.label(scope_of(request))
        self._rules = CacheRules()
        self._job: Job | None = None
        self._planned: Planned | None = None
        self._plan: Plan | None = None
        self._keys: LayoutKeys | None = None
        self._earlier = Earlier()
        self._restraint = Restraint.NONE

    @property
    def changes(self) -> tuple[str, ...]:
        return tuple(change.value for change in self._plan.changes) if self._plan else ()

    @property
    def restraint(self) -> str:
        return (self._plan.restraint if self._plan else self._restraint).value

    @property
    def edits(self) -> list[Edit]:
        """What `restore` needs to turn the body that was sent back into the caller's."""
        return self._plan.edits if self._plan else []

    def run(self, store: Store, send: Callable[[bytes | None], Reply]) -> Reply | None:
        """Drive the steps with blocking calls."""
        steps = self.steps()
        answer: Any = None
        try:
            while True:
                step = steps.send(answer)
                answer = send(step.body) if isinstance(step, Send) else step.run(store)
        except StopIteration as stop:
            own_error: Reply | None = stop.value
            return own_error

    def steps(self) -> Steps:
        """Return None if the last response is to be relayed, or else an error of our own to answer with."""
        try:
            yield from self._prepare()
        except UnreadableError:
            self._restraint = Restraint.UNREADABLE
        except Exception as error:
            # The message may quote the prompt, so only the kind of error is logged.
            _log.error("planning failed with %s; the request goes out without it", type(error).__name__)
            if not self._keep_layout_only():
                return self._retryable("rehit could not repeat this conversation's layout")
        reply = yield from self._send()
        if reply.status < 400 or self._job is None or self._plan is None:
            return None
        return (yield from self._recover(self._job, self._plan, reply))

    def settle(self, status: int, usage: Usage | None, signed: bool) -> Record:
        """Take in how the exchange ended. `signed` says whether the reply held signed reasoning."""
        job, planned, rules, now = self._job, self._planned, self._rules, self._started
        direct = usage
        if job and planned:
            probe = cost_of(_PRICE_PROBE, rules, now)
            price = probe.input / _PRICE_PROBE.input_tokens if probe else None
            outcome = Outcome(200 <= status < 300, self._answered, usage, signed, price)
            planned.plan = self._plan or Plan.original(job, self._restraint)
            with self._engine.lock:
                direct = self._engine.planner.settle(job, planned, outcome)
        cost = cost_of(usage, rules, now) if usage else None
        direct_cost = cost_of(direct, rules, now) if usage and direct else None
        return Record(
            time=now,
            duration=self._clock() - now,
            upstream=self._request.upstream.name,
            profile=self._request.upstream.profile,
            wire=self._request.wire,
            model=rules.model,
            scope=self._scope,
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

    def _prepare(self) -> Generator[Step, Any, None]:
        job = self._job = self._read()
        planner = self._engine.planner
        if restraint := self._only_observed(job):
            with self._engine.lock:
                self._planned = planner.observe(job, restraint)
            self._plan = self._planned.plan
            return
        if may_be_signed(job.prompt, job.rules):
            keys = self._keys = LayoutKeys(self._engine.secret, self._scope, job.prompt)
            self._earlier = keys.find((yield Load(keys.near())))
            if job.prompt.signed and self._earlier == Earlier():
                self._earlier = keys.find((yield Load(keys.far())))
        with self._engine.lock:
            self._planned = planner.plan(job, self._earlier)
        self._plan = self._planned.plan
        yield from self._store_layout(job)

    def _read(self) -> Job:
        request = self._request
        if _is_too_large(request.body):
            raise UnreadableError("the body is too large to plan")
        draft = Draft(request.body)
        model = model_in(request.wire, request.path, draft)
        self._rules = self._engine.rulebook.rules_for(request.upstream, request.wire, model)
        with reading():
            prompt = FORMATS[request.wire].read(draft, request.headers, self._rules)
        return Job(request.body, request.headers, prompt, self._rules, self._scope, self._started, draft)

    def _only_observed(self, job: Job) -> Restraint:
        if self._engine.policy.mode == "observe":
            return Restraint.MODE
        if is_subscription(self._request):
            return Restraint.SUBSCRIPTION
        return Restraint.PROVIDER_HISTORY if job.prompt.provider_history else Restraint.NONE

    def _store_layout(self, job: Job, *, replace: bool = False) -> Generator[Step, Any, None]:
        """A layout is stored before its request leaves. If it cannot be, or another got there first, we give way."""
        if self._keys is None or self._plan is None or self._earlier.store_failed:
            return
        layout, keys = self._plan.layout, self._keys.own()
        is_new = layout not in (UNTOUCHED, self._earlier.layout)
        rows = dict.fromkeys(keys[:1] if replace and job.prompt.signed else keys, layout.encode())
        stored = yield Save(rows, replace, sync=is_new and job.rules.binds_reasoning)
        if stored is None and is_new:
            self._replan(job, UNTOUCHED, Restraint.STORE)
        elif stored and stored[keys[0]] != rows[keys[0]] and self._engine.policy.mode == "optimize":
            self._earlier = self._keys.find({keys[0]: stored[keys[0]]})
            self._replan(job, self._earlier.layout or UNTOUCHED, Restraint.NONE)

    def _replan(self, job: Job, layout: Layout, restraint: Restraint) -> None:
        with self._engine.lock:
            self._plan = self._engine.planner.with_layout(job, layout, restraint)
        if self._planned:
            self._planned.sighting.visit.layout = layout

    def _keep_layout_only(self) -> bool:
        """After a fault of ours, fall back as far as is safe. Return False if a signed conversation would break."""
        job, layout = self._job, self._earlier.layout or UNTOUCHED
        self._plan, self._restraint = None, Restraint.FAILED
        if job is None or layout == UNTOUCHED or not job.prompt.signed:
            return True
        try:
            self._replan(job, layout, Restraint.FAILED)
        except Exception:
            return not job.rules.binds_reasoning
        return True

    def _send(self) -> Generator[Step, Any, Reply]:
        reply: Reply = yield Send(self._plan.body if self._plan else None)
        self._answered = self._clock()
        return reply

    def _recover(self, job: Job, refused: Plan, reply: Reply) -> Steps:
        """The upstream answered with an error. If a change of ours may be the cause, try once without it."""
        if is_binding_error(reply) and self._earlier.store_failed:
            return self._retryable("rehit cannot read its layout store, which this conversation may depend on", reply)
        if refused.body is None or not may_be_ours(job, reply):
            return None
        is_bound = job.prompt.signed and job.rules.binds_reasoning and refused.layout != UNTOUCHED
        if is_bound and not is_binding_error(reply):
            return (yield from self._recover_within_layout(job, refused, reply))

        self._replan(job, UNTOUCHED, Restraint.REFUSED)
        # A layout that was there before this request may be another conversation's too.
        is_ours_alone = not self._earlier.is_same_request and not is_bound
        if is_ours_alone and refused.layout != UNTOUCHED:
            yield from self._store_layout(job, replace=True)
        if (yield from self._send()).status >= 400:
            return None
        if is_bound:  # It only opened like a conversation of ours.
            yield from self._store_layout(job, replace=True)
        else:
            self._remember_refusal(job, refused, reply)
        return None

    def _recover_within_layout(self, job: Job, refused: Plan, reply: Reply) -> Steps:
        """The original would break this conversation, so only our markers can go."""
        self._replan(job, refused.layout, Restraint.REFUSED)
        last = reply
        if self._plan and self._plan.body != refused.body:
            last = yield from self._send()
        if last.status < 400:
            self._remember_refusal(job, refused, reply, markers_only=True)
        elif may_be_ours(job, last) and names_our_change(last):
            return self._retryable(
                "the upstream refused the layout that this conversation's reasoning is bound to", last
            )
        return None

    def _remember_refusal(self, job: Job, refused: Plan, reply: Reply, *, markers_only: bool = False) -> None:
        with self._engine.lock:
            self._engine.planner.refusals.add(job, refused, reply, markers_only=markers_only)

    def _retryable(self, why: str, reply: Reply | None = None) -> Reply:
        message = f"{why}. Sending the original request would invalidate its signed reasoning; try again."
        if reply:
            message += f" The upstream answered {reply.status}: {reply.body[:1000].decode(errors='replace')}"
        return Reply(503, error_body(self._request.wire, 503, message))


def _is_too_large(body: bytes) -> bool:
    """No provider takes such a body, and planning it would hold up every other request."""
    return len(body) > _LARGEST_BODY or (len(body) > 2 * _MOST_VALUES and body.count(b",") > _MOST_VALUES)
