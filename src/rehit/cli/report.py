"""`rehit report`: hit rate, cost and savings, from the ledger."""

import json
import os
import time
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from rehit.cli import options
from rehit.cli import transcripts as agents
from rehit.errors import UserError
from rehit.pi.paths import STATS_FILE, extension_folder


def report(
    context: typer.Context,
    data_dirs: Annotated[
        list[Path] | None,
        typer.Option("--data-dir", metavar="DIR", help="Folder that holds the ledger. Repeat to merge several."),
    ] = None,
    since: Annotated[
        str | None, typer.Option(metavar="WHEN", help="Start: an age such as 24h or 7d, or a date or time in ISO form.")
    ] = None,
    until: Annotated[str | None, typer.Option(metavar="WHEN", help="End, in the same forms; it is left out.")] = None,
    html: options.HtmlFile = None,
    csv: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the dashboard's figures as CSV.")] = None,
    config: options.ConfigFile = None,
    dedup_stats: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A sender's dedup-stats.jsonl. By default Pi's, if it exists.")
    ] = None,
    transcripts: agents.Paths = None,
    no_transcripts: agents.Skip = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Show hit rate, cost and savings."""
    from rehit.report.dedup import describe_dedup, summarise_dedup
    from rehit.report.summary import summarise
    from rehit.report.text import plain_console, print_summary, printable
    from rehit.report.trial_text import print_trial
    from rehit.report.window import window_of
    from rehit.transcripts.text import print_transcripts

    settings = options.config_from(context)
    folders, window = _folders(data_dirs or [settings.data_dir]), window_of(since, until, time.time())
    if html or csv:
        from rehit.dashboard.files import write_files

        for path in write_files(folders, window, html, csv):
            typer.echo(f"Wrote {printable(str(path))}", err=as_json)
        if not as_json:
            return
    summary, sessions = summarise(*folders, window=window), agents.chosen(context, settings)
    stats = dedup_stats or extension_folder() / STATS_FILE
    dedup = summarise_dedup(stats) if dedup_stats or os.path.exists(stats) else None
    if not summary.requests:
        place = printable(" or ".join(map(str, folders))) + (" in that time range" if since or until else "")
        typer.echo(f"No requests are recorded in {place}. `rehit serve` records them.", err=as_json)
        if not sessions and agents.wants_usual(context, settings):
            typer.echo("No transcripts of Claude Code or Pi were found; --transcripts names a folder.", err=as_json)
    if as_json:
        print(
            json.dumps(
                msgspec.to_builtins(summary) | msgspec.to_builtins({"dedup": dedup, "transcripts": sessions}), indent=2
            )
        )
    elif summary.requests:
        print_summary(summary, plain_console())
        print_trial(summary.observed, summary.holdout, plain_console())
    if sessions and not as_json:
        print_transcripts(sessions, plain_console())
    if dedup and not as_json:
        print("", *describe_dedup(dedup), sep="\n")


def _folders(given: list[Path]) -> list[Path]:
    folders = [folder.expanduser() for folder in given]
    for folder in folders if len(folders) > 1 else ():
        if not os.path.isdir(folder):  # Among several, a misspelt one would go unnoticed.
            raise UserError(f"--data-dir {folder}: no such folder")
    return folders
