"""The cheapest request that writes or reads one prefix of another. Warm-ups and pings are both made of it."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from msgspec import structs

from rehit.cache import Marking, Prefixes
from rehit.cache.model import lookups, written
from rehit.plan.markers import write_markers
from rehit.prompt import Json, Kind, Prompt, Usage, WireName
from rehit.providers.prices import cost_of
from rehit.providers.rules import CacheRules
from rehit.steps import Ask, Request
from rehit.wire import FORMATS, read_prompt
from rehit.wire.asking import message_of, unstreamed
from rehit.wire.document import Document
from rehit.wire.edits import Draft
from rehit.wire.markers import OPENAI_OPTIONS

_PLACEHOLDER = "."
_TIMEOUT = 600.0
_LEAST_OPENAI_OUTPUT = 16
_OF_THE_REPLY = ("stream", "stream_options", "background", "n", "prediction", "max_output_tokens")
_CHAT_LIMITS = ("max_tokens", "max_completion_tokens")


class CannotPrimeError(Exception):
    """No cheap request has this prefix. The message says why, and holds no prompt text."""


class Primer(NamedTuple):
    ask: Ask
    prefixes: Prefixes
    marking: Marking
    most_output: int

    def price(self, usage: Usage, rules: CacheRules, now: float) -> float | None:
        """Return its cost in USD with this input, and all the output that it allows."""
        return whole_cost(structs.replace(usage, output_tokens=self.most_output), rules, now)


def whole_cost(usage: Usage | None, rules: CacheRules, now: float) -> float | None:
    cost = cost_of(usage, rules, now) if usage else None
    return cost.input + cost.output if cost else None


def primer_for(request: Request, rules: CacheRules, scope: str, position: int, lifetime: int) -> Primer:
    """`request` is as the upstream gets it. Its settings stay, since the entry depends on them."""
    whole = _prefixes(request, request.body, rules, scope)
    for body in _shortest_first(request, whole, position):
        draft, prefixes = Draft(body), _prefixes(request, body, rules, scope)
        # Leaving turns out can change those before them, as with thinking that a user turn strips.
        if prefixes.keys[position : position + 1] != [whole.keys[position]]:
            continue
        if rules.max_markers and prefixes.blocks[position].markable:
            write_markers(draft, prefixes, _marking(prefixes, position, lifetime), rules)
        most_output = _silence(request, draft, rules)
        ask = Ask("POST", unstreamed(request.path), draft.encode(), timeout=_TIMEOUT)
        final = _prefixes(request, ask.body, rules, scope)
        if rules.matching == "prefix" or _ends_at(final, rules, position):
            return Primer(ask, final, Marking.of(final), most_output)
    raise CannotPrimeError("the prefix ends where this model takes no marker")


def only_warms(body: bytes) -> bool:
    """Whether this is a caller's own warm-up or ping."""
    document = Document(body)
    options = document.plain(OPENAI_OPTIONS)
    limits = [document.plain(name) for name in (*_CHAT_LIMITS, "max_output_tokens")]
    return 0 in limits or 1 in limits or (isinstance(options, dict) and bool(options.get("prewarm")))


def with_placeholder(body: bytes, prompt: Prompt, count: int) -> bytes:
    return with_turns(body, prompt, count, message_of(prompt.wire, "user", _PLACEHOLDER))


def with_turns(body: bytes, prompt: Prompt, count: int, *more: Json) -> bytes:
    """Return the body with its first `count` turns, and then `more`."""
    document, name = Document(body), FORMATS[prompt.wire].turns_field
    turns = document.field(name)
    document.root[name] = [*(turns[: prompt.first_turn + count] if isinstance(turns, list) else ()), *more]
    return document.encode()


def _prefixes(request: Request, body: bytes, rules: CacheRules, scope: str) -> Prefixes:
    return Prefixes(read_prompt(request.wire, request.path, request.headers, body, rules), rules, scope)


