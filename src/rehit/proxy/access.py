"""Who may use the proxy, and our own pages under /_rehit."""

import hmac
from ipaddress import IPv4Address, IPv6Address, ip_address
from urllib.parse import urlsplit

from aiohttp import web

from rehit.config import Config
from rehit.proxy.headers import CLIENT_TOKEN
from rehit.proxy.responses import error_response, json_response

OWN_PREFIX = "/_rehit"


def is_loopback(host: str) -> bool:
    address = _address(host)
    return address.is_loopback if address else host.lower() == "localhost"


def may_relay(request: web.BaseRequest, config: Config) -> bool:
    return not config.client_token or _same(request.headers.get(CLIENT_TOKEN, ""), config.client_token)


def own_page(request: web.BaseRequest, config: Config, draining: bool) -> web.Response:
    if refusal := _refusal(request, config):
        return refusal
    if request.path != f"{OWN_PREFIX}/health" or request.method not in ("GET", "HEAD"):
        return error_response(None, 404, f"rehit has no such page; try GET {OWN_PREFIX}/health")
    return json_response(503, b'{"status":"draining"}') if draining else json_response(200, b'{"status":"ok"}')


def _refusal(request: web.BaseRequest, config: Config) -> web.Response | None:
    if not _is_our_host(request.headers.get("Host", ""), config):
        return error_response(None, 403, "rehit's own pages do not answer to this Host; add it with --allow-host")
    if config.admin_token:
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not _same(token, config.admin_token):
            refusal = error_response(None, 401, "rehit's own pages need the admin token, as a bearer token")
            refusal.headers["WWW-Authenticate"] = "Bearer"
            return refusal
    elif not is_loopback(config.host):
        return error_response(None, 403, "rehit is bound beyond loopback, so its own pages need --admin-token")
    return None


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
