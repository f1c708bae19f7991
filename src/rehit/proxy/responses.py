"""What the caller gets: the upstream's response as it arrives, or an error of our own."""

from collections.abc import Callable

from aiohttp import web

from rehit.prompt import WireName
from rehit.proxy.headers import OUTCOME, end_to_end
from rehit.proxy.upstream import Answer
from rehit.wire.failures import error_body


def json_response(status: int, body: bytes) -> web.Response:
    return web.Response(status=status, body=body, content_type="application/json", headers={"Server": "rehit"})


def error_response(wire: WireName | None, status: int, message: str) -> web.Response:
    return json_response(status, error_body(wire, status, message))


class Relayed(web.StreamResponse):
    """An upstream's response on its way to the caller."""

    def __init__(self, answer: Answer, outcome: str = "") -> None:
        super().__init__(status=answer.status, reason=answer.reason, headers=end_to_end(answer.headers))
        if outcome:
            self.headers.add(OUTCOME, outcome)
        self._answer = answer
        # Headers and body go out in one write if both are here. Otherwise the headers do not wait.
        self._send_headers_immediately = not answer.arrived

    async def pump(self, request: web.BaseRequest, watch: Callable[[bytes], None] | None = None) -> None:
        await self.prepare(request)
        while chunk := await self._answer.read():
            try:
                await self.write(chunk)
            finally:
                if watch:
                    watch(chunk)
        if not self._answer.cut:
            await self.write_eof()
        elif request.transport:
            request.transport.close()  # Without the closing chunk, so that a cut stream looks cut.

    async def _write_headers(self) -> None:
        for name in ("Server", "Content-Type"):  # aiohttp has just filled these in.
            if name not in self._answer.headers:
                self.headers.popall(name, None)
        await super()._write_headers()
