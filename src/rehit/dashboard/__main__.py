"""Writes one live page to standard output, for the proxy: `python -m rehit.dashboard FORMAT DIR SINCE UNTIL`."""

import os
import sys
import time
from pathlib import Path


def main(form: str, data_dir: str, since: str, until: str) -> None:
    if hasattr(os, "nice"):
        os.nice(5)  # Traffic comes first, even during these imports.
    from rehit.dashboard.export import csv_of
    from rehit.dashboard.figures import read_figures
    from rehit.dashboard.page import live_page
    from rehit.errors import UserError
    from rehit.report.reading import reading
    from rehit.report.window import window_of

    try:
        window = window_of(since, until, time.time())
        with reading([Path(data_dir)], window) as ledger:
            is_csv = form == "csv"
            body = csv_of(read_figures(ledger, window)) if is_csv else live_page(ledger, window, since, until).encode()
    except UserError as error:
        sys.exit(str(error))
    sys.stdout.buffer.write(body)


if __name__ == "__main__":
    main(*sys.argv[1:])
