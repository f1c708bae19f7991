"""`wrap(client, dedup=True)`: the sender of the dedup protocol, on requests of httpx2 or httpx."""

import hmac
import logging
import os
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec

from rehit.dedup.protocol import HELD
from rehit.dedup.sender import Sender, Turn
from rehit.dedup.settings import Settings, read_settings
from rehit.errors import UserError
from rehit.steps import StoreError
from rehit.store.secret import load_secret
from rehit.wire.codings import OF_THE_BYTES

_log = logging.getLogger("rehit")
_CREDENTIALS = ("x-api-key", "authorization", "x-goog-api-key", "api-key")


class Dedup:
    def __init__(self, settings: Settings, stats: Path | None, key: bytes) -> None:
        self._sender = Sender(settings)
        self._stats, self._key = stats, key

    def send(self, client: Any, request: Any, **settings: Any) -> Any:
        turn = self._turn(request)
        while True:
            response = client.send(_request_for(turn, request), **settings)
            if self._ends(turn, response):
                return response
            response.close()

    async def send_async(self, client: Any, request: Any, **settings: Any) -> Any:
        turn = self._turn(request)
        while True:
            response = await client.send(_request_for(turn, request), **settings)
            if self._ends(turn, response):
                return response
            await response.aclose()

    def _turn(self, request: Any) -> Turn:
        receiver = hash((str(request.url), *map(request.headers.get, _CREDENTIALS)))
        return self._sender.turn(receiver, request.content)

    def _ends(self, turn: Turn, response: Any) -> bool:
        ends = turn.answered(response.headers.get(HELD))
        if ends and self._stats:
            self._record(turn, self._stats)
        return ends

    def _record(self, turn: Turn, path: Path) -> None:
        prompt = b"".join(piece.data for piece in turn.prompt)
        row = {
            "turn": turn.number,
            "length": len(prompt),
            "hash": hmac.digest(self._key, prompt, "sha256")[:12].hex() if prompt else "",
            "deduped": turn.reason in ("unchanged", "edited"),
            "reason": turn.reason,
            "sent": turn.sent,
        }
        try:
            with path.open("ab") as file:
                file.write(msgspec.json.encode(row) + b"\n")
        except OSError as error:
            _log.warning("cannot write %s: %s", path, error.strerror)


def dedup_for(option: object, data_dir: Path) -> Dedup | None:
    if not isinstance(option, bool | Mapping):
        raise UserError("dedup: expected True, or a dict of settings")
    values = {"enabled": option} if isinstance(option, bool) else dict(option)
    stats = values.pop("stats", None)
    if unknown := [key for key in values if key not in Settings.__struct_fields__]:
        raise UserError(f"dedup: unknown key {unknown[0]!r}; expected {', '.join(Settings.__struct_fields__)} or stats")
    if not isinstance(stats, str | os.PathLike | None):
        raise UserError("dedup: stats must be a path")
    settings = read_settings(values, "dedup")
    path = Path(stats).expanduser().absolute() if stats else None
    return _shared(settings, path, data_dir) if settings.enabled else None


@lru_cache(16)
def _shared(settings: Settings, stats: Path | None, data_dir: Path) -> Dedup:
    """People wrap per request, and what a gateway has said must outlast that."""
    try:
        return Dedup(settings, stats, load_secret(data_dir) if stats else b"")
    except StoreError:
        return Dedup(settings, stats, os.urandom(32))


def _request_for(turn: Turn, given: Any) -> Any:
    body, added = turn.attempt.body, turn.attempt.headers
    stale = (*added, *(() if body is None else OF_THE_BYTES))
    headers = [(name, value) for name, value in given.headers.raw if name.decode().lower() not in stale]
    request = type(given)(given.method, given.url, headers=[*headers, *added.items()], content=body or given.content)
    request.extensions = given.extensions
    return request
