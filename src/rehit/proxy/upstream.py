"""The client side: sends what it is given, adds nothing, and follows nothing."""

import asyncio
import os
import socket
from contextlib import closing
from urllib.request import getproxies, proxy_bypass

import aiohttp
from multidict import CIMultiDict, CIMultiDictProxy
from yarl import URL

from rehit.config import Config
from rehit.errors import UserError
from rehit.policy import Upstream
from rehit.proxy.headers import content_coding, for_ask
from rehit.proxy.routing import Route
from rehit.proxy.tls import client_context
from rehit.steps import NO_ANSWER, Ask, Reply
from rehit.wire.codings import TooLargeError, UndecodableError, decode

_CONNECT_SECONDS = 30
_MAX_ERROR_BODY = 2**20
_MAX_OWN_BODY = 2**24
_AUTOMATIC_HEADERS = ("Accept", "Accept-Encoding", "Content-Type", "User-Agent")


class UnreachableError(Exception):
    """No response began. The message is safe to log and to show: it holds no URL, which could hold a key."""


class Answer:
    """An upstream's response, from its headers on. Its body stays as it was sent."""

    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self.status = response.status
        self.reason = response.reason
        self.headers = response.headers
        self.cut = False
        """The upstream broke off. Known once `read` has returned no bytes."""
        self._response = response
        self._peeked = b""
        self._protocol = response.connection.protocol if response.connection else None
        self._lost = self._protocol.closed if self._protocol is not None else None
        if self._lost:
            self._lost.add_done_callback(self._end_if_garbled)
        else:
            self._end_if_garbled()

    @property
    def arrived(self) -> bool:
        """The whole body is here already."""
        return self._response.content.is_eof()

    async def reply(self) -> Reply:
        """Reads ahead only in an error, whose text the engine needs."""
        if self.status < 400:
            return Reply(self.status)
        self._peeked = await self.read_up_to(_MAX_ERROR_BODY)
        try:
            return Reply(self.status, decode(self._peeked, content_coding(self.headers), _MAX_ERROR_BODY))
        except (UndecodableError, TooLargeError):
            return Reply(self.status)

    async def read_up_to(self, size: int) -> bytes:
        """The whole body, or its start if that reaches `size`."""
        start = bytearray()
        while len(start) < size and (chunk := await self.read()):
            start += chunk
        return bytes(start)

    async def read(self) -> bytes:
        """Whatever has arrived, as soon as there is any. Empty at the end."""
        if self._peeked:
            chunk, self._peeked = self._peeked, b""
            return chunk
        try:
            return await self._response.content.readany()
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError):
            self.cut = True
            # Every public way to read raises at once, and would lose the bytes that came before the cut.
            return self._response.content._read_nowait(-1)

    def close(self) -> None:
        """Hangs up if the response is unfinished, which is how a provider learns to stop generating."""
        if self._lost:  # The connection may go back to the pool.
            self._lost.remove_done_callback(self._end_if_garbled)
            self._lost.remove_done_callback(_retrieve)
            self._lost.add_done_callback(_retrieve)
        self._response.close()

    def _end_if_garbled(self, _: object = None) -> None:
        """At a malformed chunk aiohttp hangs up, but leaves the body's reader waiting for ever."""
        error = self._protocol.exception() if self._protocol is not None else None
        if isinstance(error, aiohttp.http.HttpProcessingError) and not self.arrived:
            self._response.content.set_exception(error)


def _retrieve(lost: asyncio.Future[None]) -> None:
    """asyncio logs an exception that nobody has asked for."""
    if not lost.cancelled():
        lost.exception()


