"""For `--mode observe`: plans each request as `optimize` would have, once it is over, and estimates that bill."""

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

from rehit.cache import Marking, ProviderCache
from rehit.cache.savings import direct_usage
from rehit.prompt import Usage
from rehit.steps import Reply, Request
from rehit.store.forks import watch_forks
from rehit.store.memory import MemoryStore

if TYPE_CHECKING:
    from rehit.engine.core import Engine

_ENTRIES = 60_000


class Shadow:
    """An engine of its own, whose layouts stay in memory and whose requests go to a model of the cache."""

    def __init__(self, new_engine: Callable[[], "Engine"]) -> None:
        self._new_engine = new_engine
        self._reset()
        watch_forks(self)

    def optimized_usage(self, request: Request, started: float, answered: float, billed: Usage, signed: bool) -> Usage:
        """Return what a request that was `billed` so would have been billed, had it been arranged."""
        now = started

        def accept(body: bytes | None) -> Reply:
            nonlocal now
            now = answered
            return Reply(200)

        with self._lock:
            exchange = self._engine.exchange(request, lambda: now)
            exchange.run(self._store, accept)
            estimate = billed
            if exchange.planned:
                job, plan = exchange.planned
                sent = self._sent.serve(job.prefixes, Marking.of(job.prefixes), job.rules, started, answered)
                arranged = self._arranged.serve(plan.prefixes, plan.marking, job.rules, started, answered)
                # The same shift as for savings, the other way round: here it is the original that has a real bill.
                estimate = direct_usage(billed, sent, arranged, job.rules)
            exchange.settle(200, estimate, signed)
        return estimate

    def before_fork(self) -> None:
        """Whoever holds the lock may be waiting for the fork to end, so the child starts afresh instead."""

    def after_fork(self, in_child: bool) -> None:
        if in_child and self._lock.locked():
            self._reset()

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self._engine, self._store = self._new_engine(), MemoryStore()
        self._sent, self._arranged = ProviderCache(_ENTRIES), ProviderCache(_ENTRIES)
