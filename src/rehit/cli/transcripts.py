"""The flags of `rehit report` that choose transcripts."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rehit.config import Config

if TYPE_CHECKING:
    from rehit.transcripts.summary import Transcripts

Paths = Annotated[
    list[Path] | None,
    typer.Option(
        "--transcripts",
        metavar="PATH",
        help="A transcript of Claude Code or Pi, or a folder of them. By default their usual folders.",
    ),
]
Skip = Annotated[bool, typer.Option("--no-transcripts", help="Do not look in the usual folders.")]


def wants_usual(context: typer.Context, settings: Config) -> bool:
    """Someone who names a data folder is asking about that ledger, not about their own sessions."""
    is_named = context.params["data_dirs"] or settings.data_dir != Config().data_dir
    return not (is_named or context.params["no_transcripts"])


def chosen(context: typer.Context, settings: Config) -> "Transcripts | None":
    from rehit.providers.rulebook import Rulebook
    from rehit.report.window import window_of
    from rehit.transcripts.summary import read_transcripts

    flags = context.params
    named = [Path(path) for path in flags["transcripts"] or ()]
    window = window_of(flags["since"], flags["until"], time.time())
    return read_transcripts(named, Rulebook(settings.rules), window, or_usual=wants_usual(context, settings))
