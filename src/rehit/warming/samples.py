"""Turns the requests that a user has saved into the openings that real traffic will send."""

import json
import os
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec import structs

from rehit.engine.priming import with_placeholder, with_turns
from rehit.engine.warming import Sample
from rehit.errors import UserError
from rehit.policy import Upstream
from rehit.providers.rulebook import Rulebook
from rehit.proxy.routing import NoRouteError, Router
from rehit.replay.calls import Call, as_model, call_of, sent_at
from rehit.replay.entry import Entry, entry_of
from rehit.replay.log import Log
from rehit.replay.records import fields_of
from rehit.steps import Request

Source = str | os.PathLike[str] | Mapping[str, Any]
"""A file that holds a request or a log; or a request's body, or a log's line, as a dict."""

MOST_SAMPLES = 50


def read_samples(
    sources: Sequence[Source], upstreams: Sequence[Upstream], rulebook: Rulebook, now: float, model: str | None = None
) -> list[Sample]:
    """Return the last few. Their paths are as a caller would send them, and their headers as they were logged."""
    samples: deque[Sample] = deque(maxlen=MOST_SAMPLES)
    for source in sources:
        name = "the request" if isinstance(source, Mapping) else os.fspath(source)
        entries = (as_model(entry, model) if model else entry for entry in _entries(source))
        found = deque(_calls(entries, upstreams, rulebook), maxlen=MOST_SAMPLES)
        if not found:
            raise UserError(f"{name}: it holds no request that rehit can read")
        if found[-1][1].request.path.endswith("/unknown:generateContent"):
            raise UserError(f"{name}: a Gemini body does not name its model; give --model")
        samples.extend(_opening(call, logged_at, now) for logged_at, call in found)
    if not samples:
        raise UserError("there is no request to warm from")
    return list(samples)


def alike(samples: Sequence[Sample], headers: Mapping[str, str]) -> list[Sample]:
    """Keep those that are for the same API as the last, and give them these headers."""
    last = samples[-1].request
    kept = (each for each in samples if (each.request.upstream, each.request.wire) == (last.upstream, last.wire))
    return [Sample(each.time, structs.replace(each.request, headers=headers)) for each in kept]


def addressed(samples: Sequence[Sample]) -> list[Sample]:
    """Give them the paths that the upstream sees."""
    return [Sample(each.time, structs.replace(each.request, path=_routed(each.request))) for each in samples]


def _routed(request: Request) -> str:
    try:
        return Router([request.upstream]).route(f"/{request.upstream.name}{request.path}").path
    except NoRouteError:
        raise UserError("the request's `path` is not a plain path") from None


def _entries(source: Source) -> Iterable[Entry]:
    if not isinstance(source, Mapping):
        return Log(Path(source))
    try:
        return [entry_of(fields_of(json.loads(json.dumps(dict(source)))), 0, 0)]
    except (TypeError, ValueError, RecursionError) as error:
        raise UserError(f"the request: {error}") from None


def _calls(entries: Iterable[Entry], upstreams: Sequence[Upstream], rulebook: Rulebook) -> Iterator[tuple[float, Call]]:
    return ((entry.time, call) for entry in entries if (call := call_of(entry, upstreams, rulebook)))


def _opening(call: Call, logged_at: float, now: float) -> Sample:
    """A later turn may be arranged differently, as when it holds signed reasoning."""
    request, prompt = call.request, call.prompt
    count = next((index for index, turn in enumerate(prompt.turns, 1) if turn.opens), len(prompt.turns))
    body = with_turns(request.body, prompt, count) if count < len(prompt.turns) else request.body
    body = body if prompt.turns else with_placeholder(body, prompt, 0)
    query = "&".join(pair for pair in request.query.split("&") if pair.startswith("api-version="))
    return Sample(sent_at(call, logged_at, now), structs.replace(request, body=body, query=query))
