"""`rehit replay`: what would rehit save on this log?"""

import sys
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
import typer

from rehit.cli import options
from rehit.config import Config
from rehit.errors import UserError
from rehit.policy import Policy

if TYPE_CHECKING:
    from rehit.replay.log import Entry, Log
    from rehit.replay.result import Result


def replay(
    context: typer.Context,
    log: Annotated[Path, typer.Argument(metavar="LOG", help="JSON Lines (plain, gzip or xz), or a timing CSV.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, with a row for each request.")] = False,
    emit: Annotated[Path | None, typer.Option(metavar="OUT", help="Write all that would go upstream as a log.")] = None,
    model: Annotated[str | None, typer.Option(metavar="NAME", help="Plan and price as this model.")] = None,
    implicit_hits: Annotated[
        float, typer.Option(metavar="SHARE", help="Share of possible implicit cache hits that happen, from 0 to 1.")
    ] = 1.0,
    merge_scopes: Annotated[
        bool, typer.Option("--merge-scopes", help="Also say what one workspace for all callers would save.")
    ] = False,
    compare: Annotated[bool, typer.Option("--compare", help="Also show several policies side by side.")] = False,
    upstream: options.Upstreams = None,
    config: options.ConfigFile = None,
    mode: options.Mode = None,
    carrier: options.Carrier = None,
    rewrite_signed: options.RewriteSigned = None,
    share: options.Share = None,
    share_paths: options.SharePaths = None,
    gemini_cache: options.GeminiCache = None,
    keep_warm: options.KeepWarm = None,
    keep_warm_budget: options.KeepWarmBudget = None,
    coalesce: options.Coalesce = None,
    coalesce_seconds: options.CoalesceSeconds = None,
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
    from rehit.plan.reasons import Restraint
    from rehit.replay import comparing
    from rehit.replay.log import writing_log
    from rehit.replay.records import compact
    from rehit.replay.summary import comparison, summary

    is_trace, policy = log.name.lower().endswith((".csv", ".csv.gz")), settings.policy
    if is_trace and (emit or merge_scopes):
        raise UserError(f"{'--emit' if emit else '--merge-scopes'} needs a log of requests; a timing CSV holds none")
    run = _trace_runner(log, settings, model) if is_trace else _log_runner(log, settings, model, implicit_hits)
    with writing_log(emit) if emit else nullcontext() as write:
        result = run(policy, emit=write) if write else run(policy)
    if merge_scopes:
        result = result.beside(run(policy, "Merging scopes", merge_scopes=True))
    compared = comparing.compare(run, policy, result, has_text=not is_trace) if compare else []
    if as_json:
        typer.echo(compact(msgspec.to_builtins(result) | {"compared": msgspec.to_builtins(compared)}))
        return
    unbound = None
    if result.restraints.keys() & {Restraint.BOUND_REASONING, Restraint.SHARE_BOUND}:
        unbound = run(msgspec.structs.replace(policy, rewrite_signed=True), "Replaying with --rewrite-signed")
    typer.echo(summary(result, unbound) + (f"\n\n{comparison(result.original, compared)}" if compared else ""))


def _log_runner(path: Path, settings: Config, model: str | None, implicit_hits: float) -> Callable[..., "Result"]:
    from rehit.providers.rulebook import Rulebook
    from rehit.replay import replay as simulate
    from rehit.replay.log import Log

    rulebook, log = Rulebook(settings.rules), Log(path)
    for note in log.notes:
        print("rehit:", note, file=sys.stderr)

    def run(policy: Policy, description: str = "Replaying", **more: Any) -> "Result":
        more |= {"upstreams": settings.upstreams, "model": model, "implicit_hits": implicit_hits}
        return simulate(_with_progress(log, description), policy, rulebook=rulebook, **more)

    return run


def _trace_runner(path: Path, settings: Config, model: str | None) -> Callable[..., "Result"]:
    if not model:
        raise UserError(f"{path}: a timing CSV names no model; give --model, such as --model claude-sonnet-4-6")
    from rehit.providers.rulebook import Rulebook
    from rehit.replay.traces import replay_trace

    return partial(replay_trace, path, model, rulebook=Rulebook(settings.rules))


def _with_progress(log: "Log", description: str) -> Iterable["Entry"]:
    from rich.console import Console
    from rich.progress import track

    console = Console(stderr=True)
    return track(
        iter(log), description, total=len(log), console=console, transient=True, disable=not console.is_terminal
    )
