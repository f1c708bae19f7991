"""Simulated input cost of three replicas behind round-robin, against one.

Run as `python -m benchmarks.replicas [WORKLOADS] [--app NAME]... [--model MODEL]... [--keep-warm]`.
"""

import argparse
import sys
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import count
from pathlib import Path

from msgspec.structs import replace

from benchmarks.agents import SOURCES
from benchmarks.careless import APPS, SETUPS, entries
from benchmarks.tables import print_header, print_row
from rehit.engine import Engine
from rehit.policy import Policy
from rehit.providers.rulebook import Rulebook
from rehit.replay import Entry, replay
from rehit.replay.log import read_log
from rehit.replay.result import Result
from rehit.store.memory import MemoryStore
from rehit.store.shared import KEPT_NOTES, Heard, Place

METHOD = """All figures are simulated input costs in USD, from a cold start with learning included. Three engines take
the requests in turn. Their store is in memory, and a note can be read as soon as it is posted."""


class SharedInMemory(MemoryStore):
    """A `SharedStore` for engines in one process."""

    durable = True
    secret = bytes(32)

    def __init__(self) -> None:
        super().__init__()
        self.channels: dict[bytes, deque[tuple[Place, bytes]]] = defaultdict(partial(deque, maxlen=KEPT_NOTES))
        self._numbers = count(1)

    def listen(self, channel: bytes, after: Place, keys: Sequence[bytes]) -> Heard:
        return Heard(self.load(keys), [note for note in self.channels[channel] if note[0] > after])

    def post(self, channel: bytes, note: bytes) -> None:
        self.channels[channel].append(((next(self._numbers), 0), note))


def through_replicas(log: Iterable[Entry], policy: Policy, replicas: int = 3, *, notes: bool = True) -> Result:
    """Without `notes` they share layouts and leases only."""
    store, rulebook = SharedInMemory(), Rulebook()
    engines = [Engine(policy, rulebook, store.secret, shared=store if notes else None) for _ in range(replicas)]
    return replay(log, rulebook=rulebook, replicas=(engines, store))


def _compare(name: str, model: str, log: Callable[[], Iterable[Entry]], policy: Policy) -> float | None:
    results = replay(log(), policy), through_replicas(log(), policy, notes=False), through_replicas(log(), policy)
    if refused := sum(result.refused for result in results):
        sys.exit(f"{name} on {model}: {refused} refused")
    one, apart, shared = (result.optimized.cost or 0.0 for result in results)
    if not one:
        return None  # The model has no known price.
    pings = " / ".join(str(result.pings) for result in results)
    print_row((name, model, f"{one:.4f}", f"{apart / one:.3f}", f"{shared / one:.3f}", pings))
    return shared / one


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", type=Path, nargs="?", help="the folder that holds agents/")
    parser.add_argument("--app", action="append", help="an app, or a part of a workload's name")
    parser.add_argument("--model", action="append")
    parser.add_argument("--keep-warm", action="store_true")
    chosen = parser.parse_args()
    policy, ratios = Policy(keep_warm=chosen.keep_warm), []
    print(METHOD, end="\n\n")
    figures = ("One, with no store", "Three that share layouts only / one", "Three / one", "Pings, in that order")
    print_header("Traffic", "Model", *figures, labels=2)
    for setup in SETUPS:
        for app in APPS:
            if setup.model in (chosen.model or [setup.model]) and _is_chosen(app.name, chosen.app):
                log = entries(app, setup)
                flagged = replace(policy, rewrite_signed=setup.rewrite_signed)
                ratios.append(_compare(app.name, setup.title, log.copy, flagged))
    for path in sorted(chosen.workloads.glob("agents/*.jsonl.xz")) if chosen.workloads else ():
        if _is_chosen(path.name, chosen.app):
            ratios.append(_compare(path.name.removesuffix(".jsonl.xz"), "as logged", partial(read_log, path), policy))
    if not (ratios := list(filter(None, ratios))):
        parser.error("nothing matches")
    print(
        f"\n{sum(ratio <= 1.02 for ratio in ratios)} of {len(ratios)} cost at most 2% more. Worst: {max(ratios):.3f}."
    )
    if chosen.workloads:
        print(f"\n{SOURCES}")


def _is_chosen(name: str, parts: Sequence[str] | None) -> bool:
    return any(part in name for part in parts or [""])


if __name__ == "__main__":
    main()
