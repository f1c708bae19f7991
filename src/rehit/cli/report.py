"""`rehit report`: hit rate, cost and savings, from the ledger."""

import json
import os
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from rehit.cli import options
from rehit.pi.paths import STATS_FILE, extension_folder


def report(
    context: typer.Context,
    data_dir: options.DataDir = None,
    config: options.ConfigFile = None,
    dedup_stats: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A sender's dedup-stats.jsonl. By default Pi's, if it exists.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Show hit rate, cost and savings."""
    from rehit.report.dedup import describe_dedup, summarise_dedup
    from rehit.report.summary import summarise
    from rehit.report.text import plain_console, print_summary, printable

    folder = options.config_from(context).data_dir
    summary = summarise(folder)
    stats = dedup_stats or extension_folder() / STATS_FILE
    dedup = summarise_dedup(stats) if dedup_stats or os.path.exists(stats) else None
    if not summary.requests:
        typer.echo(f"No requests are recorded in {printable(str(folder))}. `rehit serve` records them.", err=as_json)
    if as_json:
        print(json.dumps(msgspec.to_builtins(summary) | {"dedup": msgspec.to_builtins(dedup)}, indent=2))
    elif summary.requests:
        print_summary(summary, plain_console())
    if dedup and not as_json:
        print("", *describe_dedup(dedup), sep="\n")
