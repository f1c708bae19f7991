"""Writes a conversation in each wire format, as a caller would.

A conversation is a list of `Said`. Nothing here uses rehit's own readers.
"""

import json
from typing import NamedTuple

from simulated import BREAKPOINT, CHAT, HOUR, MARK, MESSAGES, RESPONSES

_IMAGE = "data:image/png;base64,AAAA"
_UNKNOWN = {"x_trace": {"id": 2**64 + 1, "ratio": 0.1, "none": None}}


class Said(NamedTuple):
    role: str
    """`user`, `assistant`, or `tool` for the results of `calls`."""
    texts: tuple = ()
    calls: tuple = ()
    image: bool = False
    thought: dict | None = None
    as_parts: bool = False


def spell(app, rng, system, tools, history):
    """Return the path and the body."""
    path, body = _WRITERS[app.wire](app, rng, system, tools, history)
    _mark(app, rng, body)
    return path, body | _UNKNOWN


def _content(texts, as_parts, kind="text", extra=()):
    if len(texts) == 1 and not as_parts and not extra:
        return texts[0]
    return [*extra, *({"type": kind, "text": text} for text in texts)]


def _arguments(app, rng, name):
    items = [("why", name), ("size", "small"), ("id", 2**63 + 1)]
    return dict(rng.sample(items, 3) if app.tools == "shuffled" else items)


def _anthropic(app, rng, system, tools, history):
    messages = []
    for said in history:
        if said.role == "tool":
            content = _content(said.texts, said.as_parts)
            parts = [{"type": "tool_result", "tool_use_id": call, "content": _copy(content)} for call in said.calls]
        else:
            image = {"type": "image", "source": {"type": "url", "url": _IMAGE}}
            ahead = [dict(said.thought)] if said.thought else [image] * said.image
            parts = _content(said.texts, said.as_parts or bool(said.calls), extra=ahead)
            for call in said.calls:
                parts.append({"type": "tool_use", "id": call, "name": "look", "input": _arguments(app, rng, call)})
        messages.append({"role": "assistant" if said.role == "assistant" else "user", "content": parts})
    body = {"model": app.target[2], "max_tokens": 2000, "system": _content(system, app.blocks != "string")}
    if tools:
        body["tools"] = [{"name": name, "input_schema": schema} for name, schema in tools]
    if app.reasoning != "none":
        body["thinking"] = {"type": "adaptive"}
    return MESSAGES, body | {"messages": messages}


def _system_messages(app, system, role, kind):
    groups = [[text] for text in system] if app.blocks == "messages" else [system] * bool(system)
    return [{"role": role, "content": _content(texts, app.blocks in ("one", "many"), kind)} for texts in groups]


def _chat(app, rng, system, tools, history):
    messages = _system_messages(app, system, "developer" if app.alternative else "system", "text")
    for said in history:
        content = _content(
            said.texts, said.as_parts, extra=[{"type": "image_url", "image_url": {"url": _IMAGE}}] * said.image
        )
        if said.role == "tool":
            messages += [{"role": "tool", "tool_call_id": call, "content": _copy(content)} for call in said.calls]
            continue
        messages.append({"role": said.role, "content": content or (None if said.calls else content)})
        if said.calls:
            messages[-1]["tool_calls"] = [
                {"id": call, "type": "function", "function": _function(app, rng, call)} for call in said.calls
            ]
        if said.thought and app.target[0] == "openrouter":
            messages[-1]["reasoning_details"] = [{"type": "reasoning.text", "signature": said.thought["signature"]}]
    body = {"model": app.target[2], "messages": messages}
    if tools:
        body["tools"] = [{"type": "function", "function": {"name": n, "parameters": schema}} for n, schema in tools]
    if app.reasoning != "none":
        body["reasoning_effort"] = "low"
    return CHAT, body


def _function(app, rng, call):
    return {"name": "look", "arguments": json.dumps(_arguments(app, rng, call))}


