"""`rehit serve`: the proxy."""

from pathlib import Path
from typing import Annotated, Any

import typer

from rehit.cli import options


def _network(metavar: str, description: str) -> Any:
    return typer.Option(metavar=metavar, help=description, rich_help_panel="Network")


def serve(
    context: typer.Context,
    upstream: options.Upstreams = None,
    config: options.ConfigFile = None,
    data_dir: options.DataDir = None,
    store: options.Store = None,
    retention_days: Annotated[
        float | None, typer.Option(metavar="DAYS", help="Delete older ledger rows. By default all are kept.")
    ] = None,
    quiet: Annotated[bool | None, typer.Option("--quiet/--no-quiet", help="Log warnings only.")] = None,
    verify_every: Annotated[
        int | None, typer.Option(metavar="N", help="Probe every Nth rewritten turn, with two more billed requests.")
    ] = None,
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
    holdout: options.Holdout = None,
    capture: options.Capture = None,
    slot: options.Slots = None,
    keep: options.Keep = None,
    port: Annotated[int | None, _network("NUMBER", "8787 by default; 0 picks a free one.")] = None,
    host: Annotated[str | None, _network("ADDRESS", "Address to bind, 127.0.0.1 by default.")] = None,
    client_token: Annotated[str | None, _network("TOKEN", "Callers must send it in x-rehit-token.")] = None,
    admin_token: Annotated[str | None, _network("TOKEN", "Bearer token for the pages under /_rehit.")] = None,
    allow_host: Annotated[list[str] | None, _network("NAME", "A host name that those pages answer to.")] = None,
    tls_cert: Annotated[Path | None, _network("FILE", "Serve HTTPS with this PEM certificate chain.")] = None,
    tls_key: Annotated[Path | None, _network("FILE", "Its private key, if that is a separate file.")] = None,
    ca_bundle: Annotated[Path | None, _network("FILE", "More certificate authorities to trust upstream.")] = None,
    drain_seconds: Annotated[float | None, _network("SECONDS", "Wait for open calls on exit, 900 by default.")] = None,
) -> None:
    """Run the proxy."""
    settings = options.config_from(context)
    from rehit.proxy.process import serve_until_stopped

    serve_until_stopped(settings)