class Client:
    def __init__(self, config: Config) -> None:
        self._proxies = {upstream.url: _proxy_for(URL(upstream.url)) for upstream in config.upstreams}
        urls = [*(upstream.url for upstream in config.upstreams), *map(str, self._proxies.values())]
        needs_tls = config.ca_bundle or any(url.lower().startswith("https:") for url in urls)
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(
                limit=0, ssl=client_context(config.ca_bundle) if needs_tls else True, socket_factory=_probing_socket
            ),
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=_CONNECT_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=_AUTOMATIC_HEADERS,
            auto_decompress=False,
            max_field_size=2**16,
        )

    def add(self, upstream: Upstream) -> None:
        self._proxies[upstream.url] = _proxy_for(URL(upstream.url))

    async def send(
        self,
        method: str,
        route: Route,
        query: str,
        headers: CIMultiDict[str],
        body: bytes | aiohttp.StreamReader | None,
    ) -> Answer:
        try:
            response = await self._session.request(
                method,
                URL(route.origin + route.path + query, encoded=True),
                headers=headers,
                data=body,
                allow_redirects=False,
                proxy=self._proxies[route.upstream.url],
            )
        except (aiohttp.ClientError, OSError) as error:
            raise UnreachableError(
                f"rehit got no answer from upstream {route.upstream.name}: {_cause(error)}"
            ) from None
        return Answer(response)

    async def ask(self, step: Ask, route: Route, query: str, headers: CIMultiDictProxy[str]) -> Reply:
        """Make a request of rehit's own. The route, the query (without its mark) and the headers are the caller's."""
        own = Route(route.upstream, route.origin, step.target(query))
        try:
            async with asyncio.timeout(step.timeout):
                with closing(await self.send(step.method, own, "", for_ask(headers), step.body or None)) as answer:
                    body = await answer.read_up_to(_MAX_OWN_BODY)
            if answer.cut or len(body) >= _MAX_OWN_BODY:
                return NO_ANSWER
            return Reply(answer.status, decode(body, content_coding(answer.headers), _MAX_OWN_BODY))
        except (UnreachableError, TimeoutError, UndecodableError, TooLargeError):
            return NO_ANSWER

    async def close(self) -> None:
        await self._session.close()


def _probing_socket(address: aiohttp.AddrInfoType) -> socket.socket:
    """A model may think in silence for longer than a NAT remembers an idle connection."""
    probing = socket.socket(*address[:3])
    probing.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    if idle := getattr(socket, "TCP_KEEPIDLE", None) or getattr(socket, "TCP_KEEPALIVE", None):
        probing.setsockopt(socket.IPPROTO_TCP, idle, 60)
    return probing


def _proxy_for(url: URL) -> URL | None:
    """aiohttp's `trust_env` would do this on every request, and would add credentials from .netrc."""
    proxies = getproxies()
    scheme = url.scheme if url.scheme in proxies else "all"
    if scheme not in proxies or proxy_bypass(f"{url.host}:{url.port}"):
        return None
    try:
        proxy = URL(proxies[scheme] if "://" in proxies[scheme] else f"http://{proxies[scheme]}")
    except ValueError:
        proxy = URL()
    if proxy.scheme not in ("http", "https") or not proxy.host:
        raise UserError(f"{scheme.upper()}_PROXY: expected an http:// or https:// proxy")
    return proxy


def _cause(error: Exception) -> str:
    match error:
        case aiohttp.ClientConnectorCertificateError():
            return f"its certificate is not trusted ({getattr(error.certificate_error, 'verify_message', 'invalid')})"
        case aiohttp.ClientSSLError():
            return "the TLS handshake failed"
        case aiohttp.ClientConnectorDNSError():
            return "the host name was not found"
        case aiohttp.ClientHttpProxyError():
            return f"the HTTP proxy answered {error.status}"
        case aiohttp.ClientProxyConnectionError():
            return "the HTTP proxy cannot be reached"
        case aiohttp.ServerDisconnectedError():
            return "it closed the connection"
        case TimeoutError():
            return "the connection timed out"
        case OSError(errno=int(number)):
            return os.strerror(number).lower()
    return "its answer was not valid HTTP"
