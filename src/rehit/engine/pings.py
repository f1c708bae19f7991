"""Keeps entries alive through a pause. With pings off, it follows the same schedule to estimate what they would do."""

import math
import threading
from collections.abc import Callable
from hashlib import sha256
from typing import NamedTuple, Protocol

from msgspec import structs

from rehit.cache import ProviderCache
from rehit.engine.allowance import Allowance
from rehit.engine.layouts import Doing
from rehit.engine.leases import take_lease
from rehit.engine.priming import CannotPrimeError, Primer, only_warms, primer_for, whole_cost
from rehit.engine.spending import Spend
from rehit.engine.upkeep import MOST_KEPT, Kept, Schedule
from rehit.plan.job import Job, Lane
from rehit.plan.memory import Memory
from rehit.plan.planner import Planned
from rehit.plan.replicas.notes import Pinged
from rehit.prompt import Record, Usage
from rehit.steps import Reply, Request
from rehit.wire.watch import usage_in

_CLIENTS_TURN = 7200
"""Seconds for which a client that has pinged an entry is left to look after it."""


class Ping(NamedTuple):
    request: Request
    """Whose upstream and credentials it goes out with."""
    conversation: str
    steps: Doing[Record | None]
    """They return its row for the ledger, if it was sent."""


class Peers(Protocol):
    """The other replicas."""

    def is_ours(self, kept: Kept, now: float) -> Doing[bool]: ...

    def tell(self, lane: int, ping: Pinged | None = None) -> None: ...


