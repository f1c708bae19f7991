"""Flags that several commands share. Each defaults to None, so that a variable or rehit.toml can fill it in."""

from pathlib import Path
from typing import Annotated

import typer

from rehit.config import KEYS, Config, load_config

_POLICY = "What rehit may change"

ConfigFile = Annotated[
    Path | None, typer.Option("--config", metavar="FILE", help="Settings file. By default ./rehit.toml, if it exists.")
]
DataDir = Annotated[Path | None, typer.Option("--data-dir", metavar="DIR", help="Folder for the ledger and layouts.")]
HtmlFile = Annotated[Path | None, typer.Option(metavar="FILE", help="Write the dashboard as one self-contained page.")]
Store = Annotated[
    str | None, typer.Option("--store", metavar="URL", help="redis:// or rediss://, to share with other replicas.")
]
Upstreams = Annotated[
    list[str] | None,
    typer.Option(
        "--upstream",
        metavar="PROFILE=URL",
        help="Where requests go; also NAME:PROFILE=URL. Repeat for several. Replaces the three public APIs.",
    ),
]
Mode = Annotated[
    str | None,
    typer.Option("--mode", metavar="MODE", help="optimize (default), mark, observe or drain.", rich_help_panel=_POLICY),
]
Carrier = Annotated[
    str | None,
    typer.Option(
        "--carrier",
        metavar="CARRIER",
        help="auto (default), or user to carry changing values in <context> blocks only.",
        rich_help_panel=_POLICY,
    ),
]
RewriteSigned = Annotated[
    bool | None,
    typer.Option(
        "--rewrite-signed/--no-rewrite-signed",
        help="Also move text on models that bind reasoning to it. Such conversations then need rehit to resume.",
        rich_help_panel=_POLICY,
    ),
]
GeminiCache = Annotated[
    bool | None,
    typer.Option(
        "--gemini-cache/--no-gemini-cache",
        help="Keep Gemini's system prompt and tools in an explicit cache where that pays. Google bills its storage.",
        rich_help_panel=_POLICY,
    ),
]
Share = Annotated[
    bool | None,
    typer.Option(
        "--share/--no-share",
        help="Move machine details to the first user message, so that a team reads one cache entry.",
        rich_help_panel=_POLICY,
    ),
]
SharePaths = Annotated[
    bool | None,
    typer.Option(
        "--share-paths/--no-share-paths",
        help="Experimental: --share, and placeholders for machine paths in tools and the system prompt.",
        rich_help_panel=_POLICY,
    ),
]
KeepWarm = Annotated[
    bool | None,
    typer.Option(
        "--keep-warm/--no-keep-warm",
        help="Renew entries through a pause with billed pings, while that is expected to pay.",
        rich_help_panel=_POLICY,
    ),
]
KeepWarmBudget = Annotated[
    float | None,
    typer.Option(metavar="USD", help="Most to spend on pings a day, 1 by default.", rich_help_panel=_POLICY),
]
Coalesce = Annotated[
    bool | None,
    typer.Option(
        "--coalesce/--no-coalesce",
        help="Hold parallel requests on one cold prefix until the first one's response starts.",
        rich_help_panel=_POLICY,
    ),
]
CoalesceSeconds = Annotated[
    float | None, typer.Option(metavar="SECONDS", help="Longest such wait, 10 by default.", rich_help_panel=_POLICY)
]
Holdout = Annotated[
    str | None,
    typer.Option(
        metavar="SHARE",
        help="Leave this share of conversations untouched, such as 10%, to compare bills with and without rehit.",
        rich_help_panel=_POLICY,
    ),
]
Capture = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Append requests, prompt text included, to a log for replay, explain and check."),
]
Slots = Annotated[
    list[str] | None,
    typer.Option(
        "--slot",
        metavar="SPAN",
        help="A span of the system prompt that varies: tag:NAME, heading:TEXT or regex:PATTERN. Repeatable.",
        rich_help_panel=_POLICY,
    ),
]
Keep = Annotated[
    list[str] | None,
    typer.Option("--keep", metavar="SPAN", help="A span that never moves, in the same forms.", rich_help_panel=_POLICY),
]


def config_from(context: typer.Context, default_file: Path | None = None) -> Config:
    """Build the settings from a command's `config` parameter and those that are named as in `KEYS`."""
    file = context.params.get("config")
    flags = {name: value for name, value in context.params.items() if name in KEYS}
    return load_config(Path(file) if file else default_file, flags)
