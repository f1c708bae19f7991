"""Drives the real engine on a log's clock, with one simulated cache for the original traffic and one for rehit's."""

import heapq
import math
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count, cycle
from typing import cast

from msgspec import structs

from rehit.engine import Engine, Exchange, Steps
from rehit.engine.layouts import Doing
from rehit.engine.pings import Pings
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
from rehit.steps import Reply, Store, Wait, drive, no_send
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
    replicas: tuple[Sequence[Engine], Store] | None = None,
) -> Result:
    """Simulate `entries`, which are in time order, as they are and through rehit.

    With no `upstreams`, each request goes to the provider whose format it has. `emit` gets all that would go upstream.
    `replicas` are engines that take the requests in turn, with their store, in place of a new one with `policy`.
    """
    rulebook = rulebook or Rulebook()
    if model:
        entries = (as_model(entry, model) for entry in entries)
    calls = ((entry, call_of(entry, upstreams, rulebook, merge_scopes)) for entry in entries)
    engines, store = replicas or ([Engine(policy, rulebook, _SECRET)], MemoryStore())
    run = _Run(engines, store, emit, priced_today=bool(model), implicit_hits=implicit_hits)
    for timed in with_reply_times(calls, delay):
        run.play(timed)
    run.advance(sys.float_info.max)  # Pings that follow the last request are paid for too.
    return structs.replace(Result.of(run.rows, run.own_cost), pings=run.pings)


class _Run:
    def __init__(
        self, engines: Sequence[Engine], store: Store, emit: Emit | None, priced_today: bool, implicit_hits: float
    ) -> None:
        self._engines, self._store, self._emit, self._priced_today = engines, store, emit, priced_today
        self._in_turn = cycle(engines)
        self._original, self._optimized = UnreliableCache(implicit_hits), UnreliableCache(implicit_hits)
        self._events: list[tuple[float, int, Callable[[], None]]] = []
        self._order = count()
        self._asked = Asked(engines[0].rulebook, self._optimized, emit)
        self._sessions: dict[str, str] = {}
        self.rows: list[Row] = []
        self.own_cost, self.pings = 0.0, 0
        for engine in engines:
            engine.diagnoser, engine.pings.are_sent = None, engine.policy.keep_warm

    def play(self, timed: Timed) -> None:
        entry, call = timed.entry, timed.call
        self.advance(entry.time)
        row = Row(time=entry.time, session=entry.session)
        if call is None:
            if self._emit:
                self._emit(entry)
            self.rows.append(structs.replace(row, skipped="unreadable" if wire_of(entry) else "other-path"))
            return
        original = self._original.send(scope_of(call.request), call.prompt, call.rules, entry.time, timed.replied_at)
        self.rows.append(structs.replace(row, model=call.prompt.model, original=self._bill(original, call, entry.time)))
        provider = _Provider(entry, call, timed.replied_at, self._emit)
        exchange = next(self._in_turn).exchange(call.request, lambda: provider.now)
        self._go_on(_Playing(len(self.rows) - 1, provider, exchange, exchange.steps()))

    def advance(self, time: float) -> None:
        """Let all happen that is due until then: replies, the ends of waits, and pings."""
        while True:
            pings = min([engine.pings for engine in self._engines], key=Pings.next_due)
            event_at, ping_at = self._events[0][0] if self._events else math.inf, pings.next_due()
            if min(event_at, ping_at) > time:
                return
            if event_at <= ping_at:
                heapq.heappop(self._events)[2]()
            else:
                self._ping(pings, ping_at)

    def _at(self, time: float, event: Callable[[], None]) -> None:
        heapq.heappush(self._events, (time, next(self._order), event))

    def _go_on(self, playing: "_Playing") -> None:
        provider, entry = playing.provider, playing.provider.entry
        ask = partial(self._asked.answer, caller=provider.call.request, session=entry.session, now=entry.time)
        ending = drive(_until_wait(playing.steps), self._store, provider.send, ask)
        if not isinstance(ending, Wait):
            self._account(playing, ending)
            return
        playing.is_waiting, deadline = True, entry.time + ending.seconds
        self._at(deadline, partial(self._resume, playing, deadline))
        ending.started.add_done_callback(lambda at: self._at(at.result(), partial(self._resume, playing, at.result())))

    def _resume(self, playing: "_Playing", now: float) -> None:
        if playing.is_waiting:
            playing.is_waiting = False
            playing.provider.put_off(now)
            self._go_on(playing)

    def _account(self, playing: "_Playing", own_error: Reply | None) -> None:
        provider, exchange = playing.provider, playing.exchange
        call, sent_at, replied_at = provider.call, provider.entry.time, provider.replied_at
        # A request that rehit failed is billed as the original, so that failing never shows as a saving.
        if Change.EXPLICIT_CACHE in exchange.changes:
            optimized = self._asked.read_from_object(call, provider.body, sent_at)
        else:
            optimized = self._optimized.send(scope_of(call.request), provider.accepted, call.rules, sent_at, replied_at)
        status, usage = (own_error.status, None) if own_error else (200, optimized)
        self._at(replied_at, partial(self._settle, exchange, status, usage, provider.entry.session))
        self.rows[playing.row] = structs.replace(
            self.rows[playing.row],
            optimized=self._bill(optimized, call, sent_at),
            changes=exchange.changes,
            restraint=exchange.restraint,
            refused=provider.refusal or ("rehit answered with an error of its own" if own_error else ""),
        )

    def _settle(self, exchange: Exchange, status: int, usage: Usage | None, session: str) -> None:
        # A log does not show what a reply held, so it is no evidence that a client drops signed reasoning.
        record = exchange.settle(status, usage, signed=False)
        self._sessions[record.conversation] = session
        self.own_cost += sum(spend.cost or 0.0 for spend in exchange.spends)

    def _ping(self, pings: Pings, now: float) -> None:
        if ping := pings.due(now):
            ask = partial(self._asked.answer, caller=ping.request, session=self._sessions[ping.conversation], now=now)
            if record := drive(ping.steps, self._store, no_send, ask):
                self.own_cost += record.cost or 0.0
                self.pings += 1

    def _bill(self, usage: Usage, call: Call, time: float) -> Bill:
        # A nominal time, such as 0, is priced at today's rates.
        cost = cost_of(usage, call.rules, 0 if self._priced_today else time)
        return Bill.of(usage, cost.input if cost else None)


