"""Fills in the page: one time range for the proxy to serve, or several in a file that needs no server."""

import sqlite3
from base64 import b64encode
from typing import NamedTuple
from urllib.parse import urlencode

from jinja2 import Environment, FunctionLoader, StrictUndefined

from rehit.dashboard import charts
from rehit.dashboard.conversations import RECENT_REQUESTS
from rehit.dashboard.export import csv_of
from rehit.dashboard.figures import Figures, read_figures
from rehit.dashboard.policy import asset, security_policy
from rehit.dashboard.timeline import span_of
from rehit.report.losses import advice_for
from rehit.report.text import counted, percent, printable
from rehit.report.trial_text import describe_observed
from rehit.report.window import Window, window_of

_RANGES = ("1h", "24h", "7d", "30d")
_MOST_ROWS = 100


class View(NamedTuple):
    name: str
    figures: Figures | None
    csv_link: str


def live_page(ledger: sqlite3.Connection, window: Window, since: str, until: str) -> str:
    """`since` and `until` are the window as the visitor wrote it."""
    link = "?" + urlencode({"since": since, "until": until, "format": "csv"})
    view = View("custom" if until else since or "All", read_figures(ledger, window, _MOST_ROWS), link)
    links = {name: f"?since={name}" for name in _RANGES} | {"All": "?"}
    return _render([view], links, live=True, narrowed=bool(since or until), since=since, until=until, note="")


def file_page(ledger: sqlite3.Connection, window: Window, note: str = "") -> str:
    """The shorter ranges count back from the last request."""
    windows = {}
    if span := span_of(ledger, window):
        first, last = span
        for name in _RANGES:
            since = window_of(name, None, last).since or 0.0
            if last - since < (last - first) / 2:  # Else it would say little more than the whole.
                windows[name] = Window(since, window.until)
    views = [
        _embedded(name, read_figures(ledger, each, _MOST_ROWS)) for name, each in (windows | {"All": window}).items()
    ]
    links = {view.name: f"#range-{view.name}" for view in views}
    return _render(views, links if windows else {}, live=False, narrowed=any(window), note=note)


def _embedded(name: str, figures: Figures | None) -> View:
    return View(name, figures, f"data:text/csv;base64,{b64encode(csv_of(figures)).decode()}")


def _render(views: list[View], links: dict[str, str], live: bool, **values: object) -> str:
    templates = Environment(
        loader=FunctionLoader(asset), autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    templates.filters.update(
        dollars=charts.short_dollars, percent=percent, text=printable, counted=counted, compact=charts.compact
    )
    templates.filters.update(commas="{:,}".format, advice=advice_for, observed=describe_observed)
    templates.globals.update(charts=charts, asset=asset, recent_requests=RECENT_REQUESTS)
    policy = security_policy(live)
    return templates.get_template("page.html").render(views=views, links=links, live=live, policy=policy, **values)
