"""Replies of the Anthropic Messages API."""

import json
from collections.abc import Iterator

from rehit.prompt import Json, Usage
from rehit.simulator.replies.draft import THOUGHT, Draft, named_event, pieces
from rehit.simulator.signatures import sign


def whole(draft: Draft) -> Json:
    message = {
        "id": draft.id("msg"),
        "type": "message",
        "role": "assistant",
        "model": draft.model,
        "content": list(_content(draft)),
        "stop_reason": _stop_reason(draft),
        "stop_sequence": None,
        "usage": _usage(draft.usage),
    }
    dropped = [{"type": "thinking_dropped", "path": p, "reason": "prefix_binding_mismatch"} for p in draft.dropped]
    return {**message, "input_transformations": dropped} if dropped else message


def stream(draft: Draft) -> Iterator[bytes]:
    message = whole(draft)
    opening: Json = {**message, "content": [], "stop_reason": None, "usage": {**message["usage"], "output_tokens": 1}}
    yield named_event("message_start", message=opening)
    yield named_event("ping")
    for index, block in enumerate(message["content"]):
        empty, deltas = _split(block)
        yield named_event("content_block_start", index=index, content_block={**block, **empty})
        for delta in deltas:
            yield named_event("content_block_delta", index=index, delta=delta)
        yield named_event("content_block_stop", index=index)
    # The counts are cumulative, and only the first event splits writes by lifetime.
    totals = {name: count for name, count in message["usage"].items() if name != "cache_creation"}
    yield named_event(
        "message_delta", delta={"stop_reason": message["stop_reason"], "stop_sequence": None}, usage=totals
    )
    yield named_event("message_stop")


def _content(draft: Draft) -> Iterator[Json]:
    if draft.signed:
        yield {"type": "thinking", "thinking": THOUGHT, "signature": sign(draft.request, THOUGHT, draft.serial)}
    if draft.answer.text:
        yield {"type": "text", "text": draft.answer.text}
    for index, call in enumerate(draft.answer.calls):
        yield {"type": "tool_use", "id": draft.id("toolu", index), "name": call.name, "input": call.arguments}


def _stop_reason(draft: Draft) -> str:
    if draft.request["max_tokens"] == 0:
        return "max_tokens"
    return "tool_use" if draft.answer.calls else "end_turn"


def _split(block: Json) -> tuple[Json, list[Json]]:
    """Return the fields that a block starts empty with, and the deltas that fill them."""
    if block["type"] == "text":
        return {"text": ""}, [{"type": "text_delta", "text": piece} for piece in pieces(block["text"])]
    if block["type"] == "tool_use":
        arguments = pieces(json.dumps(block["input"]))
        return {"input": {}}, [{"type": "input_json_delta", "partial_json": piece} for piece in arguments]
    return {"thinking": "", "signature": ""}, [
        {"type": "thinking_delta", "thinking": block["thinking"]},
        {"type": "signature_delta", "signature": block["signature"]},
    ]


def _usage(usage: Usage) -> Json:
    return {
        "input_tokens": usage.input_tokens - usage.cache_read_tokens - usage.cache_write_tokens,
        "cache_read_input_tokens": usage.cache_read_tokens,
        "cache_creation_input_tokens": usage.cache_write_tokens,
        "cache_creation": {
            "ephemeral_5m_input_tokens": usage.cache_write_tokens - usage.long_write_tokens,
            "ephemeral_1h_input_tokens": usage.long_write_tokens,
        },
        "output_tokens": usage.output_tokens,
    }
