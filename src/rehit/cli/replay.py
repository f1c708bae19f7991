"""`rehit replay`: what would rehit save on this log?"""

import sys
from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer

from rehit.cli import options
from rehit.errors import UserError

if TYPE_CHECKING:
    from rehit.replay.log import Entry, Log


def replay(
    context: typer.Context,
    log: Annotated[Path, typer.Argument(metavar="LOG", help="Requests as JSON Lines: plain, gzip or xz.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, with a row for each request.")] = False,
    emit: Annotated[Path | None, typer.Option(metavar="OUT", help="Write all that would go upstream as a log.")] = None,
    model: Annotated[str | None, typer.Option(metavar="NAME", help="Plan and price as this model.")] = None,
    implicit_hits: Annotated[
        float, typer.Option(metavar="SHARE", help="Share of possible implicit cache hits that happen, from 0 to 1.")
    ] = 1.0,
    merge_scopes: Annotated[
        bool, typer.Option("--merge-scopes", help="Also say what one workspace for all callers would save.")
    ] = False,
    upstream: options.Upstreams = None,
    config: options.ConfigFile = None,
    mode: options.Mode = None,
    carrier: options.Carrier = None,
    rewrite_signed: options.RewriteSigned = None,
    share: options.Share = None,
    share_paths: options.SharePaths = None,
    gemini_cache: options.GeminiCache = None,
    slot: options.Slots = None,
    keep: options.Keep = None,
) -> None:
    """Simulate what rehit would save on a log of requests. Nothing is sent."""
    settings = options.config_from(context)
    if emit and emit.exists() and log.exists() and emit.samefile(log):
        raise UserError(f"--emit {emit} is the log itself; choose another file")
    if model is not None and not (model.strip() and model.isprintable()):
        raise UserError(f"--model: expected a model's name, not {model!r}")
    if not 0 <= implicit_hits <= 1:
        raise UserError(f"--implicit-hits: expected a share from 0 to 1, not {implicit_hits:g}")
    from functools import partial

    from rehit.plan.reasons import Restraint
    from rehit.providers.rulebook import Rulebook
    from rehit.replay import replay as simulate
    from rehit.replay.log import Log, writing_log
    from rehit.replay.records import compact
    from rehit.replay.summary import summary

    run = partial(
        simulate,
        rulebook=Rulebook(settings.rules),
        upstreams=settings.upstreams,
        model=model,
        implicit_hits=implicit_hits,
    )
    entries = Log(log)
    for note in entries.notes:
        print("rehit:", note, file=sys.stderr)
    with writing_log(emit) if emit else nullcontext() as write:
        result = run(_with_progress(entries, "Replaying"), settings.policy, emit=write)
    if merge_scopes:
        result = result.beside(run(_with_progress(entries, "Merging scopes"), settings.policy, merge_scopes=True))
    if as_json:
        typer.echo(compact(msgspec.to_builtins(result)))
        return
    unbound = None
    if result.restraints.keys() & {Restraint.BOUND_REASONING, Restraint.SHARE_BOUND}:
        policy = msgspec.structs.replace(settings.policy, rewrite_signed=True)
        unbound = run(_with_progress(entries, "Replaying with --rewrite-signed"), policy)
    typer.echo(summary(result, unbound))


def _with_progress(log: "Log", description: str) -> Iterable["Entry"]:
    from rich.console import Console
    from rich.progress import track

    console = Console(stderr=True)
    return track(
        iter(log), description, total=len(log), console=console, transient=True, disable=not console.is_terminal
    )
