"""Turns log entries into the requests that a proxy would have seen."""

from collections.abc import Sequence
from contextlib import suppress

from msgspec import Struct, structs

from rehit.errors import UnreadableError, UserError
from rehit.plan.text.recognise import stated_time
from rehit.policy import Upstream
from rehit.prompt import Prompt, WireName
from rehit.providers.rulebook import Rulebook
from rehit.providers.rules import CacheRules
from rehit.replay.entry import Entry
from rehit.replay.scoping import in_scope, merged
from rehit.simulator.accounts import NATIVE_UPSTREAMS
from rehit.steps import Request
from rehit.wire import model_of, read_prompt, wire_for
from rehit.wire.document import Document

_REAL_TIMES = 1e9


class Call(Struct, frozen=True):
    """An entry that rehit can read."""

    request: Request
    rules: CacheRules
    prompt: Prompt


def call_of(entry: Entry, upstreams: Sequence[Upstream], rulebook: Rulebook, merge_scopes: bool = False) -> Call | None:
    """Return None for an entry that would be relayed unread."""
    path, _, query = entry.path.partition("?")
    if (wire := wire_for(path)) is None:
        return None
    upstream, path = _route(path, wire, upstreams)
    try:
        rules = rulebook.rules_for(upstream, wire, model_of(wire, path, entry.body))
        prompt = read_prompt(wire, path, entry.headers, entry.body, rules)
    except UnreadableError:
        return None
    request = Request(upstream, wire, path, entry.headers, entry.body, query)
    return Call(merged(request) if merge_scopes else in_scope(request, entry.scope), rules, prompt)


def sent_at(call: Call, logged_at: float, now: float) -> float:
    """Where the log's time is nominal, return one that fits the prompt's own clock."""
    return logged_at if logged_at > _REAL_TIMES else stated_time([text.text for text in call.prompt.system], now)


def wire_of(entry: Entry) -> WireName | None:
    return wire_for(entry.path.partition("?")[0])


def as_model(entry: Entry, model: str) -> Entry:
    """Return the entry as if it had named `model`, in its body or in its path."""
    if wire_of(entry) is None:
        return entry
    path, mark, query = entry.path.partition("?")
    if path.endswith(("/messages", "/completions", "/responses")):
        with suppress(UnreadableError):
            document = Document(entry.body)
            document.root["model"] = model
            return structs.replace(entry, body=document.encode())
        return entry
    start, end = path.rfind("/") + 1, path.rfind(":")
    return structs.replace(entry, path=path[:start] + model.rpartition("/")[2] + path[end:] + mark + query)


def _route(path: str, wire: WireName, upstreams: Sequence[Upstream]) -> tuple[Upstream, str]:
    for upstream in upstreams:
        if path.startswith(f"/{upstream.name}/"):
            return upstream, path.removeprefix(f"/{upstream.name}")
    if not upstreams:
        return NATIVE_UPSTREAMS[wire], path
    native = [upstream for upstream in upstreams if upstream.profile == NATIVE_UPSTREAMS[wire].profile]
    others = [upstream for upstream in upstreams if upstream.profile not in ("anthropic", "openai", "gemini")]
    if len(speakers := native or others or upstreams) > 1:
        names = ", ".join(upstream.name for upstream in speakers)
        raise UserError(f"{path} could go to {names}; give one --upstream, or start the log's paths with /NAME/")
    return speakers[0], path
