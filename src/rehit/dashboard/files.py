"""Writes the dashboard to files."""

from collections.abc import Sequence
from pathlib import Path

from rehit.dashboard.export import csv_of
from rehit.dashboard.figures import read_figures
from rehit.dashboard.page import file_page
from rehit.errors import UserError
from rehit.report.reading import reading
from rehit.report.window import Window

_SQLITE = b"SQLite format 3"


def write_files(
    data_dirs: Sequence[Path], window: Window, html: Path | None, csv: Path | None = None, note: str = ""
) -> list[Path]:
    """Return the paths written. `note` stands at the top of the page."""
    if html and csv and html.resolve() == csv.resolve():
        raise UserError("--html and --csv name the same file")
    contents = {}
    with reading(data_dirs, window) as ledger:
        if html:
            contents[html.expanduser()] = file_page(ledger, window, note).encode()
        if csv:
            contents[csv.expanduser()] = csv_of(read_figures(ledger, window))
    for path, content in contents.items():
        try:
            if _is_database(path):
                raise UserError(f"{path} is a database, so it was not overwritten")
            path.write_bytes(content)
        except OSError as error:
            raise UserError(f"cannot write {path}: {error.strerror}") from None
    return list(contents)


def _is_database(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_SQLITE)) == _SQLITE
