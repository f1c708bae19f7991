"""What the speed benchmarks need from Linux: a network of their own, and facts about the machine and its processes."""

import os
import platform
import re
import sys
import time
from contextlib import suppress
from pathlib import Path

from e2e.isolation import enter_namespace

_UNSHARED = "BENCHMARK_UNSHARED"
_LONGEST_WAIT = 2.0


def isolate() -> None:
    """Run this same command again in a network namespace that has only loopback."""
    if _UNSHARED not in os.environ:
        command = ["unshare", "--map-root-user", "--net", sys.executable, *sys.orig_argv[1:]]
        os.execvpe(command[0], command, {**os.environ, _UNSHARED: "1"})
    enter_namespace()


def describe() -> str:
    names = re.findall(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text()) or [platform.machine()]
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    return (
        f"{names[0]}, {len(os.sched_getaffinity(0))} cores, {memory:.0f} GiB, Linux {platform.release()}, "
        f"Python {platform.python_version()}; load average {os.getloadavg()[0]:.1f} at the start."
    )


def resident_megabytes(pid: int) -> float:
    """Of a process and all its descendants."""
    pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    children = [int(path.parent.name) for path in Path("/proc").glob("[0-9]*/stat") if _stat(path)[1:2] == [str(pid)]]
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6 + sum(map(resident_megabytes, children))


def wait_until_idle(pid: int) -> None:
    """So that what one contender does after its response is not charged to the next."""
    deadline = time.monotonic() + _LONGEST_WAIT
    while time.monotonic() < deadline and any(_stat(t)[:1] == ["R"] for t in Path(f"/proc/{pid}/task").glob("*/stat")):
        time.sleep(0.0002)


def _stat(path: Path) -> list[str]:
    """The fields after the name, which are the state and then the parent. None are left of a task that has ended."""
    with suppress(FileNotFoundError, ProcessLookupError):
        return path.read_text().rpartition(")")[2].split()
    return []