@dataclass(slots=True)
class _Playing:
    row: int
    provider: "_Provider"
    exchange: Exchange
    steps: Steps
    is_waiting: bool = False


def _until_wait(steps: Steps) -> Doing[Reply | Wait | None]:
    """Pass the steps on, but stop at a wait, since only the virtual clock can end it."""
    answer = None
    try:
        while not isinstance(step := steps.send(answer), Wait):
            answer = yield step
    except StopIteration as stop:
        return cast(Reply | None, stop.value)
    return step


class _Provider:
    """Answers the engine for one request. The original is taken to have worked, since it is in the log."""

    def __init__(self, entry: Entry, call: Call, replied_at: float, emit: Emit | None) -> None:
        self.entry, self.call, self.replied_at, self._emit = entry, call, replied_at, emit
        self.now = entry.time
        """The exchange's clock, which moves on when the reply starts."""
        self.accepted: Prompt = call.prompt
        self.body = call.request.body
        """As it was last sent."""
        self.refusal = ""

    def put_off(self, now: float) -> None:
        self.replied_at += now - self.entry.time
        self.entry, self.now = structs.replace(self.entry, time=now), now

    def send(self, body: bytes | None) -> Reply:
        request, self.now = self.call.request, self.replied_at
        self.body = body or request.body
        if self._emit:
            self._emit(structs.replace(self.entry, body=self.body))
        if body is None:
            return Reply(200)
        try:
            fault = self._new_fault(body)
            if not fault:
                self.accepted = read_prompt(request.wire, request.path, request.headers, body, self.call.rules)
                return Reply(200)
        except (UnreadableError, ValueError, RecursionError):
            fault = "the rewritten body cannot be read"
        self.refusal = fault
        return Reply(400, error_body(request.wire, 400, fault))

    def _new_fault(self, body: bytes) -> str:
        """Rebuilt logs break some rules, such as by leaving out signatures. Only what the rewrite adds counts."""
        request, rules = self.call.request, self.call.rules
        faults = list(faults_of(request.wire, decoded(body), rules))
        known = {fault.cause for fault in faults_of(request.wire, decoded(request.body), rules)} if faults else ()
        return next((str(fault) for fault in faults if fault.cause not in known), "")
