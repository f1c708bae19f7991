"""`rehit check`: fail a build whose requests would miss the cache."""

from pathlib import Path
from typing import Annotated

import typer

from rehit.cli import options
from rehit.cli.explain import AsJson, explain_files, show


def check(
    context: typer.Context,
    log: Annotated[Path, typer.Argument(metavar="LOG", help="Requests as JSON Lines: plain, gzip or xz.")],
    min_hit_rate: Annotated[str, typer.Option(metavar="R", help="The lowest rate that passes, such as 0.8 or 80%.")],
    as_json: AsJson = False,
    upstream: options.Upstreams = None,
    config: options.ConfigFile = None,
) -> None:
    """Exit with 1, and the causes, if a log as written falls short of a hit rate. Nothing is sent."""
    from rehit.explain.gate import judge, rate_of

    least = rate_of(min_hit_rate, "--min-hit-rate")
    explanation = explain_files([log], options.config_from(context))
    passes, verdict = judge(explanation, least)
    typer.echo(verdict, err=as_json)
    if as_json or not passes:
        show(explanation, as_json)
    raise typer.Exit(0 if passes else 1)
