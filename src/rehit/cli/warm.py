"""`rehit warm`: write the prefix that real requests will read."""

import json
import re
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from rehit.cli import options
from rehit.errors import UserError


def warm(
    context: typer.Context,
    requests: Annotated[
        list[Path], typer.Argument(metavar="REQUEST...", help="JSON requests or logs. The last request is warmed.")
    ],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="State the cost, and send nothing.")] = False,
    long: Annotated[bool, typer.Option("--long", help="Use the model's long lifetime.")] = False,
    model: Annotated[str | None, typer.Option(metavar="NAME", help="Warm for this model.")] = None,
    proxy: Annotated[
        str | None, typer.Option(metavar="URL", help="Go through this proxy. One on --data-dir is found unasked.")
    ] = None,
    key_variable: Annotated[
        str | None, typer.Option(metavar="NAME", help="Holds the key, in place of the provider's usual variable.")
    ] = None,
    header: Annotated[
        list[str] | None, typer.Option(metavar="NAME:VALUE", help="A header that real requests have. Repeatable.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    upstream: options.Upstreams = None,
    config: options.ConfigFile = None,
    data_dir: options.DataDir = None,
    mode: options.Mode = None,
    carrier: options.Carrier = None,
    rewrite_signed: options.RewriteSigned = None,
    share: options.Share = None,
    share_paths: options.SharePaths = None,
    slot: options.Slots = None,
    keep: options.Keep = None,
) -> None:
    """Write the prefix that real requests will read. The provider bills it. Exits 1 if nothing was cached."""
    settings, headers = options.config_from(context), dict(map(_header, header or ()))
    from rehit.engine.warming import Order
    from rehit.report.text import printable
    from rehit.warming.once import Warmer
    from rehit.warming.text import describe_outcome, describe_plan

    warmer = Warmer(requests, settings, proxy=proxy, model=model, key_variable=key_variable, headers=headers)
    warmed = warmer.run(Order(dry_run, long))
    if as_json:
        print(json.dumps(msgspec.to_builtins(warmed), indent=2))
    else:
        if warmed.proxy:
            typer.echo(
                f"Arranged by the proxy at {printable(warmed.proxy)}, with its settings and what it has learned."
            )
        elif "moved-learned" in warmed.changes:
            typer.echo("This prefix leaves out what differs between the samples. A proxy must have learned that too.")
        typer.echo(f"{printable(describe_plan(warmed))}\n{describe_outcome(warmed)}")
    raise typer.Exit(int(warmed.state == "not-cached"))


def _header(text: str) -> tuple[str, str]:
    if parts := re.fullmatch(r"([\w-]+): *([ -~]*)", text.strip(), re.ASCII):
        return parts[1], parts[2]
    raise UserError("--header: expected NAME:VALUE in ASCII, such as anthropic-beta:context-1m-2025-08-07")
