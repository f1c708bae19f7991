"""One run: open a proxy, start the command, and say what happened once it has ended."""

import asyncio
import logging
import os
import secrets
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from aiohttp import web
from msgspec import Struct
from msgspec.structs import replace

from rehit.config import Config
from rehit.errors import UserError
from rehit.proxy.access import OWN_PREFIX
from rehit.proxy.server import opened
from rehit.report.summary import Summary, summarise
from rehit.run.child import find_program, run_child
from rehit.run.clients import launch_of
from rehit.run.launch import Launch
from rehit.run.routes import Routes
from rehit.store.ledger import Ledger

_DRAIN_SECONDS = 2
_MOST_WARNINGS = 10


class Ending(Struct, frozen=True):
    status: int
    summary: Summary
    """Of this run alone."""
    arrived: int
    """Requests on any path."""
    notes: list[str]


def run_command(config: Config, command: Sequence[str]) -> Ending:
    program = find_program(command[0])
    with TemporaryDirectory(prefix="rehit-run-") as folder, _held_warnings() as warnings:
        with closing(Ledger(Path(folder))) as own_ledger:
            status, arrived, launch = asyncio.run(_run(_private(config), program, command, own_ledger))
        summary = summarise(Path(folder))
    return Ending(status, summary, arrived, [*warnings, *launch.notes, *(launch.tips if summary.requests else ())])


async def _run(config: Config, program: str, command: Sequence[str], own_ledger: Ledger) -> tuple[int, int, Launch]:
    async with opened(config) as proxy:
        proxy.books.listeners.append(own_ledger.add)
        routes = Routes(proxy.url, config.upstreams, proxy.mount)
        # Unguessable, or any local program or web page could make this a relay to a host of its choice.
        page = f"{OWN_PREFIX}/{secrets.token_urlsafe()}"
        proxy.private_pages[page] = partial(_look_up, routes)
        routes.lookup_url = proxy.url + page
        launch = launch_of(command, os.environ, routes)
        return await run_child(program, launch), proxy.arrived, launch


def _look_up(routes: Routes, request: web.BaseRequest) -> web.Response:
    try:
        return web.Response(text=routes.stand_in(request.query.get("origin", "")))
    except UserError as error:
        return web.Response(status=400, text=str(error))


def _private(config: Config) -> Config:
    """The upstreams stay as they are, but the settings of a shared server do not apply."""
    node_bundle = os.environ.get("NODE_EXTRA_CA_CERTS", "")  # What the agent would have trusted, going direct.
    ca_bundle = config.ca_bundle or (Path(node_bundle) if os.path.isfile(node_bundle) else None)
    local = replace(config, host="127.0.0.1", port=0, client_token="", tls_cert=None, tls_key=None)
    return replace(local, ca_bundle=ca_bundle, drain_seconds=_DRAIN_SECONDS, warm=())


class _Holder(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.lines: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        line = record.getMessage().partition("\n")[0]
        if len(self.lines) < _MOST_WARNINGS and line not in self.lines:
            self.lines.append(line)


@contextmanager
def _held_warnings() -> Iterator[list[str]]:
    """The terminal is the command's until it ends."""
    holder = _Holder()
    logging.root.addHandler(holder)
    logging.captureWarnings(True)
    try:
        yield holder.lines
    finally:
        logging.captureWarnings(False)
        logging.root.removeHandler(holder)
