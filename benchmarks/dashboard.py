"""How long the dashboard takes on a large ledger, and what metrics add to a request.

python -m benchmarks.dashboard [ROWS]
"""

import sqlite3
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from rehit.diagnose.causes import Cause
from rehit.prompt import Record, Usage
from rehit.proxy.metrics import Metrics
from rehit.store.ledger import Ledger
from rehit.store.ledger_schema import INSERT, LEDGER_FILE, row_of

_DAYS = 30


def records(count: int) -> Iterator[Record]:
    """A month of 5 models, 20 scopes, 40 families and 10 labels, in which one request in ten misses."""
    random, start, causes = Random(0), time.time() - _DAYS * 86400, list(Cause)
    for index in range(count):
        chat = index // 100 * 10 + index % 10
        tokens, missed = random.randrange(2000, 60_000), random.random() < 0.1
        read = tokens // 10 if missed else tokens - 500
        miss = {"miss_cause": random.choice(causes), "miss_path": f"messages[{index % 40}]", "miss_at": read}
        yield Record(
            time=start + index * _DAYS * 86400 / count,
            duration=2.0,
            upstream="anthropic",
            profile="anthropic",
            wire="anthropic",
            model=f"claude-sonnet-4-{chat % 40 % 5}",
            scope=f"{chat // 40 % 20:08x}" * 2,
            label=f"app-{chat % 40 // 4}",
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


def fill(folder: Path, count: int) -> None:
    Ledger(folder).close()
    with closing(sqlite3.connect(folder / LEDGER_FILE)) as connection, connection:
        connection.execute("PRAGMA cache_size = -200000")
        connection.executemany(INSERT, map(row_of, records(count)))


def timed(name: str, *arguments: str | Path) -> None:
    runs = []
    for _ in range(3):
        started = time.perf_counter()
        subprocess.run([sys.executable, "-m", *arguments], check=True, stdout=subprocess.DEVNULL)
        runs.append(time.perf_counter() - started)
    print(f"{name}: {min(runs):.2f} s")


def main(count: int) -> None:
    metrics, sample = Metrics(), list(islice(records(count), 20_000))
    started = time.process_time()
    for record in sample:
        metrics.add(record)
    print(f"metrics: {(time.process_time() - started) / len(sample) * 1e6:.1f} us a request")
    with TemporaryDirectory() as name:
        folder = Path(name)
        fill(folder, count)
        print(f"{count:,} rows, {(folder / LEDGER_FILE).stat().st_size / 1e6:.0f} MB; whole process, best of 3")
        timed("live page, all time", "rehit.dashboard", "html", folder, "", "")
        timed("live page, 24h", "rehit.dashboard", "html", folder, "24h", "")
        timed("report --html", "rehit", "report", "--data-dir", folder, "--html", folder / "page.html")
        print(f"the file: {(folder / 'page.html').stat().st_size / 1e3:.0f} KB")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
