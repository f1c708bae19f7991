"""Opens the port, sorts the requests that arrive, and drains them on the way out."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress

from aiohttp import web

from rehit.config import Config
from rehit.errors import UserError
from rehit.policy import Upstream
from rehit.proxy import access
from rehit.proxy.books import Books
from rehit.proxy.call import Call
from rehit.proxy.headers import CLIENT_TOKEN
from rehit.proxy.logs import DiscreetLogger, log
from rehit.proxy.pages import Pages
from rehit.proxy.routing import NoRouteError, Router
from rehit.proxy.timers import Timers
from rehit.proxy.tls import server_context
from rehit.proxy.upstream import Client
from rehit.proxy.warming import warm_page
from rehit.steps import Save
from rehit.warming import remote

_BACKLOG = 4096
_MAX_HEADER = 2**16
_DRAIN_POLL = 0.02


@asynccontextmanager
async def running(config: Config) -> AsyncIterator[str]:
    """Give the base URL of an `opened` proxy."""
    async with opened(config) as proxy:
        await proxy.books.run(Save({remote.ADDRESS_ROW: proxy.url.encode()}, replace=True))  # For `rehit warm`.
        yield proxy.url


@asynccontextmanager
async def opened(config: Config) -> AsyncIterator["Proxy"]:
    """On exit, wait for open calls and flush the ledger; cancel the task to stop waiting."""
    tls = server_context(config.tls_cert, config.tls_key) if config.tls_cert else None
    async with AsyncExitStack() as stack:
        client = Client(config)
        stack.push_async_callback(client.close)
        books = Books(config)
        stack.callback(books.close)
        stack.push_async_callback(books.sampler.close)
        timers = Timers(config, client, books)
        proxy = Proxy(config, client, books, timers)
        try:
            listener = await asyncio.get_running_loop().create_server(
                proxy.server, config.host, config.port, ssl=tls, backlog=_BACKLOG
            )
        except (OSError, UnicodeError) as error:
            raise UserError(f"cannot listen on --host {config.host} --port {config.port}: {_cause(error)}") from None
        stack.push_async_callback(proxy.drain)
        stack.callback(listener.close)
        await books.load_prices()  # Requests are served meanwhile.
        host, port = listener.sockets[0].getsockname()[:2]
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        proxy.url = f"{'https' if tls else 'http'}://{f'[{host}]' if ':' in host else host}:{port}"
        timers.start()
        stack.push_async_callback(timers.close)  # Nothing new is sent while draining.
        yield proxy


def _cause(error: Exception) -> str:
    number = getattr(error, "errno", None) or 0
    return os.strerror(number).lower() if number > 0 else "no such address here"


class Proxy:
    def __init__(self, config: Config, client: Client, books: Books, timers: Timers) -> None:
        self._timers = timers
        self._config = config
        self._client = client
        self.books = books
        self._pages = Pages(config)
        books.listeners.append(self._pages.metrics.add)
        self._router = Router(config.upstreams)
        self._calls: set[asyncio.Task[object]] = set()
        self._draining = False
        self.url = ""
        self.arrived = 0
        """How many requests have come for an upstream."""
        self.private_pages: dict[str, Callable[[web.BaseRequest], web.Response]] = {}
        """By paths that are secrets, and so need no token."""
        self.server = web.Server(
            self._handle,
            handler_cancellation=True,
            auto_decompress=False,
            access_log=None,
            logger=DiscreetLogger("rehit.http", "WARNING"),
            max_line_size=_MAX_HEADER,
            max_field_size=_MAX_HEADER,
        )

    def mount(self, name: str, upstream: Upstream) -> None:
        self._client.add(upstream)
        self._router.mount(name, upstream)

    async def drain(self) -> None:
        """aiohttp's own shutdown stops reading at once, which would strand a body that is still arriving."""
        self._draining = True
        if self._calls:
            log.info("waiting up to %g s for %d open calls", self._config.drain_seconds, len(self._calls))
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(self._config.drain_seconds):
                    while self._calls or self._has_unsent_bytes():
                        await asyncio.sleep(_DRAIN_POLL)
        finally:
            for connection in self.server.connections:
                if connection.transport:
                    connection.transport.abort()  # This cancels its call, if it has one.
            await asyncio.gather(*self._calls, return_exceptions=True)
            await self.server.shutdown(1)

    def _has_unsent_bytes(self) -> bool:
        return any(each.transport and each.transport.get_write_buffer_size() for each in self.server.connections)

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        call = Call(request, self.books.clock)
        if page := self.private_pages.get(call.path):
            return page(request)
        if call.path == remote.PATH and not self._draining:
            return await warm_page(request, self._config, self.url, self.books.engine, self._timers)
        if f"{call.path}/".startswith(f"{access.OWN_PREFIX}/"):
            return await self._pages.answer(request, self._draining)
        self.arrived += 1
        task = asyncio.current_task()
        assert task
        self._calls.add(task)
        task.add_done_callback(self._calls.discard)
        try:
            return await self._answer(request, call)
        finally:
            call.finish(self.books)

    async def _answer(self, request: web.BaseRequest, call: Call) -> web.StreamResponse:
        if not access.may_relay(request, self._config):
            return call.refuse(401, f"this rehit needs its client token in the {CLIENT_TOKEN} header")
        if self._draining:
            response = call.refuse(503, "rehit is shutting down; try again")
            response.force_close()
            return response
        if "websocket" in request.headers.get("Upgrade", "").lower():
            return call.refuse(426, "rehit does not relay WebSockets; use HTTP")
        try:
            route = self._router.route(call.path)
        except NoRouteError as error:
            return call.refuse(404, str(error))
        return await call.relay(route, self._client, self.books)
