"""Drives the real engine against the simulator, one conversation turn at a time."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime

from simulated import assistant, chat, claude, content, gemini, prose, responses, user

from rehit.engine import Engine
from rehit.policy import Policy
from rehit.prompt import Record, Usage
from rehit.providers.rulebook import Rulebook
from rehit.simulator import Simulator
from rehit.simulator.accounts import NATIVE_UPSTREAMS
from rehit.steps import Reply, Request
from rehit.store.memory import MemoryStore
from rehit.wire import wire_for

START = datetime(2027, 1, 2, 6, 5, tzinfo=UTC).timestamp()
RULES = prose("refunds", 220)
WIRES = ("anthropic", "chat", "responses", "gemini")


@dataclass
class Sent:
    body: dict
    is_original: bool
    usage: Usage
    record: Record

    @property
    def share_read(self):
        return self.usage.cache_read_tokens / self.usage.input_tokens

    @property
    def system(self):
        """The text of the system prompt."""
        body = self.body
        if "contents" in body:
            return words(body["systemInstruction"]["parts"])
        turns = body.get("messages") or body["input"]
        leading = turns[: next(index for index, turn in enumerate(turns) if turn.get("role") not in PRIVILEGED)]
        return words([body.get("system", ""), body.get("instructions", ""), leading])

    @property
    def turns(self):
        return self.body.get("messages") or self.body.get("input") or self.body["contents"]

    @property
    def user_text(self):
        return words([turn for turn in self.turns if turn.get("role") == "user"])


PRIVILEGED = ("system", "developer")


def words(value):
    if isinstance(value, dict):
        return words([value.get(key, "") for key in ("text", "content", "parts")])
    return value if isinstance(value, str) else "".join(map(words, value))


class Rig:
    def __init__(self, upstream=None, **policy):
        self.engine = Engine(Policy(**policy), Rulebook(), b"secret")
        self.store, self.simulator, self.upstream = MemoryStore(), Simulator(), upstream
        self.now = START

    @property
    def clock(self):
        return datetime.fromtimestamp(self.now, UTC)

    def send(self, request, *, then_wait=20, headers=None):
        path, body = request
        wire = wire_for(path)
        upstream, original = self.upstream or NATIVE_UPSTREAMS[wire], json.dumps(body).encode()
        calls = []

        def send(rewritten):
            sent = Request(upstream, wire, path, headers or {}, rewritten or original)
            calls.append((rewritten, self.simulator.respond(sent, self.now)))
            return Reply(calls[-1][1].status, calls[-1][1].body)

        exchange = self.engine.exchange(Request(upstream, wire, path, headers or {}, original), lambda: self.now)
        exchange.run(self.store, send)
        [(rewritten, response)] = calls
        assert response.status == 200, response.body
        assert exchange.restraint != "failed"
        record = exchange.settle(200, response.usage, False)
        self.now += then_wait
        return Sent(json.loads(rewritten or original), rewritten is None, response.usage, record)

    def chat(self, wire, system, *, users=4, turns=5):
        """Users take turns. `system(user, turn)` builds each system prompt."""
        return [
            self.send(request_in(wire, system(who, turn), history(who, turn)))
            for turn in range(turns)
            for who in range(users)
        ]


def history(who, turn):
    lines = [(f"Question {n} of customer {who}.", f"Answer {n} for customer {who}. " * 12) for n in range(turn + 1)]
    return [line for pair in lines for line in pair][:-1]


def request_in(wire, system, lines, **fields):
    if wire == "gemini":
        contents = [content("model" if index % 2 else "user", line) for index, line in enumerate(lines)]
        return gemini(*contents, systemInstruction={"parts": [{"text": system}]}, **fields)
    turns = [(assistant if index % 2 else user)(line) for index, line in enumerate(lines)]
    if wire == "anthropic":
        return claude(*turns, system=system, **fields)
    if wire == "chat":
        return chat({"role": "system", "content": system}, *turns, **fields)
    return responses(*turns, instructions=system, **{"store": False, **fields})
