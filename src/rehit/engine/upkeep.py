"""The prefixes that are being kept alive, in the order in which their pings fall due."""

import heapq
import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import count

from rehit.plan.job import Lane
from rehit.plan.lifetimes import Upkeep
from rehit.prompt import Record
from rehit.providers.rules import CacheRules
from rehit.steps import Request

MOST_KEPT = 10_000
_MOST_BYTES = 256 * 2**20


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
    waiter: "Kept | None" = None
    """A head that fell due while this prefix's ping, which may renew it, was on its way."""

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


class Schedule:
    """Holds one prefix for each owner. Callers hold the engine's lock."""

    def __init__(self) -> None:
        self._by_key: dict[int, Kept] = {}
        self._by_owner: dict[str | int, Kept] = {}
        self._queue: list[tuple[float, int, int, int]] = []
        self._renewing: dict[str | int, Kept] = {}
        """By head: a longer prefix whose ping is on its way."""
        self._order = count()
        self._bytes = 0

    def next_due(self) -> float:
        return self._queue[0][0] if self._queue else math.inf

    def add(self, kept: Kept) -> None:
        rivals = {each for each in (self._by_key.get(kept.upkeep.key), self._by_owner.get(kept.owner)) if each}
        if any(rival.served.time > kept.served.time for rival in rivals):
            return
        for rival in rivals:
            self._drop(rival)
        self._by_key[kept.upkeep.key] = self._by_owner[kept.owner] = kept
        self._bytes += kept.size
        self._enqueue(kept)
        while len(self._by_key) > MOST_KEPT or self._bytes > _MOST_BYTES:
            self._drop(next(iter(self._by_key.values())))

    def take_over(self, keys: Iterable[int], conversation: str, time: float = math.inf) -> list[Kept]:
        """End the upkeep, from before `time`, of a request's prefixes and conversation. Return that of its prefixes."""
        held = [self._by_key[key] for key in filter(self._by_key.__contains__, keys)]
        for kept in {*held, self._by_owner.get(conversation)}:
            if kept and kept.served.time < time:
                self._drop(kept)
        return held

    def pop_due(self, now: float) -> Kept | None:
        """What this returns stays out of the queue until `carry_on`."""
        while self._queue and self._queue[0][0] <= now:
            item = heapq.heappop(self._queue)
            if (kept := self._holder(item)) is None:
                continue
            if kept.due > item[0]:
                self._enqueue(kept)
            elif (longer := self._renewing.get(kept.owner)) and longer.lifetime >= kept.lifetime:
                longer.waiter = kept
            elif kept.pings < kept.upkeep.pings:
                if kept.head not in (0, kept.owner):
                    self._renewing[kept.head] = kept
                return kept
            elif item[0] < kept.touched + kept.lifetime:  # It lives on after its last ping, and may yet be read.
                heapq.heappush(self._queue, (kept.touched + kept.lifetime, *item[1:]))
            else:
                self._drop(kept)
        return None

    def carry_on(self, kept: Kept, touched: float | None) -> None:
        """`touched` is when a ping renewed it; None ends its upkeep."""
        if self._renewing.get(kept.head) is kept:
            del self._renewing[kept.head]
        if waiter := kept.waiter:
            kept.waiter = None
            self._enqueue(waiter)  # If it has been dropped meanwhile, its ticket is held by nobody.
        if self._by_key.get(kept.upkeep.key) is not kept:  # A request came meanwhile.
            return None
        if touched is None:
            return self._drop(kept)
        kept.touched, kept.pings = touched, kept.pings + 1
        return self._enqueue(kept)

    def renew_head(self, key: int, lifetime: int, now: float, pinged: Kept | None = None) -> None:
        """A ping with this lifetime also renews the shared head that its prefix holds."""
        head = self._by_owner.get(key)
        if head and head is not pinged and head.lifetime <= lifetime and head.touched < now:
            head.touched, head.pings = now, max(head.pings, int((now - head.served.time) / head.upkeep.interval), 1)

    def _enqueue(self, kept: Kept) -> None:
        """The longer prefix goes first. The queue holds no request, so one that is dropped is freed at once."""
        kept.ticket = next(self._order)
        heapq.heappush(self._queue, (kept.due, -kept.tokens, kept.ticket, kept.upkeep.key))
        if len(self._queue) > 2 * MOST_KEPT:
            self._queue = sorted(item for item in self._queue if self._holder(item))

    def _holder(self, item: tuple[float, int, int, int]) -> Kept | None:
        kept = self._by_key.get(item[3])
        return kept if kept and kept.ticket == item[2] else None

    def _drop(self, kept: Kept) -> None:
        del self._by_key[kept.upkeep.key], self._by_owner[kept.owner]
        self._bytes -= kept.size
