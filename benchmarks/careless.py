"""Simulated input cost of careless apps: direct, through rehit, and rebuilt for the cache by their authors.

Run as `python -m benchmarks.careless [--app NAME]... [--model MODEL]...`.
"""

import argparse
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import geometric_mean

from benchmarks.apps.app import App, traffic
from benchmarks.apps.catalogue import GEMINI_CHAT, MENDABLE, UNMENDABLE
from benchmarks.tables import print_header, print_row
from rehit.demo.render import render
from rehit.policy import Policy
from rehit.prompt import WireName
from rehit.replay import Entry, replay


@dataclass(frozen=True)
class Setup:
    model: str
    wire: WireName
    signed: bool = False
    rewrite_signed: bool = False

    @property
    def title(self) -> str:
        return f"{self.model}, {self.wire} format, {'--rewrite-signed' if self.rewrite_signed else 'default flags'}"


@dataclass(frozen=True)
class Costs:
    requests: int
    direct: float
    rehit: float
    twin: float
    direct_hit_rate: float
    rehit_hit_rate: float


SETUPS = (
    Setup("claude-sonnet-4-6", "anthropic"),
    Setup("gpt-5.6-terra", "chat"),
    Setup("gpt-5.6-terra", "responses"),
    Setup("gemini-2.5-flash", "gemini"),
    Setup("claude-opus-5-5", "anthropic", signed=True),
    Setup("claude-opus-5-5", "anthropic", signed=True, rewrite_signed=True),
)
APPS = (*MENDABLE, GEMINI_CHAT, *UNMENDABLE)

METHOD = """All figures are simulated input costs in USD, from a cold start with learning included. A twin sends the
same words at the same times, with a static system prompt, changing values last, and markers only on what comes back.
On claude-opus-5-5, dispatch and fan-out send their signed reasoning back. Other apps drop it, which no log shows."""


def entries(app: App, setup: Setup, *, twin: bool = False) -> list[Entry]:
    log = []
    for sample in traffic(app, twin=twin, signed=setup.signed):
        path, body = render(sample, setup.wire, setup.model)
        log.append(Entry(time=sample.time, session=sample.session, path=path, body=body))
    return log


def measure(app: App, setup: Setup) -> Costs:
    log = entries(app, setup)
    careless = replay(log, Policy(rewrite_signed=setup.rewrite_signed))
    twin = replay(entries(app, setup, twin=True), Policy(mode="observe")).original
    direct, rehit = careless.original, careless.optimized
    if careless.refused or careless.unreadable:
        sys.exit(f"{app.name} on {setup.title}: {careless.refused} refused, {careless.unreadable} unreadable")
    if direct.cost is None or rehit.cost is None or twin.cost is None:
        sys.exit(f"{setup.model} has no price")
    return Costs(len(log), direct.cost, rehit.cost, twin.cost, direct.hit_rate, rehit.hit_rate)


def _print_table(title: str, apps: Sequence[App], setup: Setup) -> list[Costs]:
    if not apps:
        return []
    print(f"\n### {title}\n")
    figures = ("Requests", "Direct", "rehit", "Twin", "rehit / direct", "rehit / twin", "Read from cache")
    print_header("App", "Fault", *figures, labels=2)
    rows = []
    for app in apps:
        row = measure(app, setup)
        costs = (f"{cost:.4f}" for cost in (row.direct, row.rehit, row.twin))
        ratios = (f"{row.rehit / cost:.2f}" for cost in (row.direct, row.twin))
        hits = f"{row.direct_hit_rate:.1%} to {row.rehit_hit_rate:.1%}"
        print_row((app.name, app.fault, str(row.requests), *costs, *ratios, hits))
        rows.append(row)
    return rows


def _print_setup(setup: Setup, apps: Sequence[App]) -> None:
    mendable = [app for app in apps if app in MENDABLE and setup.wire not in app.unmendable_on]
    chat = [app for app in apps if app is GEMINI_CHAT and setup.wire == "gemini"]
    rest = [app for app in apps if app in UNMENDABLE or setup.wire in app.unmendable_on]
    print(f"\n## {setup.title}")
    if rows := _print_table("Apps that can be mended", mendable, setup):
        of_twin = [row.rehit / row.twin for row in rows]
        of_direct = geometric_mean(row.rehit / row.direct for row in rows)
        print(f"\nGeometric mean: {of_direct:.3f} of direct, {geometric_mean(of_twin):.3f} of the twin.", end=" ")
        print(f"Worst: {max(of_twin):.3f} of the twin.")
    _print_table("A chat of ten users", chat, setup)
    _print_table("Apps that cannot be mended", rest, setup)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--app", action="append", choices=[app.name for app in APPS])
    parser.add_argument("--model", action="append", choices=sorted({setup.model for setup in SETUPS}))
    chosen = parser.parse_args()
    print(METHOD)
    for setup in SETUPS:
        if not chosen.model or setup.model in chosen.model:
            _print_setup(setup, [app for app in APPS if not chosen.app or app.name in chosen.app])


if __name__ == "__main__":
    main()
