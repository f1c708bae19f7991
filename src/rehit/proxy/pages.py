"""Our own pages under /_rehit: the dashboard, metrics and health."""

import asyncio
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from aiohttp import web

from rehit.config import Config
from rehit.errors import UserError
from rehit.proxy import metrics
from rehit.proxy.access import OWN_PREFIX, refusal_of
from rehit.proxy.responses import error_response, json_response
from rehit.report.window import window_of

_PATIENCE = 120
_HEADERS = {
    "Server": "rehit",
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class Pages:
    def __init__(self, config: Config) -> None:
        self._config = config
        self.metrics = metrics.Metrics()
        # One page at a time, and never on the threads that requests wait for.
        self._reader = ThreadPoolExecutor(1, "rehit-dashboard")

    async def answer(self, request: web.BaseRequest, draining: bool) -> web.Response:
        if (refusal := refusal_of(request, self._config)) is not None:
            return refusal
        match request.path.removeprefix(OWN_PREFIX) if request.method in ("GET", "HEAD") else None:
            case "/health":
                return (
                    json_response(503, b'{"status":"draining"}') if draining else json_response(200, b'{"status":"ok"}')
                )
            case "/metrics":
                body = await asyncio.to_thread(self.metrics.snapshot().exposition)
                return _response(body, {"Content-Type": metrics.CONTENT_TYPE})
            case "" | "/":
                return await self._dashboard(
                    *(request.query.get(name, "").strip() for name in ("format", "since", "until"))
                )
        return error_response(None, 404, f"rehit has no such page; try GET {OWN_PREFIX}, or its /metrics or /health")

    async def _dashboard(self, form: str, since: str, until: str) -> web.Response:
        from rehit.dashboard.policy import security_policy

        try:
            if form not in ("", "html", "csv"):
                raise UserError("format: expected html or csv")
            window_of(since, until, time.time())
        except UserError as error:
            return _problem(400, str(error))
        try:
            body = await asyncio.wrap_future(self._reader.submit(self._render, form, since, until))
        except subprocess.CalledProcessError as error:
            return _problem(503, error.stderr.decode(errors="replace").strip().rpartition("\n")[2] or "reading failed")
        except subprocess.TimeoutExpired:
            return _problem(503, f"reading the ledger took over {_PATIENCE} s; choose a shorter time range")
        except OSError as error:
            return _problem(503, f"cannot start a process to read the ledger: {error.strerror}")
        if form == "csv":
            saving = {"Content-Disposition": 'attachment; filename="rehit.csv"'}
            return _response(body, {"Content-Type": "text/csv; charset=utf-8", **saving})
        policy = f"{security_policy(live=True)}; frame-ancestors 'none'"
        return _response(body, {"Content-Type": "text/html; charset=utf-8", "Content-Security-Policy": policy})

    def _render(self, form: str, since: str, until: str) -> bytes:
        """In a process of its own: a thread would take the interpreter from the event loop for 5 ms at a time."""
        command = [sys.executable, "-P", "-m", "rehit.dashboard", form, str(self._config.data_dir), since, until]
        return subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_PATIENCE, check=True
        ).stdout


def _response(body: bytes, headers: dict[str, str], status: int = 200) -> web.Response:
    return web.Response(status=status, body=body, headers=_HEADERS | headers)


def _problem(status: int, message: str) -> web.Response:
    return _response(f"{message}\n".encode(errors="replace"), {"Content-Type": "text/plain; charset=utf-8"}, status)
