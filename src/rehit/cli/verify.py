"""`rehit verify`: does the model still know its instructions?"""

import io
import json
import re
import sys
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from rehit.cli import options
from rehit.errors import UserError


def verify(
    context: typer.Context,
    request: Annotated[Path, typer.Argument(metavar="REQUEST", help="A request as JSON, or a log that ends with one.")],
    questions: Annotated[
        Path | None, typer.Option(metavar="FILE", help="CSV or JSON with `question` and `expected`.")
    ] = None,
    dedup: Annotated[bool, typer.Option("--dedup", help="Go through a gateway, sending the prompt by hash.")] = False,
    gateway: Annotated[str, typer.Option(metavar="URL", help="The same, through a gateway that is running.")] = "",
    stateful: Annotated[bool, typer.Option("--stateful", help="Try the upstream as if declared `stateful`.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    upstream: options.Upstreams = None,
    config: options.ConfigFile = None,
    mode: options.Mode = None,
    carrier: options.Carrier = None,
    rewrite_signed: options.RewriteSigned = None,
    share: options.Share = None,
    share_paths: options.SharePaths = None,
    slot: options.Slots = None,
    keep: options.Keep = None,
) -> None:
    """Ask the model questions with and without rehit's changes. The provider bills them. Exits 1 on a drop."""
    settings = options.config_from(context)
    if gateway and not re.fullmatch(r"https?://[\w.:\[\]-]+(/[\w./-]*)?", gateway, re.ASCII):
        raise UserError("--gateway: expected its base URL, such as http://127.0.0.1:8787")
    if stateful:
        declared = tuple(msgspec.structs.replace(each, stateful=True) for each in settings.upstreams)
        settings = msgspec.structs.replace(settings, upstreams=declared)
    from rehit.report.text import plain_console
    from rehit.verify.comparison import compare
    from rehit.verify.questions import read_questions
    from rehit.verify.sample import Sample
    from rehit.verify.text import print_comparison

    own = read_questions(questions) if questions else []
    result = compare(Sample(request, settings), own, settings, dedup=dedup, gateway=gateway)
    if as_json:
        print(json.dumps(msgspec.to_builtins(result), indent=2))
    else:
        if isinstance(sys.stdout, io.TextIOWrapper):  # A model may answer in letters that the terminal lacks.
            sys.stdout.reconfigure(errors="backslashreplace")
        print_comparison(result, plain_console())
    raise typer.Exit(int(result.dropped))
