"""Requests in each format, and a way to send them to a simulator."""

import json

from rehit.simulator import Simulator
from rehit.simulator.accounts import NATIVE_UPSTREAMS
from rehit.steps import Request
from rehit.wire import wire_for

MESSAGES, CHAT, RESPONSES = "/v1/messages", "/v1/chat/completions", "/v1/responses"
MARK = {"type": "ephemeral"}
HOUR = {"type": "ephemeral", "ttl": "1h"}
BREAKPOINT = {"mode": "explicit"}


def prose(topic, sentences=300):
    """About 15 tokens a sentence."""
    return "\n".join(f"Rule {n} about {topic} says to answer politely and briefly." for n in range(sentences))


def text(words, **fields):
    return {"type": "text", "text": words, **fields}


def user(*content):
    return {"role": "user", "content": content[0] if isinstance(content[0], str) else list(content)}


def assistant(*content):
    return {**user(*content), "role": "assistant"}


def call(name):
    return {"type": "tool_use", "id": name, "name": "look", "input": {}}


def result(name, **fields):
    return {"type": "tool_result", "tool_use_id": name, "content": "found", **fields}


def claude(*messages, model="claude-sonnet-4-6", **fields):
    return MESSAGES, {"model": model, "max_tokens": 100, "messages": list(messages), **fields}


def chat(*messages, model="gpt-5.6-terra", **fields):
    return CHAT, {"model": model, "messages": list(messages), **fields}


def responses(*items, model="gpt-5.6-terra", **fields):
    return RESPONSES, {"model": model, "input": list(items), **fields}


def gemini(*contents, model="gemini-2.5-flash", **fields):
    return f"/v1beta/models/{model}:generateContent", {"contents": list(contents), **fields}


def content(role, *parts):
    return {"role": role, "parts": [{"text": part} if isinstance(part, str) else part for part in parts]}


class Provider:
    def __init__(self, **options):
        self.simulator = Simulator(**options)

    def send(self, request, at=0, headers=None, upstream=None):
        path, body = request
        wire = wire_for(path)
        sent = Request(upstream or NATIVE_UPSTREAMS[wire], wire, path, headers or {}, json.dumps(body).encode())
        return self.simulator.respond(sent, at)

    def bill(self, request, at=0, **options):
        response = self.send(request, at, **options)
        assert response.status == 200, response.body
        return response.usage

    def read(self, request, at, **options):
        return self.bill(request, at, **options).cache_read_tokens
