"""`rehit explain`: why did it miss?"""

import io
import json
import math
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer

from rehit.cli import options
from rehit.errors import UserError

if TYPE_CHECKING:
    from rehit.config import Config
    from rehit.explain.result import Explanation

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, with every miss.")]


def explain(
    context: typer.Context,
    files: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[LOG | A.json B.json]", help="A log, or two requests. With neither, the ledger."),
    ] = None,
    as_json: AsJson = False,
    prefill_rate: Annotated[
        float | None,
        typer.Option(metavar="TOKENS", help="Tokens a second that a local engine reads, to show time lost."),
    ] = None,
    upstream: options.Upstreams = None,
    data_dir: options.DataDir = None,
    config: options.ConfigFile = None,
) -> None:
    """Say why requests missed the cache, where, and what that cost. Nothing is sent."""
    settings = options.config_from(context)
    if files and len(files) > 2:
        raise UserError(f"expected one log or two requests, not {len(files)} files")
    if prefill_rate is not None and not 0 < prefill_rate < math.inf:
        raise UserError(f"--prefill-rate: expected tokens a second, above 0, not {prefill_rate:g}")
    if files:
        show(explain_files(files, settings, prefill_rate), as_json)
        return
    from rehit.explain.ledger import explain_ledger
    from rehit.report.text import printable

    explanation = explain_ledger(settings.data_dir, prefill_rate)
    if not explanation.requests:
        folder = printable(str(settings.data_dir))
        typer.echo(f"No requests are recorded in {folder}. `rehit serve` records them, or give a log.", err=as_json)
    if explanation.requests or as_json:
        show(explanation, as_json)


def explain_files(files: list[Path], settings: "Config", prefill_rate: float | None = None) -> "Explanation":
    from rehit.explain.logs import explain_log, pair_of
    from rehit.providers.rulebook import Rulebook
    from rehit.replay.calls import call_of
    from rehit.replay.log import Log

    entries, rulebook = pair_of(*files) if len(files) == 2 else Log(files[0]), Rulebook(settings.rules)
    for note in entries.notes if isinstance(entries, Log) else ():
        print("rehit:", note, file=sys.stderr)
    explanation = explain_log(
        entries, rulebook, settings.upstreams, prefill_rate=prefill_rate, in_sequence=len(files) == 2
    )
    if explanation.requests < len(files):
        at_fault = files[-1] if call_of(next(iter(entries)), settings.upstreams, rulebook) else files[0]
        raise UserError(f"{at_fault}: no request that rehit can read; check the path and the shape of the body")
    return explanation


def show(explanation: "Explanation", as_json: bool) -> None:
    from rehit.explain.text import lines_of
    from rehit.report.text import plain_console

    if as_json:
        print(json.dumps(msgspec.to_builtins(explanation)))
        return
    if isinstance(sys.stdout, io.TextIOWrapper):  # A prompt may hold characters that the terminal's encoding lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    console = plain_console()
    for line in lines_of(explanation):
        console.print(line, soft_wrap=True)
