"""Simulated input cost on real timing traces, against always writing for five minutes. Pings are included.

Run as `python -m benchmarks.timing WORKLOADS`.
"""

import argparse
from pathlib import Path

from benchmarks.tables import print_header, print_row
from rehit.policy import Policy
from rehit.providers.rulebook import Rulebook
from rehit.replay.traces import replay_trace

MODELS = ("claude-sonnet-4-6", "claude-opus-5-5")
SOURCES = """Sources:

- `claude-code`: github.com/callanjfox/kv-cache-tester, copyright 2024 Callan Fox, collected at WEKA (Apache-2.0)
- `mooncake-conversation`: github.com/kvcache-ai/Mooncake, by the Mooncake authors (Apache-2.0)"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", type=Path)
    traces = sorted((parser.parse_args().workloads / "timing").glob("*.csv.gz"))
    if not traces:
        parser.error("that folder has no timing/*.csv.gz")
    print_header("Trace", "Model", "Default", "--keep-warm", labels=2)
    for path in traces:
        for model in MODELS:
            results = [replay_trace(path, model, Policy(keep_warm=pings), Rulebook()) for pings in (False, True)]
            ratios = (f"{result.optimized.cost / result.original.cost:.3f}" for result in results)
            print_row((path.name.removesuffix(".csv.gz"), model, *ratios))
    print(f"\n{SOURCES}")


if __name__ == "__main__":
    main()
