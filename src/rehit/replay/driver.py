"""Drives the real engine on a log's clock, with one simulated cache for the original traffic and one for rehit's."""

import heapq
from collections.abc import Callable, Iterable, Sequence
from itertools import count

from msgspec import structs

from rehit.engine import Engine, Exchange
from rehit.engine.spending import Spend
from rehit.errors import UnreadableError
from rehit.plan.reasons import Change
from rehit.policy import Policy, Upstream
from rehit.prompt import Prompt, Usage
from rehit.providers.prices import cost_of
from rehit.providers.rulebook import Rulebook
from rehit.replay.asking import Asked
from rehit.replay.calls import Call, as_model, call_of, wire_of
from rehit.replay.entry import Entry, decoded
from rehit.replay.result import Bill, Result, Row
from rehit.replay.timing import REPLY_DELAY, Timed, with_reply_times
from rehit.scopes import scope_of
from rehit.simulator.checks import faults_of
from rehit.simulator.unreliable import UnreliableCache
from rehit.steps import Reply
from rehit.store.memory import MemoryStore
from rehit.wire import read_prompt
from rehit.wire.failures import error_body

# Nothing is stored, so the key guards nothing; a fixed one makes two runs alike.
_SECRET = bytes(32)

Emit = Callable[[Entry], object]


def replay(
    entries: Iterable[Entry],
    policy: Policy = Policy(),  # noqa: B008 (frozen)
    *,
    rulebook: Rulebook | None = None,
    upstreams: Sequence[Upstream] = (),
    model: str | None = None,
    emit: Emit | None = None,
    delay: float = REPLY_DELAY,
    implicit_hits: float = 1.0,
    merge_scopes: bool = False,
) -> Result:
    """Simulate `entries`, which are in time order, as they are and through rehit.

    With no `upstreams`, each request goes to the provider whose format it has. `emit` gets all that would go upstream.
    """
    rulebook = rulebook or Rulebook()
    if model:
        entries = (as_model(entry, model) for entry in entries)
    calls = ((entry, call_of(entry, upstreams, rulebook, merge_scopes)) for entry in entries)
    run = _Run(Engine(policy, rulebook, _SECRET), emit, priced_today=bool(model), implicit_hits=implicit_hits)
    rows = [run.play(timed) for timed in with_reply_times(calls, delay)]
    run.settle_until(float("inf"))
    return Result.of(rows, sum(spend.cost or 0.0 for spend in run.spends))


class _Run:
    def __init__(self, engine: Engine, emit: Emit | None, priced_today: bool, implicit_hits: float) -> None:
        self._engine, self._emit, self._priced_today = engine, emit, priced_today
        self._store = MemoryStore()
        self._original, self._optimized = UnreliableCache(implicit_hits), UnreliableCache(implicit_hits)
        self._in_flight: list[tuple[float, int, Exchange, int, Usage | None]] = []
        self._order = count()
        self._asked = Asked(engine.rulebook, self._optimized, emit)
        self.spends: list[Spend] = []

    def play(self, timed: Timed) -> Row:
        entry, call = timed.entry, timed.call
        self.settle_until(entry.time)
        if call is None:
            if self._emit:
                self._emit(entry)
            return Row(time=entry.time, session=entry.session, skipped="unreadable" if wire_of(entry) else "other-path")

        provider = _Provider(entry, call, timed.replied_at, self._emit)
        exchange = self._engine.exchange(call.request, lambda: provider.now)
        own_error = exchange.run(
            self._store, provider.send, lambda step: self._asked.answer(step, call.request, entry.session, entry.time)
        )
        scope = scope_of(call.request)
        original = self._original.send(scope, call.prompt, call.rules, entry.time, timed.replied_at)
        # A request that rehit failed is billed as the original, so that failing never shows as a saving.
        if Change.EXPLICIT_CACHE in exchange.changes:
            optimized = self._asked.read_from_object(call, provider.body, entry.time)
        else:
            optimized = self._optimized.send(scope, provider.accepted, call.rules, entry.time, timed.replied_at)
        status, usage = (own_error.status, None) if own_error else (200, optimized)
        heapq.heappush(self._in_flight, (timed.replied_at, next(self._order), exchange, status, usage))
        return Row(
            time=entry.time,
            session=entry.session,
            model=call.prompt.model,
            original=self._bill(original, call, entry.time),
            optimized=self._bill(optimized, call, entry.time),
            changes=exchange.changes,
            restraint=exchange.restraint,
            refused=provider.refusal or ("rehit answered with an error of its own" if own_error else ""),
        )

    def settle_until(self, time: float) -> None:
        while self._in_flight and self._in_flight[0][0] <= time:
            _, _, exchange, status, usage = heapq.heappop(self._in_flight)
            # A log does not show what a reply held, so it is no evidence that a client drops signed reasoning.
            exchange.settle(status, usage, signed=False)
            self.spends += exchange.spends

    def _bill(self, usage: Usage, call: Call, time: float) -> Bill:
        # A nominal time, such as 0, is priced at today's rates.
        cost = cost_of(usage, call.rules, 0 if self._priced_today else time)
        return Bill.of(usage, cost.input if cost else None)


class _Provider:
    """Answers the engine for one request. The original is taken to have worked, since it is in the log."""

    def __init__(self, entry: Entry, call: Call, replied_at: float, emit: Emit | None) -> None:
        self._entry, self._call, self._replied_at, self._emit = entry, call, replied_at, emit
        self.now = entry.time
        """The exchange's clock, which moves on when the reply starts."""
        self.accepted: Prompt = call.prompt
        self.body = call.request.body
        """As it was last sent."""
        self.refusal = ""

    def send(self, body: bytes | None) -> Reply:
        request, self.now = self._call.request, self._replied_at
        self.body = body or request.body
        if self._emit:
            self._emit(structs.replace(self._entry, body=self.body))
        if body is None:
            return Reply(200)
        try:
            fault = self._new_fault(body)
            if not fault:
                self.accepted = read_prompt(request.wire, request.path, request.headers, body, self._call.rules)
                return Reply(200)
        except (UnreadableError, ValueError, RecursionError):
            fault = "the rewritten body cannot be read"
        self.refusal = fault
        return Reply(400, error_body(request.wire, 400, fault))

    def _new_fault(self, body: bytes) -> str:
        """Rebuilt logs break some rules, such as by leaving out signatures. Only what the rewrite adds counts."""
        request, rules = self._call.request, self._call.rules
        faults = list(faults_of(request.wire, decoded(body), rules))
        known = {fault.cause for fault in faults_of(request.wire, decoded(request.body), rules)} if faults else ()
        return next((str(fault) for fault in faults if fault.cause not in known), "")
