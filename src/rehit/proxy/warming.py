"""The page through which `rehit warm` uses this proxy. It spends the caller's key, so is guarded as the relay is."""

import msgspec
from aiohttp import web

from rehit.config import Config
from rehit.engine import Engine
from rehit.engine.warming import Order, Sample
from rehit.errors import UserError
from rehit.proxy import access, bodies
from rehit.proxy.headers import CLIENT_TOKEN
from rehit.proxy.responses import error_response, json_response
from rehit.proxy.timers import Timers
from rehit.steps import Request
from rehit.warming.remote import Errand, proof_of
from rehit.warming.samples import MOST_SAMPLES, addressed
from rehit.wire import wire_for
from rehit.wire.codings import TooLargeError


async def warm_page(request: web.BaseRequest, config: Config, url: str, engine: Engine, timers: Timers) -> web.Response:
    if request.method == "GET":
        challenge = request.query.get("challenge", "")
        return web.Response(text="\n".join(proof_of(engine, challenge, url, each) for each in config.upstreams))
    if not access.may_relay(request, config):
        return error_response(None, 401, f"this rehit needs its client token in {CLIENT_TOKEN}; set REHIT_CLIENT_TOKEN")
    try:
        errand = msgspec.json.decode(await bodies.read_body(request), type=Errand)
        warmed = await timers.warm(_samples(errand, request, config), Order(errand.dry_run, errand.long))
    except (msgspec.DecodeError, TooLargeError, web.RequestPayloadError):
        return error_response(None, 400, "this page takes what `rehit warm` sends, from the same release of rehit")
    except UserError as error:
        return error_response(None, 400, str(error))
    return json_response(200, msgspec.json.encode(warmed))


def _samples(errand: Errand, request: web.BaseRequest, config: Config) -> list[Sample]:
    upstream = next((each for each in config.upstreams if each.name == errand.upstream), None)
    if upstream is None:
        names = ", ".join(each.name for each in config.upstreams)
        raise UserError(f"the proxy has no upstream named {errand.upstream!r}; give --upstream as it has them: {names}")
    openings = errand.openings[-MOST_SAMPLES:]
    if not openings or any(wire_for(each.path) != errand.wire for each in openings):
        raise UserError("there is no request to warm from")
    return addressed(
        [
            Sample(each.time, Request(upstream, errand.wire, each.path, request.headers, each.body, errand.query))
            for each in openings
        ]
    )
