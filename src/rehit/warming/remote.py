"""Warms through a running proxy, which alone knows what it has learned. Both ends of that exchange are here."""

import secrets
from collections.abc import Sequence
from contextlib import suppress
from hmac import compare_digest

import msgspec
from msgspec import Struct, structs

from rehit.caller import send
from rehit.config import Config
from rehit.engine import Engine
from rehit.engine.warming import Order, Sample, Warmed
from rehit.errors import UserError
from rehit.policy import Upstream
from rehit.prompt import WireName
from rehit.steps import Load, Store

PATH = "/_rehit/warm"
ADDRESS_ROW = b"rehit:proxy"
"""In the store: the URL of the proxy that started last."""

_CLIENT_TOKEN = "x-rehit-token"
_PROOF_SECONDS = 5


class Opening(Struct, frozen=True):
    time: float
    path: str
    body: bytes


class Errand(Struct, frozen=True):
    """The credentials travel as headers, as in any request to the proxy."""

    upstream: str
    wire: WireName
    query: str
    openings: list[Opening]
    dry_run: bool
    long: bool


def proof_of(engine: Engine, challenge: str, url: str, upstream: Upstream) -> str:
    """Only a process that holds the data folder's secret, and has this address and upstream, can give it."""
    return engine.label(f"proof {challenge} {url} {upstream.name} {upstream.url}")


def find_proxy(engine: Engine, store: Store, upstream: Upstream, config: Config) -> str:
    """Return the URL of a proxy that runs on the same data folder and upstream, or nothing.

    Another program may have its port by now, so it must prove itself before it is sent a key or a prompt.
    """
    url, challenge = (Load([ADDRESS_ROW]).run(store) or {}).get(ADDRESS_ROW, b"").decode(), secrets.token_hex()
    if not url:
        return ""
    with suppress(UserError):
        target, proof = f"{url}{PATH}?challenge={challenge}", proof_of(engine, challenge, url, upstream).encode()
        answer = send(target, {}, b"", method="GET", ca_bundle=config.ca_bundle, timeout=_PROOF_SECONDS)
        return url if any(compare_digest(each, proof) for each in answer.body.split()) else ""
    return ""


def warm_through(url: str, samples: Sequence[Sample], order: Order, config: Config) -> Warmed:
    """`samples` have the last one's headers, and the paths that a caller would send."""
    last = samples[-1].request
    openings = [Opening(each.time, each.request.path, each.request.body) for each in samples]
    errand = Errand(last.upstream.name, last.wire, last.query, openings, order.dry_run, order.long)
    headers = {**last.headers, **({_CLIENT_TOKEN: config.client_token} if config.client_token else {})}
    response = send(url.rstrip("/") + PATH, headers, msgspec.json.encode(errand), ca_bundle=config.ca_bundle)
    try:
        if response.status == 200:
            return structs.replace(msgspec.json.decode(response.body, type=Warmed), proxy=url)
        raise UserError(str(msgspec.json.decode(response.body)["error"]["message"]))
    except (msgspec.DecodeError, LookupError, TypeError):
        raise UserError(f"{url} answered {response.status}, and not as a rehit proxy does") from None
