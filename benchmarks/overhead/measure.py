"""The load generator. Every response is checked to be the upstream's own answer."""

import asyncio
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from random import Random

import aiohttp

from benchmarks.overhead.contenders import Contender
from benchmarks.overhead.machine import wait_until_idle
from benchmarks.overhead.servers import ANSWER
from benchmarks.overhead.traffic import FORMATS
from rehit.prompt import WireName

PATIENCE_SECONDS = 30
_TIMEOUT = aiohttp.ClientTimeout(total=60)


class NotRelayedError(Exception):
    """The message says what came back instead."""


@dataclass
class Timings:
    milliseconds: list[float] = field(default_factory=list)
    outcomes: list[str] = field(default_factory=list)
    """The `x-rehit` header of each response."""
    failure: str = ""

    @property
    def wants_more(self) -> bool:
        return not self.failure and (len(self.milliseconds) < 2 or sum(self.milliseconds) < PATIENCE_SECONDS * 1000)

    def without(self, warm_up: int) -> "Timings":
        """One that ran out of time while warming up keeps the later half of what it has."""
        count = len(self.milliseconds)
        skip = warm_up if count >= warm_up + 2 else (count - 1) // 2
        return Timings(self.milliseconds[skip:], self.outcomes[skip:], self.failure)


def client() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=2), timeout=_TIMEOUT)


async def ask(session: aiohttp.ClientSession, url: str, wire: WireName, body: bytes) -> str:
    """Return the `x-rehit` header, if there is one."""
    try:
        async with session.post(url + FORMATS[wire].path, data=body, headers=FORMATS[wire].headers) as response:
            reply = await response.read()
    except (aiohttp.ClientError, TimeoutError) as error:
        raise NotRelayedError(type(error).__name__) from error
    if response.status != 200 or ANSWER.encode() not in reply:
        raise NotRelayedError(f"status {response.status}, {reply[:200]!r}")
    return response.headers.get("x-rehit", "")


async def latencies(
    contenders: Sequence[Contender], wire: WireName, bodies: Iterable[bytes], warm_up: int
) -> dict[str, Timings]:
    """Each body goes to every contender in turn, in a new order each time."""
    timings, random = {contender.name: Timings() for contender in contenders}, Random(0)
    async with client() as session:
        for body in bodies:
            for contender in random.sample(contenders, len(contenders)):
                if timings[contender.name].wants_more:
                    await _time(session, contender, wire, body, timings[contender.name])
    return {name: each.without(warm_up) for name, each in timings.items()}


async def _time(
    session: aiohttp.ClientSession, contender: Contender, wire: WireName, body: bytes, timings: Timings
) -> None:
    start = time.perf_counter()
    try:
        outcome = await ask(session, contender.url, wire, body)
    except NotRelayedError as error:
        timings.failure = str(error)
        return
    timings.milliseconds.append((time.perf_counter() - start) * 1000)
    timings.outcomes.append(outcome)
    wait_until_idle(contender.pid)


async def throughput(
    url: str, wire: WireName, conversations: Iterator[Iterable[bytes]], callers: int, seconds: float
) -> float:
    """Requests a second, until the time or the conversations run out. Each caller has one conversation at a time."""
    start, answered = time.perf_counter(), 0

    async def call(session: aiohttp.ClientSession) -> None:
        nonlocal answered
        for body in (body for conversation in conversations for body in conversation):
            if time.perf_counter() - start > seconds:
                return
            await ask(session, url, wire, body)
            answered += 1

    async with client() as session:
        await asyncio.gather(*(call(session) for _ in range(callers)))
    return answered / (time.perf_counter() - start)
