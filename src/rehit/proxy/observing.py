"""Warns that `--mode observe` would send as they are conversations that depend on a stored layout."""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from rehit.config import Config
from rehit.plan.layout import UNTOUCHED, Layout
from rehit.proxy.logs import log
from rehit.store.layouts import LAYOUTS_FILE

# The table also holds rows that are no layout. Of JSON objects, only the untouched layout has no key.
_OBJECTS = """SELECT value FROM layouts WHERE substr(value, 1, 2) = CAST('{"' AS BLOB)"""


def warn_of_layouts(config: Config) -> None:
    """A shared store is not searched, since other replicas may add to it at any time."""
    if config.store or _holds_layouts(config.data_dir):
        log.warning(
            "%s layouts of conversations whose text rehit moved. --mode observe does not repeat them, so any that"
            " still run with signed reasoning may be refused or lose it; use --mode drain until they end",
            "the shared store may hold" if config.store else f"{config.data_dir} holds",
        )


def _holds_layouts(data_dir: Path) -> bool:
    uri = f"{(data_dir / LAYOUTS_FILE).absolute().as_uri()}?mode=ro"
    with suppress(sqlite3.Error), closing(sqlite3.connect(uri, uri=True)) as connection:
        return any(_moves_text(value) for (value,) in connection.execute(_OBJECTS))
    return False


def _moves_text(stored: bytes) -> bool:
    try:
        return Layout.decode(stored) != UNTOUCHED
    except ValueError:
        return False
