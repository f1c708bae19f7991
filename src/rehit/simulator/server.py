"""The simulator as an HTTP provider on the loopback interface."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager
from typing import TypedDict, Unpack

from rehit.policy import Upstream
from rehit.simulator.accounts import NATIVE_UPSTREAMS
from rehit.simulator.cached_contents import PATH as CACHED_CONTENTS
from rehit.simulator.provider import SimulatedResponse, Simulator, refusal
from rehit.steps import Request
from rehit.wire import wire_for

_MAX_BODY_BYTES = 256 * 2**20


class ServerOptions(TypedDict, total=False):
    clock: Callable[[], float]
    """By default the real one."""
    received: list[Request]
    """Gains every request on a path that the simulator knows, refused or not."""
    upstream: Upstream
    """The provider to act as. By default, the one whose own format each request is in."""
    port: int


@asynccontextmanager
async def serving(simulator: Simulator | None = None, **options: Unpack[ServerOptions]) -> AsyncIterator[str]:
    """Serve all four formats, and give the base URL."""
    from aiohttp import web  # Slow to import, and the virtual clock has no use for it.

    provider = simulator or Simulator()

    async def handle(incoming: web.Request) -> web.StreamResponse:
        wire = wire_for(incoming.path) if incoming.method == "POST" else None
        if CACHED_CONTENTS.search(incoming.path):
            wire = "gemini"
        if wire is None:
            return await send(incoming, refusal(None, 404, "The simulator does not serve this path"))
        headers = {name.lower(): ",".join(incoming.headers.getall(name)) for name in incoming.headers}
        upstream = options.get("upstream", NATIVE_UPSTREAMS[wire])
        request = Request(upstream, wire, incoming.path, headers, await incoming.read(), incoming.query_string)
        if "received" in options:
            options["received"].append(request)
        response = provider.respond(request, options.get("clock", time.time)(), incoming.method)
        await asyncio.sleep(provider.latency)
        return await send(incoming, response)

    async def send(incoming: web.Request, response: SimulatedResponse) -> web.StreamResponse:
        headers = {"content-type": response.content_type}
        if len(response.chunks) == 1:
            return web.Response(status=response.status, headers=headers, body=response.body)
        outgoing = web.StreamResponse(status=response.status, headers=headers)
        await outgoing.prepare(incoming)
        for chunk in response.chunks:
            await outgoing.write(chunk)
        return outgoing

    app = web.Application(client_max_size=_MAX_BODY_BYTES)
    app.router.add_route("*", "/{path:.*}", handle)
    runner = web.AppRunner(app, access_log=None, handler_cancellation=True)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", options.get("port", 0)).start()
        yield f"http://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()


@contextmanager
def serving_in_thread(simulator: Simulator | None = None, **options: Unpack[ServerOptions]) -> Iterator[str]:
    """The same as `serving`, for blocking code."""
    url: Future[str] = Future()
    stop: Future[None] = Future()

    async def serve() -> None:
        async with serving(simulator, **options) as base:
            url.set_result(base)
            await asyncio.wrap_future(stop)

    with ThreadPoolExecutor(1) as pool:
        server = pool.submit(asyncio.run, serve())
        # A server that fails to start must not leave the caller waiting.
        server.add_done_callback(lambda ended: None if url.done() else url.set_exception(ended.exception()))
        try:
            yield url.result()
        finally:
            stop.set_result(None)
