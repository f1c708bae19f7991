"""The rules for OpenAI's cache fields, in Chat Completions and Responses."""

from collections.abc import Collection, Iterator, Sequence

from rehit.prompt import Json
from rehit.providers.rules import CacheRules
from rehit.simulator.checks.fault import Fault, Placed

MAX_KEY_LENGTH = 64


def option_faults(body: Json, rules: CacheRules, lifetimes: Collection[str]) -> Iterator[Fault]:
    if len(body.get("prompt_cache_key") or "") > MAX_KEY_LENGTH:
        yield Fault("prompt_cache_key", f"string too long, the maximum is {MAX_KEY_LENGTH}")
    options = body.get("prompt_cache_options")
    if options is None:
        return
    if rules.matching != "message_ends":
        yield Fault("prompt_cache_options", "prompt_cache_options is not supported on this model")
    elif options.get("mode", "implicit") not in ("implicit", "explicit") or options.get("ttl", "30m") not in lifetimes:
        yield Fault("prompt_cache_options", "unsupported mode or ttl")


def breakpoint_faults(
    parts: Sequence[Placed], rules: CacheRules, markable: Collection[str], lifetimes: Collection[str]
) -> Iterator[Fault]:
    for path, part in parts:
        marker = part.get("prompt_cache_breakpoint")
        if marker is None:
            continue
        if rules.matching != "message_ends" or not rules.max_markers:
            yield Fault(path, "prompt_cache_breakpoint is not supported on this model")
        elif part.get("type") not in markable:
            yield Fault(path, "prompt_cache_breakpoint can be set only on an input content part")
        elif marker.get("mode") != "explicit" or marker.get("ttl", "30m") not in lifetimes:
            yield Fault(path, "prompt_cache_breakpoint has an unsupported mode or ttl")


def foreign_marker_faults(body: Json, parts: Sequence[Placed]) -> Iterator[Fault]:
    for path, part in [("body", body), *parts]:
        if part.get("cache_control") is not None:
            yield Fault(path, "Unknown parameter: 'cache_control'")
