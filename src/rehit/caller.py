"""For commands that call a provider themselves: the user's key, and a small blocking sender."""

import os
import re
from collections.abc import Mapping
from email.message import Message
from http.client import HTTPException
from pathlib import Path
from typing import NamedTuple
from urllib.request import HTTPErrorProcessor, HTTPSHandler, Request, build_opener

from rehit.errors import UserError
from rehit.policy import Profile, Upstream
from rehit.prompt import WireName
from rehit.proxy.routing import Router
from rehit.proxy.tls import client_context

LOCAL_ENGINES: tuple[Profile, ...] = ("ollama", "llamacpp", "vllm")

_BEARER = ("authorization", "Bearer ")
_KEYS: dict[Profile, tuple[tuple[str, ...], tuple[str, str]]] = {
    "anthropic": (("ANTHROPIC_API_KEY",), ("x-api-key", "")),
    "openai": (("OPENAI_API_KEY",), _BEARER),
    "gemini": (("GOOGLE_API_KEY", "GEMINI_API_KEY"), ("x-goog-api-key", "")),
    "vertex": (("CLOUDSDK_AUTH_ACCESS_TOKEN",), _BEARER),
    "bedrock": (("AWS_BEARER_TOKEN_BEDROCK",), _BEARER),
    "azure": (("AZURE_OPENAI_API_KEY",), ("api-key", "")),
    "openrouter": (("OPENROUTER_API_KEY",), _BEARER),
    "litellm": (("LITELLM_API_KEY",), _BEARER),
    "deepseek": (("DEEPSEEK_API_KEY",), _BEARER),
}
_TIMEOUT = 600


class Response(NamedTuple):
    status: int
    body: bytes
    headers: Message


def headers_for(upstream: Upstream, wire: WireName, logged: Mapping[str, str] = {}) -> dict[str, str]:
    """Return all that a request needs."""
    return api_headers(wire, logged) | key_header(upstream.profile, wire)


def api_headers(wire: WireName, logged: Mapping[str, str]) -> dict[str, str]:
    """Of the `logged` headers only the API's version and betas are kept."""
    headers = {"content-type": "application/json"}
    if wire == "anthropic":
        headers["anthropic-version"] = "2023-06-01"
        headers |= {name: logged[name] for name in ("anthropic-version", "anthropic-beta") if name in logged}
    return headers


def key_header(profile: Profile, wire: WireName, named: str | None = None) -> dict[str, str]:
    """Read the key from the `named` variable or the provider's usual one, which no other kind of host is sent."""
    if profile not in _KEYS and not named:
        return {}
    if named and not re.fullmatch(r"[A-Za-z_]\w{0,63}", named, re.ASCII):  # It may be the key itself, so is not shown.
        raise UserError("expected the name of a variable that holds the key, such as TEAM_API_KEY")
    usual, carrier = _KEYS.get(profile, ((), _BEARER))
    variables = (named,) if named else usual
    for variable in variables:
        if key := os.environ.get(variable, "").strip():
            if not (key.isascii() and key.isprintable()):
                raise UserError(f"{variable} holds characters that no key has")
            header, scheme = _BEARER if wire == "chat" and profile != "azure" else carrier
            return {header: scheme + key}
    raise UserError(f"set {' or '.join(variables)} to your key for {profile}")


def url_of(upstream: Upstream, target: str) -> str:
    """Return where the proxy would send this path, with its query."""
    path, mark, query = target.partition("?")
    route = Router([upstream]).route(f"/{upstream.name}{path}")
    return route.origin + route.path + mark + query


class _AsItCame(HTTPErrorProcessor):
    """An error is a response like any other, and a redirect is not followed, since the key would follow it."""

    def http_response(self, request: Request, response: object) -> object:
        return response

    https_response = http_response


def send(
    url: str,
    headers: Mapping[str, str],
    body: bytes,
    *,
    method: str = "POST",
    ca_bundle: Path | None = None,
    timeout: float = _TIMEOUT,
) -> Response:
    """Raises `UserError` if no whole response comes."""
    tls = [HTTPSHandler(context=client_context(ca_bundle))] if url.lower().startswith("https:") else []
    request = Request(url, body or None, {"user-agent": "rehit", **headers}, method=method)
    try:
        with build_opener(_AsItCame, *tls).open(request, timeout=timeout) as response:
            return Response(response.status, response.read(), response.headers)
    except OSError as error:
        raise UserError(f"no answer from {request.host}: {getattr(error, 'reason', error)}") from None
    except (HTTPException, ValueError) as error:  # Its text may quote a header.
        raise UserError(f"no answer from {request.host}: {type(error).__name__}") from None
