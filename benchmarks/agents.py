"""Simulated input cost of real agents' traffic, direct and through rehit.

Run as `python -m benchmarks.agents WORKLOADS [--file TEXT]...`.
"""

import argparse
from pathlib import Path

from benchmarks.tables import print_header, print_row
from rehit.replay import replay
from rehit.replay.log import read_log

METHOD = """All figures are simulated input costs in USD, with default flags, from a cold start with learning included.
The requests were rebuilt from the logs that these projects published; none is a byte-exact capture."""

SOURCES = """Sources:

- `home-assistant-*`: github.com/allenporter/home-assistant-datasets, by its authors (Apache-2.0)
- `pi-coding-*`: github.com/badlogic/pi-mono, copyright 2025 Mario Zechner (MIT)
- `tau2-*`: github.com/sierra-research/tau2-bench, copyright 2025 Sierra Research, run submitted by aide-platform (MIT)
- `tau-*`: github.com/sierra-research/tau-bench, copyright 2024 Sierra (MIT)
- `magentic-one-*`, `repoagent-*`, `mini-swe-agent-*`: github.com/LMCache/lmcache-agent-trace, by the LMCache
  contributors (Apache-2.0)"""


def _row(log: Path) -> tuple[str, ...]:
    result = replay(read_log(log))
    direct, rehit = result.original, result.optimized
    costs = ("unknown",) * 3
    if direct.cost and rehit.cost:
        costs = (f"{direct.cost:.4f}", f"{rehit.cost:.4f}", f"{rehit.cost / direct.cost:.3f}")
    hits = f"{direct.hit_rate:.1%} to {rehit.hit_rate:.1%}"
    models = ", ".join(sorted({row.model for row in result.rows if row.model}))
    return (log.name.removesuffix(".jsonl.xz"), models, f"{result.requests:,}", *costs, hits, str(result.refused))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", type=Path, help="the folder that holds agents/")
    parser.add_argument("--file", action="append", metavar="TEXT", help="only files whose name holds this text")
    chosen = parser.parse_args()
    folder = chosen.workloads / "agents"
    logs = [log for log in sorted(folder.glob("*.jsonl.xz")) if any(text in log.name for text in chosen.file or [""])]
    if not logs:
        parser.error(f"no matching .jsonl.xz file in {folder}")
    print(METHOD, end="\n\n")
    figures = ("Requests", "Direct", "rehit", "rehit / direct", "Read from cache", "Rewrites refused")
    print_header("File", "Model", *figures, labels=2)
    for log in logs:
        print_row(_row(log))
    print(f"\n{SOURCES}")


if __name__ == "__main__":
    main()
