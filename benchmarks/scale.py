"""How rehit bears open streams, many conversations, many families and large bodies. It uses loopback only.

    python -m benchmarks.scale [--parts streams memory families sizes]

The first two parts drive `rehit serve` with its defaults. The others time the engine in this process, from a request's
bytes to its settled record, in processor time. Requests are in the Anthropic format unless --format says otherwise.
"""

import argparse
import asyncio
import resource
import statistics
import time
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import aiohttp
import uvloop
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from benchmarks.overhead import machine
from benchmarks.overhead.contenders import DIRECT, started
from benchmarks.overhead.measure import client, throughput
from benchmarks.overhead.traffic import FORMATS, conversations, instructions, text, with_clock
from benchmarks.tables import print_header, print_row
from e2e.programs import Rehit, rehit_serve
from rehit.engine import Engine
from rehit.policy import Policy
from rehit.prompt import Record, Usage, WireName
from rehit.providers.prices import preload
from rehit.providers.rulebook import Rulebook
from rehit.simulator import Simulator
from rehit.simulator.accounts import NATIVE_UPSTREAMS
from rehit.steps import Reply, Request
from rehit.store.opening import open_memory

SMALL = 8000
CHECKPOINTS = 10
CALLERS = 16
SAMPLES = 200
BUSY_FAMILIES = 10
FAMILIES = (10, 100, 1000, 10_000)
SIZES = (100_000, 1_000_000, 3_000_000, 10_000_000)


def request_of(wire: WireName, body: bytes) -> Request:
    return Request(NATIVE_UPSTREAMS[wire], wire, FORMATS[wire].path, FORMATS[wire].headers, body)


def streams(arguments: argparse.Namespace, folder: Path) -> None:
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    print("\nEach stream is held after its first event until callers have read the first event of all of them.\n")
    print_header("Streams", "Open at once", "Failed", "In the ledger with usage", "Resident, MB", "Seconds", labels=0)
    uvloop.run(HeldStreams(arguments.streams).run(folder))


class HeldStreams:
    def __init__(self, count: int) -> None:
        openings = islice(conversations("anthropic", SMALL, "streams"), count)
        self._bodies = [b'{"stream":true,' + next(conversation)[1:] for conversation in openings]
        self._events = Simulator().respond(request_of("anthropic", self._bodies[0]), time.time()).chunks
        self._open = 0
        self._release = asyncio.Event()

    async def run(self, folder: Path) -> None:
        async with RawTestServer(self._serve, host="127.0.0.1") as upstream:
            with rehit_serve(folder / "streams", f"--upstream=anthropic={upstream.make_url('')}") as proxy:
                cells = await self._hold(proxy)
        print_row(cells)

    async def _hold(self, proxy: Rehit) -> list[str]:
        start = time.perf_counter()
        async with client() as session:
            calls = [asyncio.create_task(self._call(session, proxy.url, body)) for body in self._bodies]
            while self._open < len(calls) and not any(call.done() for call in calls):  # The client's timeout ends it.
                await asyncio.sleep(0.05)
            at_once, resident = self._open, machine.resident_megabytes(proxy.program.process.pid)
            self._release.set()
            received = await asyncio.gather(*calls, return_exceptions=True)
        seconds = time.perf_counter() - start
        failed = sum(each != b"".join(self._events) for each in received)
        recorded = sum(bool(row["output_tokens"]) for row in proxy.stop_and_read_ledger())
        return [*(f"{figure:,.0f}" for figure in (len(calls), at_once, failed, recorded, resident)), f"{seconds:.1f}"]

    async def _call(self, session: aiohttp.ClientSession, url: str, body: bytes) -> bytes:
        claude = FORMATS["anthropic"]
        async with session.post(url + claude.path, data=body, headers=claude.headers, raise_for_status=True) as reply:
            first = await reply.content.readexactly(len(self._events[0]))
            self._open += 1
            return first + await reply.content.read()

    async def _serve(self, request: web.BaseRequest) -> web.StreamResponse:
        await request.read()
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await response.prepare(request)
        for event in self._events:
            await response.write(event)
            await self._release.wait()
        return response


def memory(arguments: argparse.Namespace, folder: Path) -> None:
    print(f"\nOne request of about {SMALL // 1000} KB from each conversation.\n")
    print_header("Conversations", "Resident, MB", "Requests a second", labels=0)
    openings = (islice(conversation, 1) for conversation in conversations(arguments.format, SMALL, "memory"))
    batch, deadline = arguments.conversations // CHECKPOINTS, time.monotonic() + arguments.seconds
    with started(DIRECT, folder) as upstream, started("rehit", folder, upstream.url) as proxy:
        print_row(["0", f"{proxy.idle_megabytes:.0f}", ""])
        for checkpoint in range(1, CHECKPOINTS + 1):
            left = deadline - time.monotonic()
            rate = uvloop.run(throughput(proxy.url, arguments.format, islice(openings, batch), CALLERS, left))
            if time.monotonic() > deadline:
                print("\nStopped early by --seconds.")
                break
            print_row([f"{checkpoint * batch:,}", f"{machine.resident_megabytes(proxy.pid):.0f}", f"{rate:,.0f}"])


