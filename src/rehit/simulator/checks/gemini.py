"""What Gemini's generateContent refuses. It takes each field in camelCase or in snake_case."""

import re
from collections.abc import Iterator

from rehit.prompt import Json
from rehit.providers.rules import CacheRules
from rehit.simulator.checks.fault import Fault, placed

_SNAKE_CASE = {
    "systemInstruction": "system_instruction",
    "cachedContent": "cached_content",
    "toolConfig": "tool_config",
    "functionCall": "function_call",
    "functionResponse": "function_response",
    "thoughtSignature": "thought_signature",
}
_FIRST_VERSION_TO_NEED_SIGNATURES = 3


def faults(body: Json, rules: CacheRules) -> Iterator[Fault]:
    contents = _listed(body["contents"])
    system = _field(body, "systemInstruction")
    if not contents:
        yield Fault("contents", "contents is not specified")
    if _field(body, "cachedContent") and (system or body.get("tools") or _field(body, "toolConfig")):
        yield Fault("cachedContent", "CachedContent can not be used with system_instruction, tools or tool_config")
    if system:
        yield from _part_faults("systemInstruction", system)
    for index, content in enumerate(contents):
        if (content.get("role") or "user") not in ("user", "model"):
            yield Fault(f"contents.{index}", "Please use a valid role: user, model")
        yield from _part_faults(f"contents.{index}", content)
    yield from _tool_faults(contents)
    version = re.search(r"gemini-(\d+)", rules.model)
    if version and int(version[1]) >= _FIRST_VERSION_TO_NEED_SIGNATURES:
        yield from _signature_faults(contents)


def _field(owner: Json, name: str) -> Json:
    return owner.get(name) or owner.get(_SNAKE_CASE[name])


def _listed(value: Json) -> list[Json]:
    """A repeated field may be given as its one element."""
    return [value] if isinstance(value, dict) else value or []


def _parts(content: Json) -> list[Json]:
    return _listed(content.get("parts"))


def _having(content: Json, name: str) -> list[Json]:
    return [part for part in _parts(content) if _field(part, name)]


def _part_faults(path: str, content: Json) -> Iterator[Fault]:
    if not _parts(content):
        yield Fault(path, "parts must not be empty")
    for part_path, part in placed(f"{path}.parts", _parts(content)):
        if part.keys() & {"type", "cache_control", "prompt_cache_breakpoint"}:
            yield Fault(part_path, "Invalid JSON payload received. Unknown name")


def _tool_faults(contents: list[Json]) -> Iterator[Fault]:
    pending = 0
    for index, content in enumerate(contents):
        path, results = f"contents.{index}", _having(content, "functionResponse")
        if len(results) > pending:
            yield Fault(path, "a function response turn must come immediately after a function call turn")
        if _parts(content)[: len(results)] != results:
            yield Fault(path, "function responses must come first in their turn")
        pending = max(0, pending - len(results))
        if content.get("role") == "model" and (calls := _having(content, "functionCall")):
            pending += len(calls)
        elif pending and (not results or len(results) < len(_parts(content)) or index == len(contents) - 1):
            yield Fault(path, "the number of function responses must equal the number of function calls")
            pending = 0


def _signature_faults(contents: list[Json]) -> Iterator[Fault]:
    """Only the current turn is checked, which starts at the newest user message with ordinary content."""
    for index, content in reversed(list(enumerate(contents))):
        if content.get("role") != "model":
            if len(_having(content, "functionResponse")) < len(_parts(content)):
                return
        elif (calls := _having(content, "functionCall")) and not _field(calls[0], "thoughtSignature"):
            yield Fault(f"contents.{index}", "Function call is missing a thought_signature")
