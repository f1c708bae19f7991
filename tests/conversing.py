"""Conversations with signed reasoning, sent through an engine to the simulator."""

import copy
import json
from dataclasses import dataclass
from datetime import UTC, datetime

from simulated import assistant, chat, claude, content, gemini, prose, responses, user

from rehit.engine import Engine
from rehit.policy import Policy
from rehit.providers.rulebook import Rulebook
from rehit.simulator import Simulator
from rehit.simulator.accounts import NATIVE_UPSTREAMS
from rehit.simulator.provider import refusal
from rehit.simulator.signatures import BINDING_BETA
from rehit.steps import Reply, Request, StoreError
from rehit.store.memory import MemoryStore
from rehit.wire import wire_for

NOW = 1_800_000_000
BOUND = "claude-opus-5-5"
DROP_BLOCK = {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}}
RULEBOOK = Rulebook()


def instructions(now=NOW, customer="Ada"):
    clock = f"Current time: {datetime.fromtimestamp(now, UTC):%Y-%m-%d %H:%M:%S} UTC"
    return f"You run a help desk.\n{clock}\n{prose('refunds', 250)}\nCustomer: {customer}\n{prose('parcels', 250)}"


class FlakyStore(MemoryStore):
    def __init__(self):
        super().__init__()
        self.reads = self.writes = True
        self.synced = []

    def load(self, keys):
        if not self.reads:
            raise StoreError("unreadable")
        return super().load(keys)

    def save(self, rows, *, replace=False, sync=False):
        if not self.writes:
            raise StoreError("full")
        self.synced += rows.values() if sync else ()
        return super().save(rows, replace=replace, sync=sync)


@dataclass
class Result:
    status: int
    body: bytes
    sent: list
    """Each body that went upstream; None for the caller's own bytes."""
    restraint: str = ""
    changes: tuple = ()

    @property
    def last(self):
        return self.sent[-1] and json.loads(self.sent[-1])

    @property
    def moved(self):
        return b"(see context [" in (self.sent[-1] or b"")

    @property
    def is_whole(self):
        """The provider took it, and dropped no reasoning."""
        return self.status == 200 and b"thinking_dropped" not in self.body


class World:
    """An engine, its store and a provider. `objects` takes a body, and may return a status and a message."""

    def __init__(self, upstream=None, **policy):
        self.simulator, self.store, self.upstream = Simulator(RULEBOOK), FlakyStore(), upstream
        self.now, self.records = NOW, []
        self.objects = lambda body: None
        self.restart(**policy)

    def restart(self, **policy):
        self.engine = Engine(Policy(**policy), RULEBOOK, b"s" * 32)

    def send(self, path, body, key, direct=False):
        self.now += 5
        wire, raw, sent, answers = wire_for(path), json.dumps(body).encode(), [], []
        upstream, headers = self.upstream or NATIVE_UPSTREAMS[wire], {"x-api-key": key, "anthropic-beta": BINDING_BETA}

        def send(changed):
            sent.append(changed)
            request = Request(upstream, wire, path, headers, changed or raw)
            objection = self.objects(request.body)
            answers.append(refusal(wire, *objection) if objection else self.simulator.respond(request, self.now))
            return Reply(answers[-1].status, answers[-1].body)

        if direct:
            reply = send(None)
            return Result(reply.status, reply.body, sent)
        exchange = self.engine.exchange(Request(upstream, wire, path, headers, raw), lambda: self.now)
        if own := exchange.run(self.store, send):
            exchange.settle(own.status, None, False)
            return Result(own.status, own.body, sent, exchange.restraint)
        answer = answers[-1]
        self.records.append(exchange.settle(answer.status, answer.usage, answer.signed))
        return Result(answer.status, answer.body, sent, exchange.restraint, exchange.changes)


class Talk:
    """A client that sends back all it was given."""

    def __init__(self, world=None, wire="anthropic", key="key-one", system=None, **fields):
        self.world, self.wire, self.key, self.fields = world, wire, key, fields
        self.system, self.history = system or instructions(), []

    def say(self, words="Where is my parcel?", direct=False, **fields):
        result = self.world.send(*self.request(words, **fields), self.key, direct)
        if result.status == 200:
            self.hear(words, json.loads(result.body))
        return result

    def fork(self):
        other = copy.copy(self)
        other.history = copy.deepcopy(self.history)
        return other

    def request(self, words, **fields):
        turns, fields = [*self.history, self._turn(words)], self.fields | fields
        if self.wire == "anthropic":
            return claude(*turns, **{"model": BOUND, "system": self.system} | fields)
        if self.wire == "gemini":
            system = {"parts": [{"text": self.system}]}
            return gemini(*turns, model="gemini-3-flash-preview", systemInstruction=system, **fields)
        if self.wire == "responses":
            return responses(*turns, instructions=self.system, **{"store": False} | fields)
        return chat({"role": "system", "content": self.system}, *turns, **fields)

    def hear(self, words, reply):
        self.history.append(self._turn(words))
        if self.wire == "anthropic":
            self.history.append(assistant(*reply["content"]))
        elif self.wire == "gemini":
            self.history.append(reply["candidates"][0]["content"])
        else:
            self.history += reply["output"] if self.wire == "responses" else [reply["choices"][0]["message"]]

    def forget_thinking(self, keep=0):
        replies = [turn for turn in self.history if turn["role"] == "assistant"]
        for turn in replies[: len(replies) - keep]:
            turn["content"] = [block for block in turn["content"] if block["type"] != "thinking"]

    def _turn(self, words):
        if isinstance(words, dict):
            return words
        return content("user", words) if self.wire == "gemini" else user(words)


def moved_talk(world, turns=1, **options):
    """A conversation that depends on its layout: the provider refuses it without rehit."""
    talk = Talk(world, **options)
    for turn in range(turns):
        result = talk.say(f"Question {turn}" if turn else "Where is my parcel?")
        assert result.is_whole and result.moved
    assert talk.fork().say(direct=True).status == 400
    return talk


def goes_on(talk, turns=2, **fields):
    """Whether the next turns keep their reasoning, each at the first attempt."""
    results = [talk.say(f"And then, {len(talk.history)}?", **fields) for _ in range(turns)]
    return all(result.is_whole and len(result.sent) == 1 for result in results)
