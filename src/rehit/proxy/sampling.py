"""Probes every Nth turn whose text was moved, after its caller has been answered."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from rehit.engine import Exchange
from rehit.engine.spending import Spend
from rehit.prompt import Record
from rehit.proxy.logs import log_fault
from rehit.steps import Ask, Reply, Request
from rehit.verify.live import probe_turn
from rehit.verify.probes import probes_from

Asker = Callable[[Ask], Awaitable[Reply]]

_MOST_AT_ONCE = 4
_MOST_PROBES = 20
_PATIENCE_ON_EXIT = 5


class Sampler:
    def __init__(self, every: int, record: Callable[[Record], None]) -> None:
        self._every, self._record = every, record
        self._turns = 0
        self._tasks: set[asyncio.Task[None]] = set()

    def consider(self, request: Request, exchange: Exchange, served: Record, ask: Asker) -> None:
        if not self._every or served.status != 200 or not exchange.moved:
            return
        self._turns += 1
        if self._turns % self._every == 0 and len(self._tasks) < _MOST_AT_ONCE:
            task = asyncio.create_task(self._probe(request, exchange, served, ask, self._turns // self._every))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)

    async def close(self) -> None:
        """What is still on its way gets a moment, since it will be billed either way."""
        self._every = 0
        with suppress(TimeoutError):
            await asyncio.wait_for(asyncio.gather(*self._tasks), _PATIENCE_ON_EXIT)

    async def _probe(self, request: Request, exchange: Exchange, served: Record, ask: Asker, number: int) -> None:
        spends: list[Spend] = []
        try:
            if (probes := probes_from(exchange.moved, "moved", _MOST_PROBES)) and exchange.arranged:
                probe = probes[number % len(probes)]
                steps = probe_turn(request, exchange.arranged, probe, exchange.rules, served.time, spends)
                with suppress(StopIteration):
                    step = next(steps)
                    while True:
                        step = steps.send(await ask(step))
        except Exception as error:
            log_fault("probing a turn", error)
        finally:
            for spend in spends:
                self._record(spend.record(served))
