"""Replies of OpenAI's Chat Completions API, which never shows its reasoning."""

import json
from collections.abc import Iterator

from rehit.prompt import Json, Usage
from rehit.simulator.replies.draft import Draft, data_event, pieces


def whole(draft: Draft) -> Json:
    message: Json = {"role": "assistant", "content": draft.answer.text or None}
    if draft.answer.calls:
        message["tool_calls"] = _calls(draft)
    choice = {"index": 0, "message": message, "finish_reason": _finish_reason(draft)}
    return {**_head(draft, "chat.completion"), "choices": [choice], "usage": _usage(draft.usage)}


def stream(draft: Draft) -> Iterator[bytes]:
    head = _head(draft, "chat.completion.chunk")
    deltas: list[Json] = [{"role": "assistant", "content": ""}]
    deltas += [{"content": piece} for piece in pieces(draft.answer.text)]
    deltas += [{"tool_calls": [{"index": index, **call}]} for index, call in enumerate(_calls(draft))]
    for delta in deltas:
        yield data_event({**head, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]})
    yield data_event({**head, "choices": [{"index": 0, "delta": {}, "finish_reason": _finish_reason(draft)}]})
    if (draft.request.get("stream_options") or {}).get("include_usage"):
        yield data_event({**head, "choices": [], "usage": _usage(draft.usage)})
    yield b"data: [DONE]\n\n"


def _head(draft: Draft, kind: str) -> Json:
    return {"id": draft.id("chatcmpl"), "object": kind, "created": int(draft.time), "model": draft.model}


def _calls(draft: Draft) -> list[Json]:
    return [
        {
            "id": draft.id("call", index),
            "type": "function",
            "function": {"name": call.name, "arguments": json.dumps(call.arguments)},
        }
        for index, call in enumerate(draft.answer.calls)
    ]


def _finish_reason(draft: Draft) -> str:
    return "tool_calls" if draft.answer.calls else "stop"


def _usage(usage: Usage) -> Json:
    details = {"cached_tokens": usage.cache_read_tokens, "cache_write_tokens": usage.cache_write_tokens}
    return {
        "prompt_tokens": usage.input_tokens,
        "prompt_tokens_details": details,
        "completion_tokens": usage.output_tokens,
        "total_tokens": usage.input_tokens + usage.output_tokens,
    }