def _shortest_first(request: Request, prefixes: Prefixes, position: int) -> Iterator[bytes]:
    prompt = prefixes.prompt
    count = 0 if position < prefixes.head else prefixes.turn_at(position) + 1
    rest = prompt.turns[count:]
    # A call must keep its results, so turns are cut only where the user speaks.
    if not count or (rest and rest[0].opens and all(block.kind is not Kind.RESULT for block in rest[0].blocks)):
        yield with_placeholder(request.body, prompt, count)
        if request.wire == "responses":  # With no marker to place, the provider's own lands on the last message.
            yield with_turns(request.body, prompt, count)
    yield request.body


def _marking(prefixes: Prefixes, position: int, lifetime: int) -> Marking:
    """Earlier markers renew the shorter entries. None may be shorter-lived than one behind it."""
    earlier = [(at, max(life, lifetime)) for at, life in prefixes.markers().items() if at < position]
    pinned = {at: block.marker for at, block in enumerate(prefixes.blocks) if block.pinned_markers}
    own = max(prefixes.blocks[position].marker, lifetime)
    return Marking({**{at: max(life, own) for at, life in earlier[-3:]}, position: own, **pinned})


def _ends_at(prefixes: Prefixes, rules: CacheRules, position: int) -> bool:
    marking = Marking.of(prefixes)
    last = max(written(prefixes, marking, structs.replace(rules, min_tokens=0)), default=-1)
    if rules.max_markers or position < prefixes.head:
        return last == position
    return position in lookups(prefixes, marking, rules)


def _silence(request: Request, draft: Draft, rules: CacheRules) -> int:
    """Ask for as little output as the format allows, and return how many tokens that is."""
    if _setting(draft, "thinking", "type") == "enabled" and rules.matching == "markers":
        raise CannotPrimeError("manual thinking is part of the entry, and allows no reply shorter than its budget")
    for name in _OF_THE_REPLY:
        draft.root.pop(name, None)
    return _SILENCERS[request.wire](draft, request.upstream.profile, rules)


def _silence_anthropic(draft: Draft, profile: str, rules: CacheRules) -> int:
    needs_output = _setting(draft, "output_config", "format") or _setting(draft, "tool_choice", "type") in (
        "tool",
        "any",
    )
    limit = draft.root["max_tokens"] = int(profile != "anthropic" or bool(needs_output or draft.field("output_format")))
    return limit


def _silence_responses(draft: Draft, profile: str, rules: CacheRules) -> int:
    draft.root["store"] = False
    if profile == "openai" and rules.matching == "message_ends":
        draft.root[OPENAI_OPTIONS] = {**(draft.plain(OPENAI_OPTIONS) or {}), "prewarm": True}
        return 0
    draft.root["max_output_tokens"] = _LEAST_OPENAI_OUTPUT
    return _LEAST_OPENAI_OUTPUT


def _silence_chat(draft: Draft, profile: str, rules: CacheRules) -> int:
    for name in (*_CHAT_LIMITS, "store"):
        draft.root.pop(name, None)
    name, limit = (_CHAT_LIMITS[1], _LEAST_OPENAI_OUTPUT) if profile in ("openai", "azure") else (_CHAT_LIMITS[0], 1)
    draft.root[name] = limit
    return limit


def _silence_gemini(draft: Draft, profile: str, rules: CacheRules) -> int:
    name = "generation_config" if "generation_config" in draft.root else "generationConfig"
    dropped = ("max_output_tokens", "candidateCount", "candidate_count")
    kept = {key: value for key, value in (draft.plain(name) or {}).items() if key not in dropped}
    draft.root[name] = {**kept, "maxOutputTokens": 1}
    return 1


def _setting(draft: Draft, name: str, key: str) -> Json:
    value = draft.plain(name)
    return value.get(key) if isinstance(value, dict) else None


_SILENCERS: dict[WireName, Callable[[Draft, str, CacheRules], int]] = {
    "anthropic": _silence_anthropic,
    "responses": _silence_responses,
    "chat": _silence_chat,
    "gemini": _silence_gemini,
}
