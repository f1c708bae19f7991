"""Who may use the proxy, and our own pages under /_rehit."""

import hmac
from base64 import b64decode
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address
from urllib.parse import urlsplit

from aiohttp import web

from rehit.config import Config
from rehit.proxy.headers import CLIENT_TOKEN
from rehit.proxy.responses import error_response

OWN_PREFIX = "/_rehit"


def is_loopback(host: str) -> bool:
    address = _address(host)
    return address.is_loopback if address else host.lower() == "localhost"


def may_relay(request: web.BaseRequest, config: Config) -> bool:
    return not config.client_token or _same(request.headers.get(CLIENT_TOKEN, ""), config.client_token)


def refusal_of(request: web.BaseRequest, config: Config) -> web.Response | None:
    """Return what to answer instead of one of our own pages, if the request may not see it."""
    if not _is_our_host(request.headers.get("Host", ""), config):
        return error_response(None, 403, "rehit's own pages do not answer to this Host; add it with --allow-host")
    if config.admin_token:
        return None if _same(_token_in(request.headers.get("Authorization", "")), config.admin_token) else _ask(request)
    if not is_loopback(config.host):
        return error_response(None, 403, "rehit is bound beyond loopback, so its own pages need --admin-token")
    return None


def _token_in(authorization: str) -> str:
    """A script sends it as a bearer token, and a browser as a password."""
    scheme, _, token = authorization.partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            return b64decode(token).decode().partition(":")[2]
    return token if scheme.lower() == "bearer" else ""


def _ask(request: web.BaseRequest) -> web.Response:
    if request.path == OWN_PREFIX:
        # A browser sends a password to the whole folder that asked for it, and the root's paths are relayed.
        return web.Response(status=307, headers={"Location": request.raw_path.replace(OWN_PREFIX, f"{OWN_PREFIX}/", 1)})
    refusal = error_response(None, 401, "rehit's own pages need the admin token, as a bearer token or a password")
    refusal.headers.add("WWW-Authenticate", "Bearer")
    refusal.headers.add("WWW-Authenticate", 'Basic realm="rehit", charset="UTF-8"')
    return refusal


def _is_our_host(header: str, config: Config) -> bool:
    """A web page can point a name of its own at this machine, but it cannot do that with an address."""
    try:
        host = urlsplit(f"//{header}").hostname or ""
    except ValueError:
        return False
    if is_loopback(host) or host in (name.lower() for name in (config.host, *config.allowed_hosts)):
        return True
    return _address(host) is not None and not is_loopback(config.host)


def _address(host: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(host)
    except ValueError:
        return None


def _same(given: str, token: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), token.encode())
