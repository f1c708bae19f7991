"""One request's way through the proxy."""

import asyncio
import time
from collections.abc import Callable
from functools import partial

from aiohttp import StreamReader, web
from msgspec.structs import replace

from rehit.dedup.gateway import UnrestorableError, is_packed
from rehit.dedup.protocol import HELD, HOLD, RESEND
from rehit.engine import Exchange
from rehit.prompt import Record, WireName
from rehit.proxy import bodies
from rehit.proxy.books import Books
from rehit.proxy.headers import OUTCOME, content_coding, for_upstream
from rehit.proxy.logs import log_unread, outcome_of
from rehit.proxy.responses import Relayed, error_response, json_response
from rehit.proxy.routing import Route
from rehit.proxy.upstream import Answer, Client, UnreachableError
from rehit.scopes import scope_of
from rehit.steps import Reply, Request
from rehit.wire import wire_for
from rehit.wire.codings import TooLargeError
from rehit.wire.tap import Tap


class _Clock:
    """It stops with the response, since settling comes later. It stands apart so that no cycle keeps a body alive."""

    def __init__(self, running: Callable[[], float]) -> None:
        self._running, self._stopped_at = running, 0.0

    def __call__(self) -> float:
        return self._stopped_at or self._running()

    def stop(self) -> None:
        self._stopped_at = self._running()


class Call:
    """With a wire format it goes through the engine; without one it streams through unread."""

    def __init__(self, request: web.BaseRequest, clock: Callable[[], float]) -> None:
        self._request, self._clock = request, _Clock(clock)
        self._started = time.monotonic()
        # Split by hand, since a URL parser would normalise the escapes.
        self.path, mark, query = request.raw_path.partition("?")
        self._query = mark + query
        self._wire = self._wire_at(self.path)
        self._answer: Answer | None = None
        self._exchange: Exchange | None = None
        self._tap: Tap | None = None
        self._sample: Callable[[Record], None] | None = None
        self._capture: Callable[[Record], None] | None = None
        self._status = 0
        self._ending = ""
        self._restored = False
        self._held: dict[str, str] = {}

    def refuse(self, status: int, message: str) -> web.Response:
        self._status, self._ending = status, message
        response = error_response(self._wire, status, message)
        response.headers.update(self._held)
        return response

    async def relay(self, route: Route, client: Client, books: Books) -> web.StreamResponse:
        self._wire = self._wire_at(route.path)
        try:
            if self._wire:
                return await self._relay_read(self._wire, route, client, books)
            if is_packed(self._request.headers):
                raise UnrestorableError("rehit restores no references on this path")
            await bodies.invite_body(self._request)
            body = self._request.content if self._request.body_exists else None
            return await self._pump(await self._send(route, client, body))
        except UnreachableError as error:
            return self.refuse(502, str(error))
        except UnrestorableError as error:
            return self.refuse(RESEND, f"{error}; send the request in full")
        except TooLargeError:
            return self.refuse(413, f"the request is over rehit's limit of {bodies.MAX_BODY // 2**20} MB")
        except web.RequestPayloadError:
            return self.refuse(400, "the request's body is not valid HTTP")
        except (asyncio.CancelledError, ConnectionError):
            self._ending = "the caller's connection closed"
            raise

    def finish(self, books: Books) -> None:
        """Call this once, however the request ended."""
        self._clock.stop()
        if self._answer:
            self._answer.close()
        if self._exchange:
            books.settle_soon(self._settle, self._ending, self._exchange.spends)
        else:
            seconds = time.monotonic() - self._started
            log_unread(self._status, self._request.method, self.path, seconds, self._ending or "relayed unread")

    def _wire_at(self, path: str) -> WireName | None:
        return wire_for(path) if self._request.method == "POST" else None

    async def _relay_read(self, wire: WireName, route: Route, client: Client, books: Books) -> web.StreamResponse:
        headers = self._request.headers
        raw = await bodies.read_body(self._request)
        body = await bodies.decoded_body(raw, content_coding(headers))
        request = Request(route.upstream, wire, route.path, headers, body, self._query[1:])
        if (packed := is_packed(headers, body) or is_packed({}, raw)) or HOLD in headers:
            body, self._held[HELD] = books.holder.receive(books.engine.label(scope_of(request)), headers, body or raw)
            if packed:
                request, raw, self._restored = replace(request, body=body), body, True
        self._exchange = exchange = books.engine.exchange(request, self._clock)

        async def send(changed: bytes | None) -> Reply:
            answer = await self._send(route, client, raw if changed is None else changed, changed is not None)
            return await answer.reply()

        ask = partial(client.ask, route=route, query=request.query, headers=headers)
        self._sample = partial(books.sampler.consider, request, exchange, ask=ask)
        self._capture = partial(books.capture.add, request) if books.capture else None
        own = await exchange.run_async(books.run, send, ask)
        outcome = outcome_of(exchange.changes, exchange.restraint)
        if own:
            self._status = own.status
            response = json_response(own.status, own.body)
            response.headers[OUTCOME] = outcome
            response.headers.update(self._held)
            return response
        assert self._answer, "the engine either sends or answers"
        self._tap = Tap(wire, self._answer.headers.get("Content-Type", ""), content_coding(self._answer.headers))
        return await self._pump(self._answer, outcome)

    async def _send(
        self, route: Route, client: Client, body: bytes | StreamReader | None, changed: bool = False
    ) -> Answer:
        if self._answer:
            self._answer.close()
        headers = for_upstream(self._request.headers, changed or self._restored)
        if self._restored:
            headers["Content-Type"] = "application/json"
        self._answer = await client.send(self._request.method, route, self._query, headers, body)
        return self._answer

    async def _pump(self, answer: Answer, outcome: str = "") -> web.StreamResponse:
        self._status = answer.status
        response = Relayed(answer, outcome)
        response.headers.update(self._held)
        await response.pump(self._request, self._tap.feed if self._tap else None)
        if answer.cut:
            self._ending = "the upstream cut the response"
        return response

    def _settle(self) -> Record:
        assert self._exchange
        if self._tap is None:
            return self._exchange.settle(self._status, None, False)
        watcher = self._tap.watcher
        watcher.close()
        record = self._exchange.settle(self._status, watcher.usage, watcher.signed)
        if self._capture:
            self._capture(record)
        if self._sample:
            self._sample(record)
        return record