def _responses(app, rng, system, tools, history):
    body = {"model": app.target[2], "store": app.seed % 4 == 3}
    if app.alternative:
        body["instructions"], *system = system
    items = _system_messages(app, system, "developer", "input_text")
    for said in history:
        kind = "output_text" if said.role == "assistant" else "input_text"
        content = _content(said.texts, said.as_parts, kind, [{"type": "input_image", "image_url": _IMAGE}] * said.image)
        if said.role == "tool":
            items += [{"type": "function_call_output", "call_id": c, "output": _copy(content)} for c in said.calls]
            continue
        if said.thought:
            items.append({"type": "reasoning", "summary": [], "encrypted_content": said.thought["signature"]})
        items += [{"role": said.role, "content": content}] * bool(said.texts or said.image)
        items += [{"type": "function_call", "call_id": call, **_function(app, rng, call)} for call in said.calls]
    is_lone_string = len(items) == 1 and isinstance(items[0].get("content"), str)
    body["input"] = items[0]["content"] if is_lone_string else items
    if tools:
        body["tools"] = [{"type": "function", "name": name, "parameters": schema} for name, schema in tools]
    return RESPONSES, body


def _gemini(app, rng, system, tools, history):
    def name(first, second):
        return f"{first}_{second}" if app.alternative else first + second.title()

    contents = []
    for said in history:
        parts = [{"text": text} for text in said.texts]
        parts += [{name("file", "data"): {name("file", "uri"): _IMAGE}}] * said.image
        if said.role == "tool":
            parts = [{name("function", "response"): {"name": "look", "response": {"out": said.texts}}}] * len(
                said.calls
            )
        elif said.calls:
            calls = [{name("function", "call"): {"name": "look", "args": _arguments(app, rng, c)}} for c in said.calls]
            if "gemini-3" in app.target[2]:
                calls[0][name("thought", "signature")] = said.calls[0]
            parts += calls
        if said.thought:
            parts[0].setdefault(name("thought", "signature"), said.thought["signature"])
        contents.append({"role": "model" if said.role == "assistant" else "user", "parts": parts})
    body = {name("system", "instruction"): {"parts": [{"text": text} for text in system]}, "contents": contents}
    if tools:
        body["tools"] = [{name("function", "declarations"): [{"name": n, "parameters": s} for n, s in tools]}]
    return f"/v1beta/models/{app.target[2]}:generateContent", body


_WRITERS = {"anthropic": _anthropic, "chat": _chat, "responses": _responses, "gemini": _gemini}


def _copy(value):
    return json.loads(json.dumps(value))


def _mark(app, rng, body):
    is_claude = "claude" in app.target[2]
    if app.markers == "none" or not (is_claude or "gpt-5.6" in app.target[2]):
        return
    turns = [body.get("system"), body.get("messages"), body.get("input")]
    places = [*(body.get("tools", ()) if is_claude else ()), *_markable(turns, is_claude)]
    automatic = is_claude and (app.markers == "automatic" or (app.markers != "careful" and rng.random() < 0.3))
    if app.markers == "careful":
        last_rule = [at for at, place in enumerate(places) if "about orders" in place.get("text", "")][-1:]
        chosen = {*last_rule, len(places) - 1} if places else ()
    else:
        count = {"automatic": 0, "anywhere": rng.randrange(4), "all four": 4 - automatic}[app.markers]
        chosen = rng.sample(range(len(places)), min(count, len(places)))
    long_ones = app.seed % 6  # The long lifetimes come first, or Claude refuses the request.
    if automatic and len(chosen) == long_ones:
        long_ones = max(long_ones - 1, 0)
    for rank, at in enumerate(sorted(chosen)):
        if is_claude:
            places[at]["cache_control"] = HOUR if rank < long_ones else MARK
        else:
            places[at]["prompt_cache_breakpoint"] = BREAKPOINT
    if automatic:
        body["cache_control"] = HOUR if len(chosen) < long_ones else MARK


def _markable(value, is_claude):
    """Yield, in cache order, the parts that may carry a marker."""
    for item in value if isinstance(value, list) else ():
        if isinstance(item, list):
            yield from _markable(item, is_claude)
        elif isinstance(item, dict) and (is_claude or item.get("role") != "assistant"):
            yield from _markable(item.get("content") or item.get("output"), is_claude)
            if item.get("text", "").strip() or item.get("type") in ("image", "tool_use", "tool_result"):
                yield item
