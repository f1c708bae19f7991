"""`rehit report`: hit rate, cost and savings, from the ledger."""

import json
from typing import Annotated

import msgspec
import typer

from rehit.cli import options


def report(
    context: typer.Context,
    data_dir: options.DataDir = None,
    config: options.ConfigFile = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Show hit rate, cost and savings."""
    from rehit.report.summary import summarise
    from rehit.report.text import plain_console, print_summary, printable

    folder = options.config_from(context).data_dir
    summary = summarise(folder)
    if not summary.requests:
        typer.echo(f"No requests are recorded in {printable(str(folder))}. `rehit serve` records them.", err=as_json)
    if as_json:
        print(json.dumps(msgspec.to_builtins(summary), indent=2))
    elif summary.requests:
        print_summary(summary, plain_console())
