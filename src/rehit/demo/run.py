"""Sends the shop's traffic over HTTP to a simulated provider: once direct, once through the real proxy."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from time import time

from aiohttp import ClientSession
from msgspec import Struct
from msgspec.structs import replace

from rehit.config import Config
from rehit.demo import shop
from rehit.demo.render import render
from rehit.prompt import Usage, WireName
from rehit.providers.prices import cost_of
from rehit.providers.rulebook import Rulebook
from rehit.providers.rules import CacheRules
from rehit.proxy import running
from rehit.simulator import serving
from rehit.simulator.accounts import NATIVE_UPSTREAMS
from rehit.steps import Request
from rehit.wire.watch import Watcher

MODELS: dict[str, WireName] = {
    "claude-sonnet-4-6": "anthropic",
    "gpt-5.6-terra": "responses",
    "gemini-2.5-flash": "gemini",
}
KEY_HEADERS = {
    "anthropic": "x-api-key",
    "responses": "authorization",
    "chat": "authorization",
    "gemini": "x-goog-api-key",
}


class Bill(Struct, frozen=True):
    hit_rate: float
    input_cost: float | None


class Comparison(Struct, frozen=True):
    model: str
    direct: Bill
    proxied: Bill
    written: bytes
    """The last request, as the app wrote it."""
    sent: bytes
    """The same request, as the provider received it from the proxy."""


async def compare_all() -> list[Comparison]:
    with no_http_proxy():
        return [await _compare(model, wire) for model, wire in MODELS.items()]


@contextmanager
def no_http_proxy() -> Iterator[None]:
    """A company's HTTP proxy cannot reach a provider on this machine's loopback interface."""
    before = os.environ.get("no_proxy")  # The lower-case name wins.
    os.environ.update(no_proxy="*")
    try:
        yield
    finally:
        if before is None:
            os.environ.pop("no_proxy")
        else:
            os.environ.update(no_proxy=before)


async def _compare(model: str, wire: WireName) -> Comparison:
    upstream = NATIVE_UPSTREAMS[wire]
    rules = Rulebook().rules_for(upstream, wire, model)
    received: list[Request] = []
    # Each run has a provider of its own, so that both start with a cold cache.
    async with serving() as provider:
        direct, _ = await _send_traffic(provider, model, wire)
    with TemporaryDirectory() as folder:
        async with serving(received=received) as provider:
            config = Config(upstreams=(replace(upstream, url=provider),), data_dir=Path(folder), port=0, quiet=True)
            async with running(config) as proxy:
                proxied, written = await _send_traffic(proxy, model, wire)
    return Comparison(model, _bill(direct, rules), _bill(proxied, rules), written, received[-1].body)


async def _send_traffic(base_url: str, model: str, wire: WireName) -> tuple[list[Usage], bytes]:
    """Return the usage of every response, and the last body."""
    headers = {"content-type": "application/json", KEY_HEADERS[wire]: "demo"}
    usages, body = [], b""
    async with ClientSession(headers=headers, raise_for_status=True) as client:
        for sample in shop.traffic():
            path, body = render(sample, wire, model)
            async with client.post(base_url + path, data=body) as response:
                watcher = Watcher(wire, response.content_type)
                watcher.feed(await response.read())
                watcher.close()
            if watcher.usage is None:
                raise RuntimeError("the simulated provider sent no usage")
            usages.append(watcher.usage)
    return usages, body


def _bill(usages: Sequence[Usage], rules: CacheRules) -> Bill:
    costs = [cost.input for usage in usages if (cost := cost_of(usage, rules, time()))]
    hit_rate = sum(usage.cache_read_tokens for usage in usages) / sum(usage.input_tokens for usage in usages)
    return Bill(hit_rate, sum(costs) if len(costs) == len(usages) else None)
