"""Stand-ins for an SDK's HTTP client. All sending stays with the user's own, with its transport, proxy and hooks."""

import asyncio
from contextlib import suppress
from functools import partial
from typing import Any

from rehit.sdk.call import Call, wire_of
from rehit.sdk.finalisers import holding
from rehit.sdk.hook import Hook
from rehit.sdk.kinds import StandIn
from rehit.steps import NO_ANSWER, Ask, Load, Reply, Save

_WHOLE = {"stream": False, "follow_redirects": False}


class Hooked(StandIn):
    __slots__ = ("hook", "owner")

    def __init__(self, http_client: Any, hook: Hook, owner: Any) -> None:
        """`owner` is an SDK client. It signs for AWS, and is kept alive since some close their pool when dropped."""
        self.inner, self.hook, self.owner = http_client, hook, owner

    def request(self, *args: Any, **kwargs: Any) -> Any:
        """The client's own method, made to call our `send`."""
        return type(self.inner).request(self, *args, **kwargs)

    def _login(self, settings: dict[str, Any]) -> object:
        """The anthropic SDK turns `credentials` into an `auth` for each send; a user may give the HTTP client one."""
        return (settings.get("auth") and vars(self.owner).get("credentials")) or self.inner.auth


class _Blocking(Hooked):
    __slots__ = ()

    def send(self, request: Any, **settings: Any) -> Any:
        wire = wire_of(request)
        if wire is None:
            return self.inner.send(request, **settings)
        request.read()
        call = Call(self.hook, wire, request, self._login(settings))
        try:
            with holding():
                own = call.exchange.run(
                    self.hook.books.store,
                    lambda body: self._send(call, body, settings),
                    lambda step: self._ask(call, step, settings),
                )
        except BaseException:
            call.end()
            if call.response is not None:
                call.response.close()
            raise
        return call.answer(own)

    def _send(self, call: Call, body: bytes | None, settings: dict[str, Any]) -> Reply:
        with holding(False):
            request = call.request_with(body)
            if body is not None and call.is_aws_signed:
                self.owner._prepare_request(request)
            dedup = self.hook.options.dedup
            send = partial(dedup.send, self.inner) if dedup else self.inner.send
            response = call.response = send(request, **settings)
            try:
                return Reply(response.status_code, response.read() if response.status_code >= 400 else b"")
            except Exception as error:
                return call.broke_off(error)

    def _ask(self, call: Call, step: Ask, settings: dict[str, Any]) -> Reply:
        with holding(False), suppress(Exception):  # The user's transport and hooks may raise anything.
            request = call.request_for(step)
            if call.is_aws_signed:
                self.owner._prepare_request(request)
            response = self.inner.send(request, **settings | _WHOLE)
            return Reply(response.status_code, response.content)
        return NO_ANSWER


class _Async(Hooked):
    __slots__ = ()

    async def send(self, request: Any, **settings: Any) -> Any:
        wire = wire_of(request)
        if wire is None:
            return await self.inner.send(request, **settings)
        await request.aread()
        call = Call(self.hook, wire, request, self._login(settings))
        try:
            with holding():
                own = await call.exchange.run_async(
                    self._use_store,
                    lambda body: self._send(call, body, settings),
                    lambda step: self._ask(call, step, settings),
                )
        except BaseException:
            call.end()
            if call.response is not None:
                await call.response.aclose()
            raise
        return call.answer(own)

    async def _send(self, call: Call, body: bytes | None, settings: dict[str, Any]) -> Reply:
        with holding(False):
            request = call.request_with(body)
            if body is not None and call.is_aws_signed:
                await self.owner._prepare_request(request)
            dedup = self.hook.options.dedup
            send = partial(dedup.send_async, self.inner) if dedup else self.inner.send
            response = call.response = await send(request, **settings)
            try:
                return Reply(response.status_code, await response.aread() if response.status_code >= 400 else b"")
            except Exception as error:
                return call.broke_off(error)

    async def _ask(self, call: Call, step: Ask, settings: dict[str, Any]) -> Reply:
        with holding(False), suppress(Exception):
            request = call.request_for(step)
            if call.is_aws_signed:
                await self.owner._prepare_request(request)
            response = await self.inner.send(request, **settings | _WHOLE)
            return Reply(response.status_code, response.content)
        return NO_ANSWER

    async def _use_store(self, step: Load | Save) -> dict[bytes, bytes] | None:
        books = self.hook.books
        if books.store.durable and (books.store_is_foreign or (isinstance(step, Save) and step.sync)):
            with holding(False):  # It waits for a network or a disk.
                return await asyncio.to_thread(step.run, books.store)
        return step.run(books.store)


def hooked(http_client: Any, hook: Hook, owner: Any) -> Hooked:
    """A hook that is already there is replaced, so that no request is arranged twice."""
    inner = http_client.inner if isinstance(http_client, Hooked) else http_client
    return (_Async if hasattr(inner, "aclose") else _Blocking)(inner, hook, owner)
