"""The benchmark's own two servers: `upstream PORT`, which answers at once, and `relay PORT URL`, which only copies."""

import asyncio
import json
import sys
from collections.abc import Awaitable, Callable
from functools import cache

import aiohttp
import uvloop
from aiohttp import web

ANSWER = "The refund was approved and should arrive within five working days."

Handler = Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]
_NOT_RELAYED = {"host", "connection", "content-length", "transfer-encoding"}


def upstream() -> Handler:
    """It does not parse the body. Its usage follows the body's length, with nine tenths read from the cache."""
    # Imported here so that the relay's memory and start-up time are those of aiohttp alone.
    from benchmarks.overhead.traffic import FORMATS
    from rehit.prompt import Usage
    from rehit.simulator.replies import WRITERS
    from rehit.simulator.replies.draft import Draft
    from rehit.simulator.script import Answer
    from rehit.wire import wire_for

    @cache
    def reply(path: str, tokens: int) -> bytes | None:
        if not (wire := wire_for(path)):
            return None
        written = tokens // 20 if wire == "anthropic" else 0
        usage = Usage(tokens, cache_read_tokens=tokens * 9 // 10, cache_write_tokens=written, output_tokens=14)
        draft = Draft(
            request={"max_tokens": 1024},
            model=FORMATS[wire].model,
            answer=Answer(ANSWER),
            usage=usage,
            signed=False,
            serial=1,
            time=0,
        )
        return json.dumps(WRITERS[wire][0](draft)).encode()

    async def handle(request: web.BaseRequest) -> web.Response:
        size = sum([len(chunk) async for chunk in request.content.iter_any()])
        body = reply(request.path, size // 256 * 60)
        return web.Response(status=200 if body else 404, body=body, content_type="application/json")

    return handle


def relay(url: str) -> Handler:
    """It holds the whole request, as any proxy that reads one must, and streams the response."""
    session = aiohttp.ClientSession(url, connector=aiohttp.TCPConnector(limit=0), auto_decompress=False)

    async def handle(request: web.BaseRequest) -> web.StreamResponse:
        headers = {name: value for name, value in request.headers.items() if name.lower() not in _NOT_RELAYED}
        async with session.post(request.raw_path, headers=headers, data=await request.content.read()) as answer:
            response = web.StreamResponse(status=answer.status, headers=answer.headers)
            await response.prepare(request)
            async for chunk in answer.content.iter_any():
                await response.write(chunk)
            return response

    return handle


async def serve(kind: str, port: str, *arguments: str) -> None:
    server = web.Server({"upstream": upstream, "relay": relay}[kind](*arguments), access_log=None)
    listener = await asyncio.get_running_loop().create_server(server, "127.0.0.1", int(port))
    await listener.serve_forever()


if __name__ == "__main__":
    uvloop.run(serve(*sys.argv[1:]))
