"""What the Anthropic Messages API refuses."""

from collections.abc import Iterator
from itertools import groupby

from rehit.prompt import Json
from rehit.providers.rules import CacheRules
from rehit.simulator.checks.claude_markers import marker_faults
from rehit.simulator.checks.fault import Fault, Placed, parts_of, placed

_SERVER_CALLS = ("server_tool_use", "mcp_tool_use")


def faults(body: Json, rules: CacheRules) -> Iterator[Fault]:
    continues_thread = (body.get("thread") or {}).get("type") == "continue"
    blocks = list(_blocks(body))
    yield from _parameter_faults(body, continues_thread)
    yield from _message_faults(body["messages"], rules)
    yield from _block_faults(blocks)
    yield from marker_faults(blocks, body.get("cache_control"))
    if not continues_thread:  # Its calls are in the stored history.
        yield from _tool_faults(body["messages"])


def _blocks(body: Json) -> Iterator[Placed]:
    yield from placed("tools", body.get("tools"))
    yield from placed("system", body.get("system"))
    for index, message in enumerate(body["messages"]):
        for path, block in placed(f"messages.{index}.content", message["content"]):
            if block["type"] in ("tool_result", "search_result") and isinstance(block.get("content"), list):
                yield from placed(f"{path}.content", block["content"])
            yield path, block


def _parameter_faults(body: Json, continues_thread: bool) -> Iterator[Fault]:
    if "max_tokens" not in body:
        yield Fault("max_tokens", "Field required")
    if continues_thread and ("system" in body or "tools" in body):
        yield Fault("thread", "system and tools cannot be sent when continuing a thread")
    if not continues_thread and not body["messages"]:
        yield Fault("messages", "at least one message is required")
    if body.get("max_tokens") == 0 and (
        body.get("stream")
        or (body.get("thinking") or {}).get("type") == "enabled"
        or (body.get("output_config") or {}).get("format")
        or (body.get("tool_choice") or {}).get("type") in ("tool", "any")
    ):
        yield Fault("max_tokens", "0 cannot go with streaming, manual thinking, an output format or a forced tool")


def _block_faults(blocks: list[Placed]) -> Iterator[Fault]:
    for path, block in blocks:
        if block.get("type") == "text" and not block["text"]:
            yield Fault(path, "text content blocks must be non-empty")
        elif block.get("type") == "text" and block["text"].isspace():
            yield Fault(path, "text content blocks must contain non-whitespace text")
        if "prompt_cache_breakpoint" in block:
            yield Fault(path, "prompt_cache_breakpoint: Extra inputs are not permitted")


def _message_faults(messages: list[Json], rules: CacheRules) -> Iterator[Fault]:
    for index, message in enumerate(messages):
        path, role = f"messages.{index}", message["role"]
        if "cache_control" in message:
            yield Fault(path, "cache_control belongs on a content block, not on a message")
        if role == "system" and rules.system_messages:
            yield from _system_faults(messages, index)
        elif role not in ("user", "assistant"):
            yield Fault(path, "this model takes only the roles 'user' and 'assistant'")
        elif not message["content"] and (role == "user" or index < len(messages) - 1):
            yield Fault(path, "all messages must have non-empty content except for the final assistant message")


def _system_faults(messages: list[Json], index: int) -> Iterator[Fault]:
    path, message = f"messages.{index}", messages[index]
    if index == 0 or not _may_precede_system(messages[index - 1]):
        yield Fault(path, "a system message must follow a user message or a server tool's result")
    if index + 1 < len(messages) and messages[index + 1]["role"] == "user":
        yield Fault(path, "a system message must be last or be followed by an assistant message")
    if message.get("clear_at") and any(block.get("cache_control") for block in parts_of(message["content"])):
        yield Fault(path, "cache_control cannot be set on a system message with clear_at")


def _may_precede_system(message: Json) -> bool:
    """Recorded traffic shows that system messages may also follow each other."""
    return message["role"] != "assistant" or any(
        b["type"].endswith("_tool_result") for b in parts_of(message["content"])[-1:]
    )


def _tool_faults(messages: list[Json]) -> Iterator[Fault]:
    earlier: list[Json] = []
    # The API joins neighbouring messages of one role into a turn.
    for _, run in groupby(enumerate(messages), key=lambda item: item[1]["role"]):
        turn = list(run)
        blocks = [block for _, message in turn for block in parts_of(message["content"])]
        yield from _result_faults(f"messages.{turn[0][0]}", earlier, blocks)
        earlier = blocks


def _result_faults(path: str, earlier: list[Json], blocks: list[Json]) -> Iterator[Fault]:
    calls = {block["id"] for block in earlier if block["type"] == "tool_use"}
    results = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
    if not calls and not results:
        return
    if not calls.issubset(results):
        yield Fault(path, "tool_use ids were found without tool_result blocks immediately after")
    if not calls.issuperset(results):
        yield Fault(path, "each tool_result must have a corresponding tool_use block in the previous message")
    if any(block["type"] != "tool_result" for block in blocks[: len(results)]):
        yield Fault(path, "tool_result blocks must come first in their message")
    if len(blocks) > len(results) and _takes_results_only(earlier):
        yield Fault(path, "only tool_result blocks may answer a turn with a pending server tool or programmatic call")


def _takes_results_only(blocks: list[Json]) -> bool:
    answered = {block.get("tool_use_id") for block in blocks}
    return any(
        (block["type"] in _SERVER_CALLS and block["id"] not in answered)
        or (block["type"] == "tool_use" and (block.get("caller") or {}).get("type", "direct") != "direct")
        for block in blocks
    )
