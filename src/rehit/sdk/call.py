"""One request's way through a wrapped client. Requests and responses are those of httpx2 or httpx."""

import sys
import time
from collections.abc import AsyncIterator, Iterator
from typing import Any

from rehit.labels import LABEL_HEADER
from rehit.prompt import Record, WireName
from rehit.sdk.finalisers import when_safe
from rehit.sdk.hook import Hook
from rehit.sdk.kinds import StandIn
from rehit.steps import NOT_FOR_AN_ASK, Ask, Reply, Request
from rehit.wire import wire_for
from rehit.wire.codings import OF_THE_BYTES
from rehit.wire.tap import Tap

_OF_AN_AWS_SIGNATURE = ("authorization", "x-amz-date", "x-amz-content-sha256", "x-amz-security-token")


def wire_of(request: Any) -> WireName | None:
    return wire_for(_target(request)[0]) if request.method == "POST" else None


class Call:
    """All that the blocking and the async client do alike, which is all but the waiting."""

    def __init__(self, hook: Hook, wire: WireName, request: Any, login: object) -> None:
        """`login` is what will add a credential to the request after us, if anything will."""
        self._hook, self._wire, self._request = hook, wire, request
        path, query = _target(request)
        headers = dict(request.headers.items())
        self.is_aws_signed = headers.get("authorization", "").startswith("AWS4-")
        if label := hook.options.label:
            headers.setdefault(LABEL_HEADER, label)
        if login is not None:
            headers.setdefault("authorization", hook.books.name_of(login))
        self.exchange = hook.books.engine.exchange(
            Request(hook.upstream(request.url), wire, path, headers, request.content, query), time.time
        )
        self._address_label(headers.get(LABEL_HEADER, ""))
        self.response: Any = None
        """The latest from the upstream."""
        self._status = 0
        self._tap: Tap | None = None
        self._ended = False

    def request_with(self, body: bytes | None) -> Any:
        """With a new body, an AWS signature is left off, and has to be made again."""
        given = self._request
        if body is None:
            return given
        request = type(given)(given.method, given.url, headers=self._headers_without(OF_THE_BYTES), content=body)
        request.extensions = given.extensions  # The timeouts, which the SDK may still change.
        return request

    def request_for(self, step: Ask) -> Any:
        """Return a request of rehit's own. An AWS signature is left off here too."""
        given = self._request
        url = given.url.copy_with(raw_path=step.target(_target(given)[1]).encode())
        headers = [*self._headers_without(OF_THE_BYTES + NOT_FOR_AN_ASK), (b"content-type", b"application/json")]
        request = type(given)(step.method, url, headers=headers, content=step.body)
        request.extensions = {"timeout": dict.fromkeys(("connect", "read", "write", "pool"), step.timeout)}
        return request

    def answer(self, own: Reply | None) -> Any:
        """Return the response for the SDK. The call ends when its body has passed, or is closed or dropped."""
        response, self.response = self.response, None
        if own:
            library = sys.modules[type(self._request).__module__.partition(".")[0]]
            headers = {"content-type": "application/json"}
            response = library.Response(own.status, headers=headers, content=own.body, request=self._request)
        self._status = response.status_code
        content_type = response.headers.get("content-type", "")
        if hasattr(response, "_content"):  # Already read, and so decoded.
            self._tap = Tap(self._wire, content_type, "")
            self._tap.feed(response.content)
            self.end()
        else:
            self._tap = Tap(self._wire, content_type, response.headers.get("content-encoding", ""))
            response.stream = _Body(response.stream, self._tap, self)
        return response

    def broke_off(self, error: Exception) -> Reply:
        """We could not read an error's body. The SDK is to see its status, and then meet the same fault."""
        response = self.response
        response.stream = _Broken(response.stream, error)
        response.is_stream_consumed = response.is_closed = False
        return Reply(response.status_code)

    def end(self) -> None:
        if not self._ended:
            self._ended = True
            when_safe(lambda: self._hook.record(self._settle, self.exchange.spends))

    def _address_label(self, label: str) -> None:
        """A gateway keeps the ledger, and so is told the label. No other host is, unless a signature covers it."""
        headers = self._request.headers
        if label and self._hook.options.dedup:
            self._request.headers = type(headers)(
                [*self._headers_without((LABEL_HEADER,)), (LABEL_HEADER, label.encode())]
            )
        elif label and not self.is_aws_signed:
            headers.pop(LABEL_HEADER, None)

    def _headers_without(self, names: tuple[str, ...]) -> list[tuple[bytes, bytes]]:
        stale = names + _OF_AN_AWS_SIGNATURE if self.is_aws_signed else names
        return [(name, value) for name, value in self._request.headers.raw if name.decode().lower() not in stale]

    def _settle(self) -> Record:
        if self._tap is None:
            return self.exchange.settle(self._status, None, False)
        watcher = self._tap.watcher
        watcher.close()
        return self.exchange.settle(self._status, watcher.usage, watcher.signed)


class _Body(StandIn):
    """A response's byte stream, watched as it passes."""

    __slots__ = ("_call", "_tap")

    def __init__(self, stream: Any, tap: Tap, call: Call) -> None:
        self.inner, self._tap, self._call = stream, tap, call

    def __iter__(self) -> Iterator[bytes]:
        try:
            for chunk in self.inner:
                self._tap.feed(chunk)
                yield chunk
        finally:
            self._call.end()

    async def __aiter__(self) -> AsyncIterator[bytes]:
        try:
            async for chunk in self.inner:
                self._tap.feed(chunk)
                yield chunk
        finally:
            self._call.end()

    def close(self) -> None:
        self._call.end()
        self.inner.close()

    async def aclose(self) -> None:
        self._call.end()
        await self.inner.aclose()

    def __del__(self) -> None:
        self._call.end()


class _Broken(StandIn):
    __slots__ = ("_error",)

    def __init__(self, stream: Any, error: Exception) -> None:
        self.inner, self._error = stream, error

    def __iter__(self) -> Iterator[bytes]:
        raise self._error

    def __aiter__(self) -> AsyncIterator[bytes]:
        raise self._error


def _target(request: Any) -> tuple[str, str]:
    path, _, query = request.url.raw_path.decode().partition("?")
    return path, query
