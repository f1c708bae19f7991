"""Generates conversations with one fault each, and labels the misses that it causes, without the diagnosis."""

import json
import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, NamedTuple

from rehit.replay.entry import Entry

Label = tuple[str, str]

START = 1_800_000_000
TURNS = 5
_MARK = {"cache_control": {"type": "ephemeral"}}
_WORDS = ("parcel", "refund", "order", "window", "carrier", "label", "courier", "invoice", "weight", "depot", "route")
_CLOCKS = (
    "Now: %Y-%m-%dT%H:%M:%S.481Z",
    "The current time is %A, %B %d, %Y at %I:%M:%S %p UTC.",
    "<now>%a %b %d %Y %H:%M:%S</now>",
    "현재 시각: %Y년 %m월 %d일 %H:%M:%S",
)
_MEMORIES = ("<recall>\n{}\n</recall>", "## Relevant memories\n- {}\n", "<documents>{}</documents>")
_STATES = ('{{"msg": "{}", "chat": "c9"}}', "Request id: r{}", "There are {} open tickets in the queue.")


class Target(NamedTuple):
    wire: str
    model: str
    other_model: str
    lifetime: int


TARGETS = (
    Target("anthropic", "claude-sonnet-4-6", "claude-sonnet-4-5", 300),
    Target("chat", "gpt-4o", "gpt-4o-mini", 300),
    Target("responses", "gpt-5.6", "gpt-6", 1800),
    Target("gemini", "gemini-2.5-flash", "gemini-2.5-pro", 300),
)
_ONLY = {
    "no-marker": ("anthropic",),
    "look-back": ("anthropic",),
    "vanished-context": ("anthropic",),
    "header-line": ("chat", "responses", "gemini"),
    "cache-key-changed": ("chat", "responses"),
}
FAULTS = (
    *("tidy", "clock", "retrieved-text", "live-state", "instructions-changed", "lifted-system", "tool-order"),
    *(
        "tool-order+clock",
        "tools-changed",
        "key-order",
        "history-edited",
        "expired",
        "setting-changed",
        "model-changed",
    ),
    *("other-scope", "too-short", "parallel", "warm-up-mismatch", "varies-first", *_ONLY),
)


class Planted(NamedTuple):
    entry: Entry
    fault: str
    labels: list[Label]
    """The cause and place of each miss, in cache order."""


@dataclass
class _Request:
    """A request before it has a format. A turn is a role and a list of texts, or a tool's arguments."""

    target: Target
    model: str
    system: str
    tools: list[dict[str, Any]]
    turns: list[tuple[str, Any]]
    extra: dict[str, Any] = field(default_factory=dict)
    scope: str = ""
    is_marked: bool = True

    def entry(self, time: float, session: str) -> Entry:
        wire = self.target.wire
        path = {"anthropic": "/v1/messages", "chat": "/v1/chat/completions", "responses": "/v1/responses"}
        body = {**getattr(self, f"_{wire}")(), **self.extra}
        gemini = f"/v1beta/models/{self.model}:generateContent"
        return Entry(time, session, path.get(wire, gemini), json.dumps(body).encode(), scope=self.scope)

    def system_path(self) -> str:
        paths = {"anthropic": "system[0]", "chat": "messages[0].content", "responses": "input[0].content[0]"}
        return paths.get(self.target.wire, "systemInstruction.parts[0]")

    def tool_path(self, index: int) -> str:
        return f"tools[0].functionDeclarations[{index}]" if self.target.wire == "gemini" else f"tools[{index}]"

    def turn_path(self, index: int, part: int = 0) -> str:
        return {
            "anthropic": f"messages[{index}].content[{part}]",
            "chat": f"messages[{index + 1}].content[{part}]",
            "responses": f"input[{index + 1}].content[{part}]",
            "gemini": f"contents[{index}].parts[{part}]",
        }[self.target.wire]

    def _anthropic(self) -> dict[str, Any]:
        mark = _MARK if self.is_marked else {}
        messages = [{"role": role, "content": _parts(texts, "text")} for role, texts in self.turns]
        messages[-1]["content"][-1].update(mark)
        tools = [{"name": tool["name"], "input_schema": tool["parameters"]} for tool in self.tools]
        system = [{"type": "text", "text": self.system, **mark}]
        return {"model": self.model, "max_tokens": 500, "tools": tools, "system": system, "messages": messages}

    def _chat(self) -> dict[str, Any]:
        messages = [{"role": role, "content": _parts(texts, "text")} for role, texts in self.turns]
        tools = [{"type": "function", "function": tool} for tool in self.tools]
        return {
            "model": self.model,
            "tools": tools,
            "messages": [{"role": "system", "content": self.system}, *messages],
        }

    def _responses(self) -> dict[str, Any]:
        kinds = {"user": "input_text", "assistant": "output_text"}
        items = [{"role": role, "content": _parts(texts, kinds[role])} for role, texts in self.turns]
        tools = [{"type": "function", **tool} for tool in self.tools]
        system = {"type": "input_text", "text": self.system, "prompt_cache_breakpoint": {"mode": "explicit"}}
        return {"model": self.model, "tools": tools, "input": [{"role": "developer", "content": [system]}, *items]}

    def _gemini(self) -> dict[str, Any]:
        roles = {"user": "user", "assistant": "model"}
        contents = [{"role": roles[role], "parts": [{"text": text} for text in texts]} for role, texts in self.turns]
        system = {"parts": [{"text": self.system}]}
        return {"systemInstruction": system, "tools": [{"functionDeclarations": self.tools}], "contents": contents}


