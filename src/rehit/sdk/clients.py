"""Puts a hook into a copy of an official SDK's client."""

import copy
import logging
from collections.abc import Callable
from typing import Any

from rehit.sdk.hook import Hook
from rehit.sdk.http import Hooked, hooked
from rehit.sdk.kinds import is_a

Swap = Callable[[Any], Any]
"""Given an SDK client, returns the one to use in its place, which may be the same."""

_log = logging.getLogger("rehit")


def is_client(value: object) -> bool:
    return _is_google(value) or any(is_a(value, package, "BaseClient") for package in ("anthropic", "openai"))


def http_clients(client: Any) -> tuple[Any, ...]:
    if _is_google(client):
        return client._api_client._httpx_client, client._api_client._async_httpx_client
    return (client._client,)


def hook_of(client: Any) -> Hook | None:
    return next((http.hook for http in http_clients(client) if isinstance(http, Hooked)), None)


def attach(client: Any, hook: Hook) -> Any:
    return _attach_google(client, hook) if _is_google(client) else _hook_in_place(_twin_of(client), hook)


def _is_google(value: object) -> bool:
    return is_a(value, "google.genai.client", "Client", "AsyncClient")


def _twin_of(client: Any) -> Any:
    """The SDK's own `copy` calls the constructor, which a user's subclass may have changed."""
    twin = copy.copy(client)
    for name, part in vars(client).items():
        if getattr(part, "_client", None) is client:
            setattr(twin, name, type(part)(twin))
    return twin


def _hook_in_place(client: Any, hook: Hook) -> Any:
    """For anthropic and openai. Each copy is hooked anew, since it may have another HTTP client or other AWS keys."""
    client._client = hooked(client._client, hook, client)
    client.copy = client.with_options = lambda **changes: _hook_in_place(type(client).copy(client, **changes), hook)
    return client


def _attach_google(client: Any, hook: Hook) -> Any:
    given = client._api_client
    api = copy.copy(given)
    ours = {}
    if given._use_google_auth_sync():
        _log.warning("this google-genai client sends blocking calls through google-auth, where rehit cannot see them")
    else:
        ours["httpx_client"] = api._httpx_client = hooked(given._httpx_client, hook, client)
    if _needs_aiohttp(given):
        _log.warning("this google-genai client is set up for aiohttp, so rehit cannot see its async calls")
    else:
        ours["httpx_async_client"] = api._async_httpx_client = hooked(given._async_httpx_client, hook, client)
    # Named in the options, they count as the user's: the SDK prefers them to aiohttp, and never closes them.
    api._http_options = given._http_options.model_copy(update=ours)
    api._aiohttp_sessions, api._authorized_session = {}, None

    twin = copy.copy(client)
    twin._api_client = api
    for name, part in vars(client).items():
        if getattr(part, "_api_client", None) is given:
            setattr(twin, name, type(part)(api))
    return twin


def _needs_aiohttp(api: Any) -> bool:
    """The SDK prefers aiohttp if it is installed. Its httpx client serves as well, unless a setting would be lost."""
    options = api._http_options
    lost = (options.async_client_args or {}).keys() - api._async_httpx_client_args.keys()
    return bool(api._use_aiohttp() and (options.aiohttp_client or lost or api._async_httpx_client is None))
