"""Keeps entries alive through a pause. With pings off, it follows the same schedule to estimate what they would do."""

import heapq
import math
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from hashlib import sha256
from itertools import count
from typing import NamedTuple, Protocol

from msgspec import structs

from rehit.cache import ProviderCache
from rehit.engine.layouts import Doing
from rehit.engine.leases import take_lease
from rehit.engine.priming import CannotPrimeError, Primer, only_warms, primer_for, whole_cost
from rehit.engine.spending import Spend
from rehit.plan.job import Job, Lane
from rehit.plan.lifetimes import Upkeep
from rehit.plan.memory import Memory
from rehit.plan.planner import Planned
from rehit.plan.replicas.notes import Pinged
from rehit.prompt import Record, Usage
from rehit.providers.rules import CacheRules
from rehit.steps import Reply, Request
from rehit.wire.watch import usage_in

_MOST_KEPT = 10_000
_MOST_BYTES = 256 * 2**20
_DAY = 86_400
_CLIENTS_TURN = 7200
"""Seconds for which a client that has pinged an entry is left to look after it."""


@dataclass(slots=True, eq=False)
class Kept:
    upkeep: Upkeep
    owner: str | int
    """A conversation, or the key of a shared head."""
    request: Request | None
    """As it was sent, key and all. None while pings are only estimated."""
    lane: Lane
    served: Record
    tokens: int
    """The length of the prefix, in the provider's count."""
    touched: float
    head: int
    """The key of the shared head that a ping of this prefix renews too; 0 for none."""
    pings: int = 0
    ticket: int = 0
    """Names its one valid item in the queue."""

    @property
    def rules(self) -> CacheRules:
        return self.lane.rules

    @property
    def due(self) -> float:
        return self.touched + self.upkeep.interval

    @property
    def lifetime(self) -> int:
        short = self.rules.short
        return (short if self.upkeep.interval < short.seconds else self.rules.long or short).seconds

    @property
    def size(self) -> int:
        return len(self.request.body) if self.request else 0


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
        memory: Memory | None = None,
        peers: Peers | None = None,
    ) -> None:
        self._peers = peers
        self.are_sent = False
        """Set by a driver that will run `due`. Until then, no request is held."""
        self._allowance, self._sent, self._label, self._lock = _Allowance(budget), sent, label, lock
        self._by_key: dict[int, Kept] = {}
        self._by_owner: dict[str | int, Kept] = {}
        self._queue: list[tuple[float, int, int, int]] = []
        self._order = count()
        self._bytes = 0
        self._left_to_client = (memory or Memory()).map("left to client", _MOST_KEPT, float)
        self._unpinged = ProviderCache(60_000)
        self._imagined_cost = 0.0

    def next_due(self) -> float:
        """No ping is due before this time."""
        return self._queue[0][0] if self._queue and self.are_sent else math.inf

    def due(self, now: float) -> Ping | None:
        with self._lock:
            kept = self._pop_due(now)
        if kept is None or kept.request is None:
            return None
        return Ping(kept.request, kept.served.conversation, self._ping(kept, kept.request, now))

    def arrive(self, job: Job, planned: Planned) -> list[Kept]:
        """A request is about to leave. End and return the upkeep that it takes over."""
        with self._lock:
            while not self.are_sent and (kept := self._pop_due(job.now)):
                self._imagine_ping(kept)
            met = [self._by_key[key] for key in filter(self._by_key.__contains__, planned.plan.prefixes.keys)]
            for kept in met:
                self._drop(kept)
            if earlier := self._by_owner.get(planned.sighting.visit.conversation):
                self._drop(earlier)
            return met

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
                    self._add(
                        Kept(upkeep, owner, held, Lane.of(job), served, tokens, job.now, _renewed_head(job, planned))
                    )
            return self._credited(job, planned, served, usage, met)

    def hand_over(self, owners: Sequence[str | int], time: float) -> None:
        """Another replica had a request of this conversation, with these prefixes. The caller holds the lock."""
        for owner in owners:
            kept = self._by_owner.get(owner) if isinstance(owner, str) else self._by_key.get(owner)
            if kept and kept.served.time < time:
                self._drop(kept)

    def hear(self, ping: Pinged) -> None:
        """Another replica has pinged. The caller holds the lock."""
        self._allowance.charge_for(ping.cost, ping.time)
        head = self._by_owner.get(ping.head)
        if head and head.lifetime <= ping.lifetime and head.touched < ping.time:
            _renew(head, ping.time)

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
                self._carry_on(kept, renewed_at)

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
            return self._carry_on(kept, None)
        self._imagined_cost += cost
        self._renew_head(kept, now)
        return self._carry_on(kept, now)

    def _note(self, kept: Kept, primer: Primer, now: float, cost: float = 0.0) -> float:
        with self._lock:
            self._sent.serve(primer.prefixes, primer.marking, kept.rules, now, now)
            self._renew_head(kept, now)
            if self._peers:
                self._peers.tell(kept.lane.key, Pinged(kept.head, kept.lifetime, now, cost))
        return now

    def _renew_head(self, kept: Kept, now: float) -> None:
        """A ping also renews the shared head that its prefix holds."""
        head = self._by_owner.get(kept.head)
        if head and head is not kept and head.lifetime <= kept.lifetime:
            _renew(head, now)

    def _carry_on(self, kept: Kept, touched: float | None) -> None:
        if self._by_key.get(kept.upkeep.key) is not kept:  # A request came meanwhile.
            return None
        if touched is None:
            return self._drop(kept)
        kept.touched, kept.pings = touched, kept.pings + 1
        return self._enqueue(kept)

    def _add(self, kept: Kept) -> None:
        if (self._left_to_client.get(kept.owner) or -math.inf) > kept.touched:
            return
        rivals = {each for each in (self._by_key.get(kept.upkeep.key), self._by_owner.get(kept.owner)) if each}
        if any(rival.served.time > kept.served.time for rival in rivals):
            return
        for rival in rivals:
            self._drop(rival)
        self._by_key[kept.upkeep.key] = self._by_owner[kept.owner] = kept
        self._bytes += kept.size
        self._enqueue(kept)
        while len(self._by_key) > _MOST_KEPT or self._bytes > _MOST_BYTES:
            self._drop(next(iter(self._by_key.values())))

    def _enqueue(self, kept: Kept) -> None:
        """The longer prefix goes first. The queue holds no request, so one that is dropped is freed at once."""
        kept.ticket = next(self._order)
        heapq.heappush(self._queue, (kept.due, -kept.tokens, kept.ticket, kept.upkeep.key))
        if len(self._queue) > 4 * _MOST_KEPT:
            self._queue = sorted(item for item in self._queue if self._holder(item))

    def _pop_due(self, now: float) -> Kept | None:
        while self._queue and self._queue[0][0] <= now:
            item = heapq.heappop(self._queue)
            if (kept := self._holder(item)) is None:
                continue
            if kept.due > item[0]:
                self._enqueue(kept)
            elif kept.pings < kept.upkeep.pings:
                return kept
            elif item[0] < kept.touched + kept.lifetime:  # It lives on after its last ping, and may yet be read.
                heapq.heappush(self._queue, (kept.touched + kept.lifetime, *item[1:]))
            else:
                self._drop(kept)
        return None

    def _holder(self, item: tuple[float, int, int, int]) -> Kept | None:
        kept = self._by_key.get(item[3])
        return kept if kept and kept.ticket == item[2] else None

    def _drop(self, kept: Kept) -> None:
        del self._by_key[kept.upkeep.key], self._by_owner[kept.owner]
        self._bytes -= kept.size


class _Allowance:
    """USD for each day of UTC."""

    def __init__(self, daily: float) -> None:
        self._daily, self._day, self._spent = daily, -math.inf, 0.0

    def covers(self, cost: float, now: float) -> bool:
        if now // _DAY > self._day:
            self._day, self._spent = now // _DAY, 0.0
        return self._spent + cost <= self._daily

    def take(self, cost: float, now: float) -> bool:
        if is_covered := self.covers(cost, now):
            self._spent += cost
        return is_covered

    def charge_for(self, cost: float, time: float) -> None:
        self.covers(cost, time)
        self._spent += cost if time // _DAY == self._day else 0

    def correct(self, excess: float) -> None:
        self._spent += excess


def _spend(kept: Kept, reply: Reply, quoted: float, now: float) -> Spend:
    """One that got no answer may have been billed all the same."""
    usage = usage_in(kept.served.wire, reply.body) if reply.status == 200 else None
    cost = whole_cost(usage, kept.rules, now) or (0.0 if reply.status >= 400 else quoted)
    return Spend("ping", now, cost, usage or Usage(), reply.status)


def _renew(head: Kept, now: float) -> None:
    head.touched, head.pings = now, max(head.pings, int((now - head.served.time) / head.upkeep.interval), 1)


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