def _parts(texts: list[str], kind: str) -> list[dict[str, Any]]:
    return [{"type": kind, "text": text} for text in texts]


def traffic(faults: Iterable[str], targets: Iterable[Target], seed: int = 0, users: int = 6) -> Iterator[Planted]:
    for fault in faults:
        for target in targets:
            if target.wire in _ONLY.get(fault, (target.wire,)):
                app = _App(fault, target, random.Random(f"{seed} {fault} {target.wire}"))
                for user in range(users):
                    yield from app.conversation(user)


class _App:
    def __init__(self, fault: str, target: Target, rng: random.Random) -> None:
        self._fault, self._target, self._rng = fault, target, rng
        self._start = START + rng.uniform(0, 60)
        self._rules = [self._prose(3) for _ in range(20 if fault == "too-short" else 100)]
        if fault == "too-short" and target.wire != "gemini":
            del self._rules[12:]
        self._tools = [self._tool(number) for number in range(0 if fault == "too-short" else 6)]
        self._slot = rng.randrange(40) if rng.random() < 0.7 else 0
        self._clock, self._memory, self._state = rng.choice(_CLOCKS), rng.choice(_MEMORIES), rng.choice(_STATES)
        self._serial = 1000

    def conversation(self, user: int) -> Iterator[Planted]:
        fault, rng = self._fault, self._rng
        is_alone = fault in ("parallel", "warm-up-mismatch")  # Their prefix must be cold, so each user has their own.
        rules = [self._prose(3) for _ in self._rules] if is_alone else self._rules
        tools = [self._tool(number) for number in range(6)] if is_alone else self._tools
        base = _Request(self._target, self._target.model, "\n".join(rules), list(tools), [])
        time, session = self._start + 7 * user, f"{self._target.wire} {user}"
        if is_alone:
            yield from self._cold_prefix(base, time, session)
            return
        if fault == "varies-first":
            base.turns = [("user", ["\n".join([f"Row {user}. {self._prose(3)}", *rules[:40]])])]
            yield Planted(base.entry(time, session), fault, [(fault, base.turn_path(0))] if user else [])
            return
        onset = rng.randrange(2, TURNS)
        for turn in range(1 if fault == "too-short" else TURNS):
            base.turns = [*base.turns, *[("assistant", [self._prose(25)])] * bool(turn), ("user", [self._prose(2)])]
            if turn == onset and fault == "expired":
                time += self._target.lifetime + rng.uniform(400, 900)
            request = _Request(**{**vars(base), "turns": list(base.turns), "extra": dict(base.extra)})
            labels = self._every_turn(request, time, turn, user)
            if turn == onset:
                once = self._once(base, request)
                labels = labels + once if self._target.wire == "gemini" else once + labels  # In cache order.
            yield Planted(request.entry(time, f"{session} turn {turn}"), fault, labels)
            time += rng.uniform(10, 50)

    def _every_turn(self, request: _Request, time: float, turn: int, user: int) -> list[Label]:
        fault, self._serial = self._fault, self._serial + self._rng.randrange(1, 50)
        is_first, labels = not turn and not user, []
        line = {
            "clock": datetime.fromtimestamp(time, UTC).strftime(self._clock),
            "retrieved-text": self._memory.format(self._prose(2)),
            "live-state": self._state.format(self._serial),
            "header-line": f"x-anthropic-billing-header: cc_version=9.9.9.abc; cch={self._serial:x};",
        }.get(fault.rpartition("+")[2])
        if line:
            slot = 0 if fault == "header-line" else self._slot
            request.system = "\n".join([*self._rules[:slot], line, *self._rules[slot:]])
            labels = [(fault.rpartition("+")[2], request.system_path())]
        if fault == "cache-key-changed":
            request.extra["prompt_cache_key"] = f"{self._serial}"
            labels = [(fault, "prompt_cache_key")]
        if fault == "too-short":
            labels = [(fault, request.system_path())]
        if fault == "no-marker":
            request.is_marked = False
            labels = [(fault, request.turn_path(2 * turn - 2) if turn else request.system_path())]
        if fault == "vanished-context":
            request.turns[-1] = ("user", [f"[note {self._serial}] {request.turns[-1][1][0]}"])
            labels = [(fault, request.turn_path(2 * turn - 2))] if turn > 1 else []
        return [] if is_first else labels

    def _once(self, base: _Request, request: _Request) -> list[Label]:
        """Change the conversation from this turn on."""
        fault, rng, last = self._fault, self._rng, len(request.turns) - 3
        index = rng.randrange(len(self._tools) - 1)
        tools, path = list(base.tools), request.tool_path(index)
        if fault.startswith("tool-order"):
            tools[index], tools[-1] = tools[-1], tools[index]
            base.tools = request.tools = tools
        elif fault == "tools-changed":
            base.tools = request.tools = [*tools[:index], self._tool(self._serial), *tools[index:]]
        elif fault == "key-order":
            tools[index] = {**tools[index], "parameters": dict(reversed(tools[index]["parameters"].items()))}
            base.tools = request.tools = tools
        elif fault == "instructions-changed":
            rule = f"Never {self._prose(1).lower()}"
            base.system = request.system = "\n".join([*self._rules[: self._slot], rule, *self._rules[self._slot :]])
            path = request.system_path()
        elif fault == "lifted-system":
            base.system = request.system = f"{base.system}\n{self._serial} tokens left"
            path = request.system_path()
        elif fault == "history-edited":
            # With two turns gone, enough must remain to be worth reading.
            base.turns = (
                base.turns[2:] if last > 2 and rng.random() < 0.5 else [("user", ["[cleared]"]), *base.turns[1:]]
            )
            request.turns, path = list(base.turns), request.turn_path(0)
        elif fault == "look-back":
            base.turns[-1] = request.turns[-1] = ("user", [self._prose(1) for _ in range(30)])
            path = request.turn_path(last)
        elif fault == "expired":
            path = request.turn_path(last)
        elif fault == "model-changed":
            base.model = request.model = self._target.other_model
            path = "model"
        elif fault == "other-scope":
            base.scope = request.scope = f"workspace {self._serial}"
            path = ""
        elif fault == "setting-changed":
            path, value = {
                "anthropic": ("output_config", {"effort": "low"}),
                "chat": ("reasoning_effort", "high"),
                "responses": ("reasoning", {"effort": "high"}),
                "gemini": ("toolConfig", {"functionCallingConfig": {"mode": "ANY"}}),
            }[self._target.wire]
            base.extra[path] = request.extra[path] = value
        else:
            return []
        return [(fault.partition("+")[0], path)]

    def _cold_prefix(self, request: _Request, time: float, session: str) -> Iterator[Planted]:
        request.turns = [("user", [self._prose(2)])]
        if self._fault == "parallel":
            for worker in range(4):
                labels = [("parallel", request.turn_path(0))] if worker else []
                yield Planted(request.entry(time + worker / 100, f"{session} worker {worker}"), self._fault, labels)
            return
        tools, request.tools, request.extra = request.tools, request.tools[:-1], {"max_tokens": 1}
        yield Planted(request.entry(time, f"{session} warm-up"), self._fault, [])
        request.tools, request.extra, request.turns = tools, {}, [("user", [self._prose(2)])]
        request.tools = [tools[-1], *tools[:-1]]
        yield Planted(request.entry(time + 20, session), self._fault, [(self._fault, request.tool_path(0))])

    def _prose(self, sentences: int) -> str:
        return " ".join(" ".join(self._rng.choices(_WORDS, k=9)).capitalize() + "." for _ in range(sentences))

    def _tool(self, number: int) -> dict[str, Any]:
        schema = {"type": "object", "properties": {"query": {"type": "string", "description": self._prose(12)}}}
        return {"name": f"{self._rng.choice(_WORDS)}_{number}", "parameters": schema}
