"""What OpenAI's Responses API refuses."""

from collections.abc import Iterator

from rehit.prompt import Json
from rehit.providers.rules import CacheRules
from rehit.simulator.checks.fault import Fault, Placed, placed
from rehit.simulator.checks.openai_markers import breakpoint_faults, foreign_marker_faults, option_faults

_INPUT_ROLES = ("system", "developer", "user")
_MARKABLE = ("input_text", "input_image", "input_file", "input_audio", "computer_screenshot")
_CHAT_PARTS = ("text", "image_url", "file")
_CALLS = ("function_call", "custom_tool_call")
_RESULTS = ("function_call_output", "custom_tool_call_output")
_LIFETIMES = ("30m", "12h")


def faults(body: Json, rules: CacheRules) -> Iterator[Fault]:
    items = [] if isinstance(body.get("input"), str) else body.get("input") or []
    has_history = bool(body.get("previous_response_id") or body.get("conversation"))
    if "input" not in body and not has_history:
        yield Fault("input", "Missing required parameter")
    if not isinstance(body.get("instructions") or "", str):
        yield Fault("instructions", "expected a string")
    parts = list(_parts(body, items))
    yield from _message_faults(items)
    yield from _reasoning_faults(items)
    yield from _tool_faults(items, has_history)
    yield from option_faults(body, rules, _LIFETIMES)
    yield from breakpoint_faults(parts, rules, _MARKABLE, _LIFETIMES)
    if rules.matching != "markers":
        yield from foreign_marker_faults(body, parts)


def _parts(body: Json, items: list[Json]) -> Iterator[Placed]:
    yield from placed("tools", body.get("tools"))
    for index, item in enumerate(items):
        yield f"input.{index}", item
        for field in ("content", "output", "tools"):
            if isinstance(item.get(field), list):
                yield from placed(f"input.{index}.{field}", item[field])


def _message_faults(items: list[Json]) -> Iterator[Fault]:
    for index, item in enumerate(items):
        if item.get("type", "message") != "message" or "role" not in item:
            continue
        if item["role"] not in (*_INPUT_ROLES, "assistant"):
            yield Fault(f"input.{index}", "unsupported role")
        if isinstance(item["content"], str):
            continue
        misplaced = "input_text" if item["role"] == "assistant" else "output_text"
        for path, part in placed(f"input.{index}.content", item["content"]):
            if part["type"] in _CHAT_PARTS:
                yield Fault(path, "this part type belongs to the Chat Completions API")
            elif part["type"] == misplaced:
                yield Fault(path, "assistant messages take 'output_text' parts, and other messages 'input_text'")


def _reasoning_faults(items: list[Json]) -> Iterator[Fault]:
    for index, item in enumerate(items):
        if item.get("type") != "reasoning":
            continue
        following = items[index + 1] if index + 1 < len(items) else None
        if following is None or following.get("role") in _INPUT_ROLES or following.get("type") in _RESULTS:
            yield Fault(
                f"input.{index}", "an item of type 'reasoning' was provided without its required following item"
            )


def _tool_faults(items: list[Json], has_history: bool) -> Iterator[Fault]:
    calls: set[str] = set()
    pending: set[str] = set()
    for index, item in enumerate(items):
        if item.get("type") in _CALLS:
            calls.add(item["call_id"])
            pending.add(item["call_id"])
        elif item.get("type") in _RESULTS:
            pending.discard(item["call_id"])
            if item["call_id"] not in calls and not has_history:
                yield Fault(f"input.{index}", "No tool call found for function call output")
        elif pending and item.get("role") in _INPUT_ROLES:
            yield Fault(f"input.{index}", "a message cannot come between a function call and its output")
    if pending:
        yield Fault("input", "No tool output found for function call")
