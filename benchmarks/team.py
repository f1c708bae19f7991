"""What three teammates read from cache and pay, on five real clients. `make e2e-clients` installs them."""

import argparse
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.tables import print_header, print_row
from e2e.clients import CLAUDE_CODE_WITH_SWITCH, CLIENTS, Client
from e2e.isolation import enter_namespace
from e2e.team import SHARE, SHARE_PATHS, Day, work

_ARMS = ("default", "`--share`", "`--share-paths`")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--client", action="append", choices=[client.program for client in CLIENTS])
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if not arguments.inside:
        again = [sys.executable, "-m", "benchmarks.team", "--inside", *sys.argv[1:]]
        return subprocess.run(["unshare", "--map-root-user", "--net", *again]).returncode
    enter_namespace()
    print_header("Client", "Read, direct", *(f"Read, {arm}" for arm in _ARMS), *(f"Cost, {arm}" for arm in _ARMS))
    for client in (*CLIENTS, CLAUDE_CODE_WITH_SWITCH):
        if not arguments.client or client.program in arguments.client:
            print_figures(client, [measure(client, flags) for flags in ((), SHARE, SHARE_PATHS)])
    return 0


def measure(client: Client, flags: tuple[str, ...]) -> Day:
    with TemporaryDirectory() as folder:
        return work(client, Path(folder), flags)


def print_figures(client: Client, days: list[Day]) -> None:
    """Only the first day's requests can go direct: a shared conversation's reasoning is bound to what rehit sent."""
    direct, second = days[0].direct, days[0].team[1].name
    providers = [day.provider for day in days]
    reads = (f"{provider.first_hit_rate(second):.1%}" for provider in (direct, *providers))
    costs = (f"{provider.input_cost() / direct.input_cost():.2f}" for provider in providers)
    print_row([client.name, *reads, *costs])


if __name__ == "__main__":
    sys.exit(main())
