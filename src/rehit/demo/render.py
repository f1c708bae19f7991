"""Writes a sample as a request in each wire format."""

import json
from collections.abc import Callable

from rehit.demo.sample import Answer, Call, Said, Sample
from rehit.prompt import Json, WireName

_CLAUDE_MARKER = {"cache_control": {"type": "ephemeral"}}
_OPENAI_MARKER = {"prompt_cache_breakpoint": {"mode": "explicit"}}
_EXPLICIT = {"prompt_cache_options": {"mode": "explicit"}}


def render(sample: Sample, wire: WireName, model: str) -> tuple[str, bytes]:
    """Return the path and the body. Careful caching in the OpenAI formats needs GPT-5.6 or later."""
    path, write = _FORMATS[wire]
    body = write(sample, model)
    if not sample.tools:
        del body["tools"]
    return path.format(model=model), json.dumps(body, ensure_ascii=False).encode()


def _parts(texts: tuple[str, ...], kind: str = "text") -> list[Json]:
    return [{"type": kind, "text": text} for text in texts]


def _mark_carefully(sample: Sample, system: list[Json], ends: list[Json], marker: Json) -> None:
    """Mark the system prompt, where the previous request ended, and where this one does."""
    for part in system + (ends[-2:] if sample.continues else []):
        part.update(marker)


def _anthropic(sample: Sample, model: str) -> Json:
    system = _parts(sample.system)
    messages = [message for turn in sample.turns for message in _anthropic_messages(turn)]
    ends = [message["content"][-1] for message in messages if message["role"] == "user"]
    if sample.late:
        messages[-1]["content"] += _parts((sample.late,))
    if sample.caching == "careful":
        _mark_carefully(sample, system, ends, _CLAUDE_MARKER)
    elif sample.caching == "usual":
        for part in [*system[-1:], messages[-1]["content"][-1]]:
            part.update(_CLAUDE_MARKER)
    tools = [{"name": t.name, "description": t.description, "input_schema": t.parameters} for t in sample.tools]
    head = {"system": system} if system else {}
    return {"model": model, "max_tokens": 1024, "tools": tools, **head, "messages": messages}


def _anthropic_messages(turn: Said | Answer) -> list[Json]:
    if isinstance(turn, Said):
        return [{"role": "user", "content": _parts(turn.texts)}]
    content = [{"type": "thinking", "thinking": "", "signature": turn.signature}] if turn.signature else []
    content += _parts((turn.text,) if turn.text else ())
    content += [{"type": "tool_use", "id": c.id, "name": c.name, "input": c.arguments} for c in turn.calls]
    results = [{"type": "tool_result", "tool_use_id": c.id, "content": c.result} for c in turn.calls]
    return [{"role": "assistant", "content": content}, *([{"role": "user", "content": results}] if results else [])]


def _openai(
    sample: Sample, kind: str, answer: Callable[[Answer], list[Json]], result: Callable[[Call, list[Json]], Json]
) -> list[Json]:
    """The list that Chat calls `messages` and Responses calls `input`."""
    system = _parts(sample.system, kind)
    items = [{"role": "system", "content": system}] if system else []
    ends: list[Json] = []
    for turn in sample.turns:
        parts: list[Json] = []
        if isinstance(turn, Said):
            parts = _parts(turn.texts, kind)
            items.append({"role": "user", "content": parts})
        else:
            items += answer(turn)
            for call in turn.calls:
                parts = _parts((call.result,), kind)
                items.append(result(call, parts))
        ends += parts[-1:]
    if sample.caching == "careful":
        _mark_carefully(sample, system, ends, _OPENAI_MARKER)
    if sample.late:
        items.append({"role": "developer", "content": _parts((sample.late,), kind)})
    return items


def _chat(sample: Sample, model: str) -> Json:
    messages = _openai(sample, "text", _chat_answer, lambda c, p: {"role": "tool", "tool_call_id": c.id, "content": p})
    tools = [{"type": "function", "function": declaration} for declaration in _declarations(sample)]
    return {"model": model, "tools": tools, "messages": messages} | (_EXPLICIT if sample.caching == "careful" else {})


def _chat_answer(turn: Answer) -> list[Json]:
    calls = [{"id": call.id, "type": "function", "function": _function(call)} for call in turn.calls]
    return [{"role": "assistant", "content": turn.text or None, **({"tool_calls": calls} if calls else {})}]


def _responses(sample: Sample, model: str) -> Json:
    items = _openai(
        sample,
        "input_text",
        _responses_answer,
        lambda call, parts: {"type": "function_call_output", "call_id": call.id, "output": parts},
    )
    tools = [{"type": "function", **declaration} for declaration in _declarations(sample)]
    body = {"model": model, "store": False, "tools": tools, "input": items}
    if sample.caching == "careful":
        return body | _EXPLICIT
    if len(sample.system) == 1:
        return body | {"instructions": sample.system[0], "input": items[1:]}
    return body


def _responses_answer(turn: Answer) -> list[Json]:
    text = [{"role": "assistant", "content": turn.text}] if turn.text else []
    return text + [{"type": "function_call", "call_id": call.id, **_function(call)} for call in turn.calls]


def _function(call: Call) -> Json:
    return {"name": call.name, "arguments": json.dumps(call.arguments, ensure_ascii=False)}


def _declarations(sample: Sample) -> list[Json]:
    return [{"name": t.name, "description": t.description, "parameters": t.parameters} for t in sample.tools]


def _gemini(sample: Sample, model: str) -> Json:
    contents = [content for turn in sample.turns for content in _gemini_contents(turn)]
    parts = contents[-1]["parts"]
    if sample.late and "functionResponse" in parts[-1]:
        # Text here would start a new turn, but an app is free to add to its own tool's result.
        parts[-1]["functionResponse"]["response"]["context"] = sample.late
    elif sample.late:
        parts.append({"text": sample.late})
    head = {"systemInstruction": {"parts": [{"text": text} for text in sample.system]}} if sample.system else {}
    return {**head, "tools": [{"functionDeclarations": _declarations(sample)}], "contents": contents}


def _gemini_contents(turn: Said | Answer) -> list[Json]:
    if isinstance(turn, Said):
        return [{"role": "user", "parts": [{"text": text} for text in turn.texts]}]
    parts: list[Json] = [{"text": turn.text}] if turn.text else []
    parts += [{"functionCall": {"name": call.name, "args": call.arguments}} for call in turn.calls]
    results = [{"functionResponse": {"name": call.name, "response": {"output": call.result}}} for call in turn.calls]
    return [{"role": "model", "parts": parts}, *([{"role": "user", "parts": results}] if results else [])]


_FORMATS: dict[WireName, tuple[str, Callable[[Sample, str], Json]]] = {
    "anthropic": ("/v1/messages", _anthropic),
    "chat": ("/v1/chat/completions", _chat),
    "responses": ("/v1/responses", _responses),
    "gemini": ("/v1beta/models/{model}:generateContent", _gemini),
}
