"""`rehit run`: a program through a proxy of its own."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from msgspec.structs import replace

from rehit.cli import options
from rehit.config import Config

if TYPE_CHECKING:
    from rehit.run.session import Ending

# Whatever follows the command's name is the command's, with or without `--`.
CONTEXT = {"allow_interspersed_args": False}
_ARRANGING = ("mode", "carrier", "rewrite_signed", "share", "share_paths", "holdout", "slots", "keep")


def run(
    context: typer.Context,
    command: Annotated[list[str], typer.Argument(metavar="-- COMMAND", help="A script or a coding agent.")],
    upstream: options.Upstreams = None,
    config: options.ConfigFile = None,
    data_dir: options.DataDir = None,
    store: options.Store = None,
    quiet: Annotated[bool | None, typer.Option("--quiet/--no-quiet", help="End with warnings only.")] = None,
    mode: options.Mode = None,
    carrier: options.Carrier = None,
    rewrite_signed: options.RewriteSigned = None,
    gemini_cache: options.GeminiCache = None,
    share: options.Share = None,
    share_paths: options.SharePaths = None,
    keep_warm: options.KeepWarm = None,
    keep_warm_budget: options.KeepWarmBudget = None,
    coalesce: options.Coalesce = None,
    coalesce_seconds: options.CoalesceSeconds = None,
    holdout: options.Holdout = None,
    capture: options.Capture = None,
    slot: options.Slots = None,
    keep: options.Keep = None,
) -> None:
    """Run a program through a proxy of its own, then print the summary."""
    settings, notes = _trusted_settings(context)
    from rehit.run.child import CannotStartError
    from rehit.run.session import run_command

    try:
        ending = run_command(settings, command)
    except CannotStartError as error:
        _say(str(error))
        raise typer.Exit(error.status) from None
    with suppress(OSError):  # The terminal may be gone, and the status still counts.
        _tell(ending, notes, settings.quiet)
    raise typer.Exit(ending.status)


def _trusted_settings(context: typer.Context) -> tuple[Config, list[str]]:
    """A rehit.toml that merely lies here may be a stranger's. It may say how to arrange prompts, and no more."""
    found = options.config_from(context)
    if not found.file or context.params["config"] or os.environ.get("REHIT_CONFIG"):
        return found, []
    own = replace(options.config_from(context, Path(os.devnull)), file=found.file)
    arranging = {name: getattr(found.policy, name) for name in _ARRANGING}
    trusted = replace(own, policy=replace(own.policy, **arranging))
    note = f"{found.file} was used only for how prompts are arranged. To trust the rest, pass --config {found.file}"
    return trusted, [] if trusted == found else [note]


def _tell(ending: "Ending", notes: list[str], quiet: bool) -> None:
    from rehit.report.text import plain_console, print_summary
    from rehit.report.trial_text import print_trial

    if not ending.arrived:
        _say("warning: no request arrived. The command made none, or sent them to a base URL of its own.")
    elif not ending.summary.requests:
        _say(f"warning: no request for a model arrived, only {ending.arrived:,} on paths that rehit does not read.")
    elif not quiet:
        console = plain_console()
        console.file = sys.stderr
        console.print("\nrehit, for this run", style="bold")
        print_summary(ending.summary, console)
        print_trial(ending.summary.observed, ending.summary.holdout, console)
    for note in (*notes, *ending.notes):
        _say(note)


def _say(line: str) -> None:
    from rehit.report.text import printable

    print("rehit:", printable(line), file=sys.stderr)
