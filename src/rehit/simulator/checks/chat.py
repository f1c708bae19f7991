"""What OpenAI's Chat Completions API refuses, and gateways that serve Claude in that format."""

from collections.abc import Iterator

from rehit.prompt import Json
from rehit.providers.rules import CacheRules
from rehit.simulator.checks.claude_markers import marker_faults
from rehit.simulator.checks.fault import Fault, Placed, placed
from rehit.simulator.checks.openai_markers import breakpoint_faults, foreign_marker_faults, option_faults

_ROLES = ("system", "developer", "user", "assistant", "tool", "function")
_MARKABLE = ("text", "image_url", "input_audio", "file")
_RESPONSES_PARTS = ("input_text", "output_text", "input_image", "input_file")
_LIFETIMES = ("30m",)


def faults(body: Json, rules: CacheRules) -> Iterator[Fault]:
    parts = list(_parts(body))
    yield from _message_faults(body["messages"])
    yield from _tool_faults(body["messages"])
    yield from _part_faults(parts, rules)
    yield from option_faults(body, rules, _LIFETIMES)
    yield from breakpoint_faults(parts, rules, _MARKABLE, _LIFETIMES)
    if rules.matching == "markers":
        yield from marker_faults(parts, body.get("cache_control"))
    else:
        yield from foreign_marker_faults(body, parts)


def _parts(body: Json) -> Iterator[Placed]:
    yield from placed("tools", body.get("tools"))
    for index, message in enumerate(body["messages"]):
        yield from placed(f"messages.{index}.content", message.get("content"))
        if "cache_control" in message or "prompt_cache_breakpoint" in message:
            yield f"messages.{index}", message


def _message_faults(messages: list[Json]) -> Iterator[Fault]:
    if not messages:
        yield Fault("messages", "at least one message is required")
    for index, message in enumerate(messages):
        if message["role"] not in _ROLES:
            yield Fault(f"messages.{index}", "unsupported role")
        elif message["role"] != "assistant" and message.get("content") in (None, []):
            yield Fault(f"messages.{index}", "content must be a string or a non-empty array")


def _part_faults(parts: list[Placed], rules: CacheRules) -> Iterator[Fault]:
    for path, part in parts:
        if part.get("type") in _RESPONSES_PARTS:
            yield Fault(path, "this part type belongs to the Responses API")
        elif rules.matching == "markers" and part.get("type") == "text" and not part["text"].strip():
            yield Fault(path, "text content blocks must be non-empty")


def _tool_faults(messages: list[Json]) -> Iterator[Fault]:
    unanswered = "an assistant message with 'tool_calls' must be followed by tool messages responding to each call"
    calls: set[str] = set()
    answered: set[str] = set()
    for index, message in enumerate(messages):
        if message["role"] == "tool":
            answered.add(message["tool_call_id"])
            if message["tool_call_id"] not in calls:
                yield Fault(f"messages.{index}", "a tool message must respond to a preceding message with 'tool_calls'")
            continue
        if calls - answered:
            yield Fault(f"messages.{index}", unanswered)
        calls, answered = {call["id"] for call in message.get("tool_calls") or ()}, set()
    if calls - answered:
        yield Fault("messages", unanswered)
