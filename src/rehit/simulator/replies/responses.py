"""Replies of OpenAI's Responses API."""

import json
from collections.abc import Iterator

from rehit.prompt import Json, Usage
from rehit.simulator.replies.draft import Draft, named_event, pieces

_Event = tuple[str, dict[str, Json]]


def whole(draft: Draft) -> Json:
    return {
        "id": draft.id("resp"),
        "object": "response",
        "created_at": int(draft.time),
        "status": "completed",
        "model": draft.model,
        "output": list(_output(draft)),
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": _usage(draft.usage),
    }


def stream(draft: Draft) -> Iterator[bytes]:
    for number, (name, fields) in enumerate(_events(whole(draft))):
        yield named_event(f"response.{name}", sequence_number=number, **fields)


def _output(draft: Draft) -> Iterator[Json]:
    if draft.signed:
        yield {"type": "reasoning", "id": draft.id("rs"), "summary": [], "encrypted_content": draft.opaque_signature}
    if draft.answer.text:
        part = {"type": "output_text", "text": draft.answer.text, "annotations": []}
        yield {"type": "message", "id": draft.id("msg"), "role": "assistant", "status": "completed", "content": [part]}
    for index, call in enumerate(draft.answer.calls):
        yield {
            "type": "function_call",
            "id": draft.id("fc", index),
            "call_id": draft.id("call", index),
            "name": call.name,
            "arguments": json.dumps(call.arguments),
            "status": "completed",
        }


def _events(response: Json) -> Iterator[_Event]:
    yield "created", {"response": {**response, "status": "in_progress", "output": [], "usage": None}}
    for index, item in enumerate(response["output"]):
        place = {"item_id": item["id"], "output_index": index}
        if item["type"] == "message":
            yield "output_item.added", {"output_index": index, "item": {**item, "content": []}}
            yield from _text_events(item["content"][0], {**place, "content_index": 0})
        elif item["type"] == "function_call":
            yield "output_item.added", {"output_index": index, "item": {**item, "arguments": ""}}
            yield "function_call_arguments.delta", {**place, "delta": item["arguments"]}
            yield "function_call_arguments.done", {**place, "name": item["name"], "arguments": item["arguments"]}
        else:
            yield "output_item.added", {"output_index": index, "item": item}
        yield "output_item.done", {"output_index": index, "item": item}
    yield "completed", {"response": response}


def _text_events(part: Json, place: Json) -> Iterator[_Event]:
    yield "content_part.added", {**place, "part": {**part, "text": ""}}
    for piece in pieces(part["text"]):
        yield "output_text.delta", {**place, "delta": piece, "logprobs": []}
    yield "output_text.done", {**place, "text": part["text"], "logprobs": []}
    yield "content_part.done", {**place, "part": part}


def _usage(usage: Usage) -> Json:
    return {
        "input_tokens": usage.input_tokens,
        "input_tokens_details": {
            "cached_tokens": usage.cache_read_tokens,
            "cache_write_tokens": usage.cache_write_tokens,
            "cache_write_tokens_details": {
                "ttl_30m_tokens": usage.cache_write_tokens - usage.long_write_tokens,
                "ttl_12h_tokens": usage.long_write_tokens,
            },
        },
        "output_tokens": usage.output_tokens,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": usage.input_tokens + usage.output_tokens,
    }
