"""Warns that `--mode observe` would send as they are conversations that depend on a stored layout."""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from rehit.plan.layout import UNTOUCHED, Layout
from rehit.proxy.logs import log
from rehit.store.layouts import LAYOUTS_FILE

# The table also holds rows that are no layout. Of JSON objects, only the untouched layout has no key.
_OBJECTS = """SELECT value FROM layouts WHERE substr(value, 1, 2) = CAST('{"' AS BLOB)"""


def warn_of_layouts(data_dir: Path) -> None:
    uri = f"{(data_dir / LAYOUTS_FILE).absolute().as_uri()}?mode=ro"
    with suppress(sqlite3.Error), closing(sqlite3.connect(uri, uri=True)) as connection:
        if any(_moves_text(value) for (value,) in connection.execute(_OBJECTS)):
            log.warning(
                "%s holds layouts of conversations whose text rehit moved. --mode observe does not repeat them, so"
                " any that still run with signed reasoning may be refused or lose it; use --mode drain until they end",
                data_dir,
            )


def _moves_text(stored: bytes) -> bool:
    try:
        return Layout.decode(stored) != UNTOUCHED
    except ValueError:
        return False
