"""Seeded conversations that grow by an exchange a request, under a system prompt whose clock always changes."""

import json
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import count
from math import sqrt
from random import Random
from typing import Any, NamedTuple

import msgspec

from benchmarks.apps.language import ENGLISH
from rehit.prompt import WireName

REQUESTS_PER_CONVERSATION = 10
KEY = "sk-dummy"

_TOPICS = ("refunds", "late delivery", "a change of address", "gift cards", "the café’s bookings", "配送", "repairs")
_SMALLEST_SYSTEM = 5200  # With the tools, just over the least that Claude and GPT will cache.
_LARGEST_SYSTEM = 40_000
_TOOLS = [
    {
        "name": name,
        "description": f"Use this to {name.replace('_', ' ')}. It needs the customer's reference.",
        "parameters": {"type": "object", "properties": {"reference": {"type": "string"}}, "required": ["reference"]},
    }
    for name in ("find_an_order", "open_a_case", "issue_a_refund")
]


class Format(NamedTuple):
    profile: str
    model: str
    path: str
    headers: dict[str, str]
    write: Callable[[str, str, Sequence[str]], Any]

    def body(self, system: str, turns: Sequence[str]) -> bytes:
        return msgspec.json.encode(self.write(self.model, system, turns))


def _messages(turns: Sequence[str]) -> list[dict[str, str]]:
    return [{"role": "assistant" if at % 2 else "user", "content": text} for at, text in enumerate(turns)]


def _anthropic(model: str, system: str, turns: Sequence[str]) -> Any:
    tools = [{"name": t["name"], "description": t["description"], "input_schema": t["parameters"]} for t in _TOOLS]
    return {"model": model, "max_tokens": 1024, "tools": tools, "system": system, "messages": _messages(turns)}


def _chat(model: str, system: str, turns: Sequence[str]) -> Any:
    tools = [{"type": "function", "function": tool} for tool in _TOOLS]
    return {"model": model, "tools": tools, "messages": [{"role": "system", "content": system}, *_messages(turns)]}


def _responses(model: str, system: str, turns: Sequence[str]) -> Any:
    tools = [{"type": "function", **tool} for tool in _TOOLS]
    return {"model": model, "store": False, "tools": tools, "instructions": system, "input": _messages(turns)}


def _gemini(model: str, system: str, turns: Sequence[str]) -> Any:
    return {
        "tools": [{"functionDeclarations": _TOOLS}],
        "systemInstruction": {"parts": [{"text": system}]},
        "contents": [{"role": "model" if at % 2 else "user", "parts": [{"text": t}]} for at, t in enumerate(turns)],
    }


_JSON = {"content-type": "application/json"}
_ANTHROPIC = {**_JSON, "x-api-key": KEY, "anthropic-version": "2023-06-01"}
_OPENAI = {**_JSON, "authorization": f"Bearer {KEY}"}
_GOOGLE = {**_JSON, "x-goog-api-key": KEY}
_GEMINI = "gemini-3.5-flash"

FORMATS: dict[WireName, Format] = {
    "anthropic": Format("anthropic", "claude-sonnet-4-6", "/v1/messages", _ANTHROPIC, _anthropic),
    "chat": Format("openai", "gpt-5.6-terra", "/v1/chat/completions", _OPENAI, _chat),
    "responses": Format("openai", "gpt-5.6-terra", "/v1/responses", _OPENAI, _responses),
    "gemini": Format("gemini", _GEMINI, f"/v1beta/models/{_GEMINI}:generateContent", _GOOGLE, _gemini),
}


@cache
def _sentences() -> list[str]:
    """Prose, with some records among it for the quotes and line breaks that JSON has to escape."""
    random = Random(0)
    prose = [ENGLISH.fact(random, random.choice(_TOPICS)) + random.choice("   \n") for _ in range(6000)]
    rows = [{"order": random.getrandbits(30), "about": random.choice(_TOPICS), "paid": True} for _ in range(400)]
    return prose + [json.dumps(row, indent=1) + "\n" for row in rows]


def text(random: Random, length: int) -> str:
    return "".join(random.choices(_sentences(), k=max(1, round(length / 100)))).strip()


def instructions(random: Random, length: int) -> str:
    lines = (f"- {ENGLISH.fact(random, random.choice(_TOPICS))}" for _ in range(length // 101))
    return "\n".join(lines)


def with_clock(rules: str, now: datetime) -> str:
    return f"You answer a shop's customers.\nCurrent time: {now:%Y-%m-%d %H:%M:%S} UTC\n\n{rules}"


def conversations(wire: WireName, size: int, seed: str, system_size: int = 0) -> Iterator[Iterator[bytes]]:
    """Each passes through about `size` bytes halfway, so a large one begins with a history that nobody has seen."""
    random = Random(f"{wire} {size} {seed}")
    rules = instructions(random, system_size or min(max(size // 5, _SMALLEST_SYSTEM), _LARGEST_SYSTEM))
    room = max(0, size - len(FORMATS[wire].body(rules, [])))
    exchange = max(300, int(4 * sqrt(room)))
    history = max(0, room // (exchange + 90) - REQUESTS_PER_CONVERSATION // 2)
    start = datetime.now(UTC)

    def conversation(number: int) -> Iterator[bytes]:
        own = Random(f"{wire} {size} {seed} {number}")
        turns = [f"This is about case {seed}-{number}. {text(own, exchange // 3)}"]
        for step in range(-history, REQUESTS_PER_CONVERSATION):
            if step >= 0:
                seconds = (number * REQUESTS_PER_CONVERSATION + step) % 3600
                yield FORMATS[wire].body(with_clock(rules, start + timedelta(seconds=seconds)), turns)
            turns += [text(own, exchange * 2 // 3), text(own, exchange // 3)]

    return map(conversation, count())
