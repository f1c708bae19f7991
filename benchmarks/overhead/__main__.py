"""What each proxy adds to a request, side by side in one run and in a loopback-only network namespace.

    make bench-overhead
    python -m benchmarks.overhead --contenders relay rehit --formats anthropic --kilobytes 100 --seconds 0

Added latency is a contender's median or 95th percentile less that of going direct. Conversations have ten requests, so
at the larger sizes the 95th percentile shows the first of them, whose history is all new. Replies are not streamed.
"""

import argparse
import statistics
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import uvloop

from benchmarks.overhead import machine
from benchmarks.overhead.contenders import DIRECT, PROXIES, Contender, started
from benchmarks.overhead.measure import PATIENCE_SECONDS, NotRelayedError, Timings, latencies, throughput
from benchmarks.overhead.traffic import FORMATS, REQUESTS_PER_CONVERSATION, conversations
from benchmarks.tables import print_header, print_row
from rehit.prompt import WireName

WARM_UP = 2 * REQUESTS_PER_CONVERSATION
CALLERS = 16
THROUGHPUT_KILOBYTES = 8
THROUGHPUT_CONVERSATIONS = 1000


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--contenders", nargs="+", choices=list(PROXIES), default=list(PROXIES))
    parser.add_argument("--formats", nargs="+", choices=list(FORMATS), default=list(FORMATS))
    parser.add_argument("--kilobytes", nargs="+", type=int, default=[8, 100, 1000])
    parser.add_argument("--requests", type=int, default=100, help="timed for each contender, format and size")
    parser.add_argument("--seconds", type=float, default=3, help="of each throughput run; 0 leaves them out")
    arguments = parser.parse_args()
    if arguments.requests < 2 or min(arguments.kilobytes) < 1:
        parser.error("--requests must be at least 2, and --kilobytes at least 1")
    return arguments


def main() -> None:
    arguments = parse()
    machine.isolate()
    print(machine.describe())
    with TemporaryDirectory() as folder, ExitStack() as stack:
        direct = stack.enter_context(started(DIRECT, Path(folder)))
        names = dict.fromkeys(arguments.contenders)
        proxies = [stack.enter_context(started(name, Path(folder), direct.url)) for name in names]
        print_latencies(direct, proxies, arguments)
        if arguments.seconds > 0:
            print_throughput([direct, *proxies], arguments.formats, arguments.seconds)
        print_footprints(proxies)


def print_latencies(direct: Contender, proxies: Sequence[Contender], arguments: argparse.Namespace) -> None:
    print(f"\nMilliseconds, as median / p95 of {arguments.requests} requests. Proxies show what they add to direct.\n")
    print_header("Format", "Size", "Mean KB", DIRECT, *(proxy.name for proxy in proxies), "Clock moved", labels=2)
    notes = []
    for wire in arguments.formats:
        for kilobytes in arguments.kilobytes:
            traffic = chain.from_iterable(conversations(wire, kilobytes * 1000, "latency"))
            bodies = list(islice(traffic, WARM_UP + arguments.requests))
            timings = uvloop.run(latencies([direct, *proxies], wire, bodies, WARM_UP))
            notes += [f"- {wire}, {kilobytes} KB: {note}" for note in shortfalls(timings, arguments.requests)]
            base = timings[DIRECT]
            cells = [latency_cell(base), *(latency_cell(timings[proxy.name], base) for proxy in proxies)]
            moved = moved_cell(timings["rehit"].outcomes) if "rehit" in timings else ""
            print_row([wire, f"{kilobytes} KB", f"{statistics.mean(map(len, bodies)) / 1000:.1f}", *cells, moved])
    print("\nClock moved: the share of rehit's responses whose `x-rehit` header says so, and why the rest were not.")
    if notes:
        print("", *notes, sep="\n")


def shortfalls(timings: Mapping[str, Timings], requests: int) -> Iterator[str]:
    for name, each in timings.items():
        if each.failure:
            yield f"{name} did not relay it ({each.failure})"
        elif len(each.milliseconds) < requests:
            yield f"{name} used up its {PATIENCE_SECONDS} s, so its figures are from {len(each.milliseconds)} requests"


def latency_cell(timings: Timings, base: Timings | None = None) -> str:
    if timings.failure:
        return "not relayed"
    less = percentiles(base) if base else (0, 0)
    return " / ".join(f"{own - direct:.2f}" for own, direct in zip(percentiles(timings), less, strict=True))


def moved_cell(outcomes: Sequence[str]) -> str:
    restraints = {outcome.rpartition("restraint=")[2] for outcome in outcomes if "moved-" not in outcome}
    share = sum("moved-" in outcome for outcome in outcomes) / max(1, len(outcomes))
    return ", ".join([f"{share:.0%}", *sorted(restraints)])


def percentiles(timings: Timings) -> tuple[float, float]:
    cuts = statistics.quantiles(timings.milliseconds, n=20, method="inclusive")
    return cuts[9], cuts[18]


def print_throughput(contenders: Sequence[Contender], wires: Sequence[WireName], seconds: float) -> None:
    print(f"\nRequests a second at {THROUGHPUT_KILOBYTES} KB, from {CALLERS} callers on the same cores.\n")
    print_header("Format", *(contender.name for contender in contenders))
    for wire in wires:
        endless = conversations(wire, THROUGHPUT_KILOBYTES * 1000, "throughput")
        traffic = [list(conversation) for conversation in islice(endless, THROUGHPUT_CONVERSATIONS)]
        print_row([wire, *(throughput_cell(contender, wire, traffic, seconds) for contender in contenders)])


def throughput_cell(contender: Contender, wire: WireName, traffic: list[list[bytes]], seconds: float) -> str:
    try:
        return f"{uvloop.run(throughput(contender.url, wire, iter(traffic), CALLERS, seconds)):,.0f}"
    except NotRelayedError:
        return "not relayed"
    finally:
        machine.wait_until_idle(contender.pid)


def print_footprints(proxies: Sequence[Contender]) -> None:
    print("\nReady is from starting the process to its first relayed answer. Idle is a second after that.\n")
    print_header("Proxy", "Ready, s", "Resident when idle, MB", "Resident after this run, MB")
    for proxy in proxies:
        after = machine.resident_megabytes(proxy.pid)
        print_row([proxy.name, f"{proxy.ready_seconds:.2f}", f"{proxy.idle_megabytes:.0f}", f"{after:.0f}"])


if __name__ == "__main__":
    main()