class Pings:
    def __init__(
        self,
        budget: float,
        sent: ProviderCache,
        label: Callable[[str], str],
        lock: threading.Lock,
        memory: Memory,
        peers: Peers | None = None,
    ) -> None:
        self._peers = peers
        self.are_sent = False
        """Set by a driver that will run `due`. Until then, no request is held."""
        self._allowance, self._sent, self._label, self._lock = Allowance(budget), sent, label, lock
        self.schedule, self._pauses = Schedule(), memory.pauses
        self._left_to_client = memory.map("left to client", MOST_KEPT, float)
        self._unpinged = ProviderCache(60_000)
        self._imagined_cost = 0.0

    def next_due(self) -> float:
        """No ping is due before this time."""
        return self.schedule.next_due() if self.are_sent else math.inf

    def due(self, now: float) -> Ping | None:
        with self._lock:
            kept = self.schedule.pop_due(now)
        if kept is None or kept.request is None:
            return None
        return Ping(kept.request, kept.served.conversation, self._ping(kept, kept.request, now))

    def arrive(self, job: Job, planned: Planned) -> list[Kept]:
        """A request is about to leave. End and return the upkeep that it takes over."""
        with self._lock:
            self._pauses.no_pings_until = self._allowance.spent_until
            while not self.are_sent and (kept := self.schedule.pop_due(job.now)):
                self._imagine_ping(kept)
            return self.schedule.take_over(planned.plan.prefixes.keys, planned.sighting.visit.conversation)

    def settle(self, job: Job, planned: Planned, request: Request, served: Record, met: list[Kept]) -> Record:
        """Schedule the upkeep of a request that succeeded, and return its record with what pings did for it."""
        total = planned.plan.prefixes.total
        usage = served.usage or Usage(total, output_tokens=2)
        with self._lock:
            if usage.output_tokens <= 1 and only_warms(request.body):
                owners = [served.conversation, *(kept.owner for kept in met)]
                self._left_to_client.put_all(owners, job.now + _CLIENTS_TURN)
                if self._peers:
                    self._peers.tell(job.lane)
                return served
            held = request if self.are_sent else None
            for upkeep, is_head in ((planned.head_upkeep, True), (planned.upkeep, False)):
                # A fallback may have changed the prefix. What has no price cannot be held to the budget.
                if upkeep and upkeep.key in planned.plan.prefixes.keys and served.input_cost:
                    owner = upkeep.key if is_head else served.conversation
                    tokens = round(upkeep.tokens * usage.input_tokens / total)
                    if (self._left_to_client.get(owner) or -math.inf) <= job.now:
                        head = _renewed_head(job, planned)
                        self.schedule.add(Kept(upkeep, owner, held, Lane.of(job), served, tokens, job.now, head))
            return self._credited(job, planned, served, usage, met)

    def hear(self, ping: Pinged) -> None:
        """Another replica has pinged. The caller holds the lock."""
        self._allowance.charge_for(ping.cost, ping.time)
        self.schedule.renew_head(ping.head, ping.lifetime, ping.time)

    def _credited(self, job: Job, planned: Planned, served: Record, usage: Usage, met: list[Kept]) -> Record:
        alive = (kept.tokens for kept in met if kept.pings and job.now < kept.touched + kept.lifetime)
        rescued, plan = max(alive, default=0), planned.plan
        if not self.are_sent:
            cost, self._imagined_cost = self._imagined_cost, 0.0
            gain = _forgone(usage, rescued, job) - cost
            return structs.replace(served, pings_would_save=gain) if gain else served
        anyway = self._unpinged.serve(plan.prefixes, plan.marking, job.rules, job.now, job.now).cache_read_tokens
        anyway = round(anyway * usage.input_tokens / plan.prefixes.total)
        return structs.replace(served, pings_saved=_worth(min(rescued, usage.cache_read_tokens) - anyway, job))

    def _ping(self, kept: Kept, request: Request, now: float) -> Doing[Record | None]:
        renewed_at = None
        try:
            if self._peers and not (yield from self._peers.is_ours(kept, now)):
                return None
            if kept.due > now:  # Another replica's ping has renewed it, and has been counted.
                renewed_at, kept.pings = kept.touched, kept.pings - 1
                return None
            if (primer := self._primer(kept, request, now)) is None:
                return None
            slot = int(now // kept.upkeep.interval)
            name = f"ping {kept.served.scope} {sha256(primer.ask.body).hexdigest()} {slot}"
            lease = yield from take_lease(self._label(name), now)
            if lease and not lease[0]:  # Another replica has sent it.
                renewed_at = self._note(kept, primer, lease[1])
                return None
            quoted = primer.price(_as_read(kept, primer), kept.rules, now)
            if lease is None or quoted is None or not self._allowance.take(quoted, now):
                return None
            spend = _spend(kept, (yield primer.ask), quoted, now)
            self._allowance.correct((spend.cost or 0.0) - quoted)
            if spend.usage.input_tokens:
                self._note(kept, primer, now, spend.cost or 0.0)
            if spend.usage.cache_read_tokens > kept.tokens / 2 and spend.usage.cache_write_tokens < kept.tokens / 10:
                renewed_at = now
            return spend.record(kept.served)
        finally:
            with self._lock:
                self.schedule.carry_on(kept, renewed_at)

    def _primer(self, kept: Kept, request: Request, now: float) -> Primer | None:
        if now >= kept.touched + kept.lifetime:  # As after the machine has slept.
            return None
        try:
            primer = primer_for(request, kept.rules, kept.served.scope, kept.upkeep.position, kept.lifetime)
        except CannotPrimeError:
            return None
        # A replica that cannot pay must not take the lease from one that can.
        quoted = primer.price(_as_read(kept, primer), kept.rules, now)
        return primer if quoted is not None and self._allowance.covers(quoted, now) else None

    def _imagine_ping(self, kept: Kept) -> None:
        now = kept.due
        cost = whole_cost(Usage(kept.tokens, kept.tokens), kept.rules, now)
        if cost is None or not self._allowance.take(cost, now):
            return self.schedule.carry_on(kept, None)
        self._imagined_cost += cost
        self.schedule.renew_head(kept.head, kept.lifetime, now, kept)
        return self.schedule.carry_on(kept, now)

    def _note(self, kept: Kept, primer: Primer, now: float, cost: float = 0.0) -> float:
        with self._lock:
            self._sent.serve(primer.prefixes, primer.marking, kept.rules, now, now)
            self.schedule.renew_head(kept.head, kept.lifetime, now, kept)
            if self._peers:
                self._peers.tell(kept.lane.key, Pinged(kept.head, kept.lifetime, now, cost))
        return now


def _spend(kept: Kept, reply: Reply, quoted: float, now: float) -> Spend:
    """One that got no answer may have been billed all the same."""
    usage = usage_in(kept.served.wire, reply.body) if reply.status == 200 else None
    cost = whole_cost(usage, kept.rules, now) or (0.0 if reply.status >= 400 else quoted)
    return Spend("ping", now, cost, usage or Usage(), reply.status)


def _renewed_head(job: Job, planned: Planned) -> int:
    head = planned.head_upkeep
    return (
        head.key if head and (job.rules.matching == "prefix" or head.position in planned.plan.marking.explicit) else 0
    )


def _as_read(kept: Kept, primer: Primer) -> Usage:
    return Usage(kept.tokens + primer.prefixes.total - primer.prefixes.tokens[kept.upkeep.position], kept.tokens)


def _forgone(usage: Usage, alive: int, job: Job) -> float:
    """Return how much less this bill would have been, had its first `alive` tokens been read."""
    more = min(alive, usage.input_tokens) - usage.cache_read_tokens
    if more <= 0:
        return 0.0
    written, long = max(usage.cache_write_tokens - more, 0), max(usage.long_write_tokens - more, 0)
    warm = Usage(usage.input_tokens, usage.cache_read_tokens + more, written, long, usage.output_tokens)
    return (whole_cost(usage, job.rules, job.now) or 0.0) - (whole_cost(warm, job.rules, job.now) or 0.0)


def _worth(tokens: int, job: Job) -> float:
    """Return what it saves to read these tokens and not write them."""
    if tokens <= 0:
        return 0.0
    write = whole_cost(Usage(tokens, 0, 0 if job.rules.matching == "prefix" else tokens), job.rules, job.now)
    return (write or 0.0) - (whole_cost(Usage(tokens, tokens), job.rules, job.now) or 0.0)
