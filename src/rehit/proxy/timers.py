"""The proxy's timers: pings as they fall due, and scheduled warm-ups."""

import asyncio
import time
from collections.abc import Coroutine, Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import Any, TypeVar

from multidict import CIMultiDict, CIMultiDictProxy

from rehit.config import Config
from rehit.engine import warming
from rehit.engine.layouts import Doing
from rehit.engine.pings import Ping
from rehit.engine.warming import Order, RefusedError, Sample, Warmed
from rehit.errors import UserError
from rehit.prompt import Record
from rehit.proxy.books import Books
from rehit.proxy.logs import log, log_fault, log_ping
from rehit.proxy.routing import Route, origin_of
from rehit.proxy.upstream import Client
from rehit.steps import Request, drive_async, no_send
from rehit.warming.appointments import Appointment, appointments_of
from rehit.warming.text import describe_outcome

T = TypeVar("T")

_TICK = 0.5
"""Timers follow the wall clock by looking at it, since the loop's own stands still while a machine sleeps."""
_TOO_LATE = 600
_MOST_AT_ONCE = 64
_PATIENCE_ON_EXIT = 5


class Timers:
    def __init__(self, config: Config, client: Client, books: Books) -> None:
        self._config, self._client, self._books, self._engine = config, client, books, books.engine
        self._appointments = appointments_of(config, books.engine.rulebook, time.time())
        self._loops: list[asyncio.Task[None]] = []
        self._sending: set[asyncio.Task[None]] = set()
        self._engine.pings.are_sent = config.policy.keep_warm

    def start(self) -> None:
        self._loops = [asyncio.create_task(self._keep(each)) for each in self._appointments]
        if self._engine.pings.are_sent:
            self._loops.append(asyncio.create_task(self._ping_when_due()))

    async def close(self) -> None:
        """What is still on its way gets a moment, since it will be billed either way."""
        for loop in self._loops:
            loop.cancel()
        await asyncio.gather(*self._loops, return_exceptions=True)
        with suppress(TimeoutError):
            await asyncio.wait_for(asyncio.gather(*self._sending), _PATIENCE_ON_EXIT)

    async def warm(self, samples: Sequence[Sample], order: Order) -> Warmed:
        records: list[Record] = []
        warmed = await self._drive(
            warming.warm(self._engine, samples, order, time.time(), records), samples[-1].request
        )
        for record in records:
            self._books.record(record)
        return warmed

    async def _ping_when_due(self) -> None:
        while True:
            while len(self._sending) < _MOST_AT_ONCE and (ping := self._engine.pings.due(time.time())):
                self._spawn(self._ping(ping))
                await asyncio.sleep(0)
            await asyncio.sleep(_TICK)

    async def _ping(self, ping: Ping) -> None:
        try:
            if record := await self._drive(ping.steps, ping.request):
                self._books.record(record)
                log_ping(record)
        except Exception as error:
            log_fault("pinging", error)

    async def _keep(self, appointment: Appointment) -> None:
        schedule = appointment.schedule
        while True:
            occasion = schedule.after(time.time())
            log.info("warming %s next at %s", appointment.name, datetime.fromtimestamp(occasion, schedule.zone))
            while time.time() < occasion:
                await asyncio.sleep(_TICK)
            if time.time() < occasion + _TOO_LATE:
                self._spawn(self._attend(appointment, occasion))

    async def _attend(self, appointment: Appointment, occasion: float) -> None:
        try:
            samples = await asyncio.to_thread(appointment.samples, self._config, self._engine.rulebook, time.time())
            warmed = await self.warm(samples, Order(long=appointment.long, occasion=occasion))
        except UserError as error:
            log.warning("warming %s: %s", appointment.name, error.for_log if isinstance(error, RefusedError) else error)
        except Exception as error:
            log_fault("warming", error)
        else:
            say = log.warning if warmed.state == "not-cached" else log.info
            say("warming %s: %s", appointment.name, describe_outcome(warmed, appointment.schedule.zone))

    async def _drive(self, steps: Doing[T], request: Request) -> T:
        route = Route(request.upstream, origin_of(request.upstream), request.path)
        headers = CIMultiDictProxy(CIMultiDict(request.headers))
        ask = partial(self._client.ask, route=route, query=request.query, headers=headers)
        return await drive_async(steps, self._books.run, no_send, ask)

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._sending.add(task)
        task.add_done_callback(self._sending.discard)