class Planner:
    """A new engine, and a clock that gains a second a request."""

    def __init__(self, wire: WireName) -> None:
        preload()
        self._wire = wire
        self._store, secret = open_memory()
        self._engine = Engine(Policy(), Rulebook(), secret)
        self.now = datetime.now(UTC)
        self.records: list[Record] = []

    def milliseconds(self, body: bytes) -> float:
        self.now += timedelta(seconds=1)
        tokens = len(body) // 4
        start = time.process_time()
        exchange = self._engine.exchange(request_of(self._wire, body), self.now.timestamp)
        exchange.run(self._store, lambda sent: Reply(200))
        record = exchange.settle(200, Usage(tokens, cache_read_tokens=tokens * 9 // 10, output_tokens=14), False)
        spent = time.process_time() - start
        self.records.append(record)
        return spent * 1000

    def moved(self, last: int) -> str:
        """For how many of the last requests the clock was moved, and why not for the others."""
        unmoved = [r.restraint or "none" for r in self.records[-last:] if "moved-" not in ",".join(r.changes)]
        return ", ".join([f"{1 - len(unmoved) / last:.0%}", *sorted(set(unmoved))])


def families(arguments: argparse.Namespace, folder: Path) -> None:
    print(
        f"\nMedian milliseconds to open a conversation in one of {BUSY_FAMILIES} busy families, in any, or a new one.\n"
    )
    print_header("Families", "Told apart", "Busy", "Any", "New", "Clock moved", labels=0)
    for count in FAMILIES:
        planner, random = Planner(arguments.format), Random(count)
        for number in range(count):
            open_conversation(planner, arguments.format, number, random)
        told_apart = len({record.family for record in planner.records})
        groups = [random.choices(range(size), k=SAMPLES) for size in (BUSY_FAMILIES, count)]
        groups.append(list(range(count, count + SAMPLES)))
        times = [[open_conversation(planner, arguments.format, n, random) for n in group] for group in groups]
        medians = (f"{statistics.median(each):.2f}" for each in times)
        print_row([f"{count:,}", f"{told_apart:,}", *medians, planner.moved(3 * SAMPLES)])


def open_conversation(planner: Planner, wire: WireName, family: int, random: Random) -> float:
    """Each family shuffles the words of its lines, since prompts built from the same sentences would be one family."""
    own = Random(family)
    lines = [line.split()[1:] for line in instructions(own, 6000).splitlines()]
    rules = "\n".join(" ".join(own.sample(words, len(words))) + "." for words in lines)
    return planner.milliseconds(FORMATS[wire].body(with_clock(rules, planner.now), [text(random, 300)]))


def sizes(arguments: argparse.Namespace, folder: Path) -> None:
    print("\nMilliseconds for a conversation's first request, and the median of its nine later ones.\n")
    print_header("Bulk", "MB", "First", "First, per MB", "Later", "Later, per MB", "Clock moved")
    for bulk, system_share in (("history", 0), ("system prompt", 0.97)):
        for size in SIZES:
            planner = Planner(arguments.format)
            planner.milliseconds(next(next(conversations(arguments.format, SMALL, "warm-up"))))
            bodies = list(next(conversations(arguments.format, size, bulk, int(size * system_share))))
            first, *later = map(planner.milliseconds, bodies)
            megabytes, median = statistics.mean(map(len, bodies)) / 1e6, statistics.median(later)
            figures = (megabytes, first, first / megabytes, median, median / megabytes)
            print_row([bulk, *(f"{figure:.1f}" for figure in figures), planner.moved(len(bodies))])


PARTS = {part.__name__: part for part in (streams, memory, families, sizes)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--parts", nargs="+", choices=list(PARTS), default=list(PARTS))
    parser.add_argument("--format", choices=list(FORMATS), default="anthropic", help="of all parts but streams")
    parser.add_argument("--streams", type=int, default=1000)
    parser.add_argument("--conversations", type=int, default=100_000)
    parser.add_argument("--seconds", type=float, default=600, help="the longest that the memory part may take")
    arguments = parser.parse_args()
    if arguments.streams < 1 or arguments.conversations < CHECKPOINTS:
        parser.error(f"--streams must be at least 1, and --conversations at least {CHECKPOINTS}")
    machine.isolate()
    print(machine.describe())
    with TemporaryDirectory() as folder:
        for name in dict.fromkeys(arguments.parts):
            PARTS[name](arguments, Path(folder))


if __name__ == "__main__":
    main()
