"""Time and memory of each command on small and large input, and what metrics add to a request.

    python -m benchmarks.commands [--rows N] [--log FILE] [--runs N]

Each figure is of a whole process, at its fastest run. The large log is generated unless --log names one.
"""

import argparse
import sqlite3
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing
from itertools import chain, islice
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from benchmarks.overhead import machine
from benchmarks.overhead.traffic import FORMATS, conversations
from benchmarks.tables import print_header, print_row
from rehit.diagnose.causes import Cause
from rehit.prompt import Head, Record, Usage
from rehit.proxy.metrics import Metrics
from rehit.replay.log import Entry, writing_log
from rehit.store.ledger import Ledger
from rehit.store.ledger_schema import LEDGER_FILE, insert, row_of

_DAYS = 30
_SMALL_ROWS = 1000
# Linux counts a parent's peak memory towards its child's, so a small process starts the command.
_LAUNCHER = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e6)
"""


def records(count: int, scopes: int = 20) -> Iterator[Record]:
    """A month of 5 models, 40 families and 10 labels, in which one request in ten misses. Scopes share every head."""
    random, start, causes = Random(0), time.time() - _DAYS * 86400, list(Cause)
    for index in range(count):
        chat = index // 100 * 10 + index % 10
        tokens, missed = random.randrange(2000, 60_000), random.random() < 0.1
        read = tokens // 10 if missed else tokens - 500
        miss = {"miss_cause": random.choice(causes), "miss_path": f"messages[{index % 40}]", "miss_at": read}
        moment, written = start + index * _DAYS * 86400 / count, 1500 * missed
        yield Record(
            time=moment,
            duration=2.0,
            upstream="anthropic",
            profile="anthropic",
            wire="anthropic",
            model=f"claude-sonnet-4-{chat % 40 % 5}",
            scope=f"{chat // 40 % scopes:08x}" * 2,
            label=f"app-{chat % 40 // 4}",
            head=Head(f"{chat % 40:08x}" * 2, moment + 300, written, written * 3e-6),
            family=f"{chat % 40:08x}" * 2,
            conversation=f"{chat:08x}" * 2,
            status=200,
            usage=Usage(tokens, read, tokens - read, 0, 300),
            cost=tokens * 1e-6 + 0.004,
            input_cost=tokens * 1e-6,
            direct_input_cost=tokens * 3e-6,
            changes=("marked",),
            restraint="",
            **(miss | {"miss_tokens": tokens - read, "miss_cost": tokens * 3e-6} if missed else {}),
        )


def fill(folder: Path, count: int, scopes: int = 20) -> None:
    Ledger(folder).close()
    with closing(sqlite3.connect(folder / LEDGER_FILE)) as connection, connection:
        connection.execute("PRAGMA cache_size = -200000")
        rows = map(row_of, records(count, scopes))
        while batch := list(islice(rows, 10_000)):
            insert(connection, batch)


def write_log(path: Path, requests: int, size: int) -> Path:
    bodies, now = islice(chain.from_iterable(conversations("anthropic", size, "log")), requests), time.time()
    with writing_log(path) as write:
        for number, body in enumerate(bodies):
            write(Entry(now + 5 * number, "", FORMATS["anthropic"].path, body))
    return path


def commands(folder: Path, rows: int, large_log: Path | None) -> Iterator[tuple[str, str, list[str | Path]]]:
    """Yield a name, what the input is, and the module to run with its arguments."""
    yield "--help", "", ["rehit", "--help"]
    yield "demo", "", ["rehit", "demo"]
    for log in (
        write_log(folder / "small.jsonl", 20, 8000),
        large_log or write_log(folder / "large.jsonl", 450, 380_000),
    ):
        given = f"{log.name}, {log.stat().st_size / 1e6:,.1f} MB"
        yield "replay", given, ["rehit", "replay", log]
        yield "explain", given, ["rehit", "explain", log]
        yield "check", given, ["rehit", "check", log, "--min-hit-rate=0"]
    for count in dict.fromkeys((_SMALL_ROWS, rows)):
        data, given = folder / str(count), f"{count:,} ledger rows"
        fill(data, count)
        yield "explain", given, ["rehit", "explain", "--data-dir", data]
        yield "report", given, ["rehit", "report", "--data-dir", data]
        yield "report --html", given, ["rehit", "report", "--data-dir", data, "--html", folder / "page.html"]
        yield "live page, all time", given, ["rehit.dashboard", "html", data, "", ""]
        yield "live page, 24h", given, ["rehit.dashboard", "html", data, "24h", ""]
    fill(folder / "one scope", rows, scopes=1)
    yield "report", f"{rows:,} rows of one scope", ["rehit", "report", "--data-dir", folder / "one scope"]


def measure(arguments: list[str | Path], home: Path) -> tuple[float, float]:
    """Return seconds and peak megabytes."""
    command = [sys.executable, "-Sc", _LAUNCHER, sys.executable, "-m", *arguments]
    seconds, peak = subprocess.check_output(command, cwd=home, env={"HOME": str(home)}).split()
    return float(seconds), float(peak)


def microseconds_for_metrics() -> float:
    metrics, sample = Metrics(), list(records(2000))
    started = time.process_time()
    for record in sample:
        metrics.add(record)
    return (time.process_time() - started) / len(sample) * 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--log", type=lambda name: Path(name).resolve())
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    print(machine.describe(), end="\n\n")
    print_header("Command", "Input", "Seconds", "Peak, MB", labels=2)
    with TemporaryDirectory() as name:
        for command, given, words in commands(Path(name), arguments.rows, arguments.log):
            seconds, peak = min(measure(words, Path(name)) for _ in range(arguments.runs))
            print_row([command, given, f"{seconds:.2f}", f"{peak:.0f}"])
    print(f"\nMetrics take {microseconds_for_metrics():.1f} µs a request.")


if __name__ == "__main__":
    main()
