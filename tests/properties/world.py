"""The real engine between a caller and a simulated provider, and the traffic of a few users through it."""

import json
import os
from copy import copy, deepcopy
from dataclasses import dataclass, field
from random import Random

from hypothesis import HealthCheck, Phase, settings
from msgspec import structs
from properties.apps import FORGERIES, START, instructions, system_blocks, tools
from properties.spelling import Said, spell

from rehit.engine import Engine, Exchange
from rehit.policy import Upstream
from rehit.providers.rulebook import Rulebook
from rehit.simulator import SimulatedResponse, Simulator
from rehit.simulator.provider import refusal
from rehit.steps import Reply, Request
from rehit.store.memory import MemoryStore

RULEBOOK = Rulebook()


def seeded(examples):
    """`REHIT_EXAMPLES=20 pytest tests/properties` tries twenty times as many."""
    return settings(
        max_examples=examples * int(os.environ.get("REHIT_EXAMPLES", 1)),
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.explicit, Phase.generate],
        suppress_health_check=list(HealthCheck),
    )


def request_for(app, path, body, key="first"):
    upstream = Upstream(name=app.target[0], profile=app.target[0])
    # Only an escape can carry half a surrogate pair.
    text = json.dumps(
        body, ensure_ascii="\ud83d" in app.odd or app.seed % 2 == 0, indent=1 if app.seed % 7 == 0 else None
    )
    return Request(upstream, app.wire, path, {"x-api-key": key}, text.encode())


@dataclass
class Trip:
    """One request's way through the engine."""

    request: Request
    exchange: Exchange
    bodies: list = field(default_factory=list)
    """What the engine asked to send, None standing for the caller's bytes."""
    response: SimulatedResponse | None = None
    extends: "Trip | None" = None

    @property
    def sent(self):
        return self.bodies[-1] or self.request.body

    def settle(self, has_usage=True):
        response = self.response
        return self.exchange.settle(response.status, response.usage if has_usage else None, response.signed)


class World:
    def __init__(self, policy, latency=0.0):
        self.policy, self.latency, self.store, self.providers = policy, latency, MemoryStore(), {}
        self.restart()

    def restart(self):
        self.engine = Engine(self.policy, RULEBOOK, b"secret")

    def start(self, request, now, overloaded=False):
        """Send a request, and leave it in flight."""
        bodies = []
        trip = Trip(request, self.engine.exchange(request, lambda: now + self.latency * bool(bodies)), bodies)
        provider = self.providers.setdefault(request.headers["x-api-key"], Simulator(RULEBOOK, latency=self.latency))

        def send(body):
            bodies.append(body)
            forwarded = structs.replace(request, body=trip.sent)
            trip.response = refusal(request.wire, 529, "Overloaded") if overloaded else provider.respond(forwarded, now)
            return Reply(trip.response.status, trip.response.body)

        assert trip.exchange.run(self.store, send) is None
        return trip

    def send(self, request, now, overloaded=False):
        trip = self.start(request, now, overloaded)
        trip.settle()
        return trip


class Conversation:
    def __init__(self, app, rng, user, key="first"):
        self.app, self.rng, self.user, self.key = app, rng, user, key
        self.history, self.head, self.last = [], None, None
        if app.quirks and app.tools != "none" and rng.random() < 0.1:
            self.history.append(Said("tool", ("trimmed",), ("lost",)))
        elif rng.random() < 0.3:
            self.history.append(Said("user", ("Hello",)))  # Many conversations open alike.
        else:
            self._speak("\n".join(instructions("the lease", 130)) + "\n\n" if app.document else "")

    def fork(self):
        """Return a branch, in which the user has said something else."""
        branch = copy(self)
        branch.history = self.history[:]
        if self.history[-1].role == "user" and len(self.history) > 1:
            branch.history.pop()
            branch._speak()
        return branch

    def request(self, now):
        """Where reasoning is bound to the text before it, a caller that returns it must keep that text."""
        app, rng = self.app, self.rng
        holds_still = app.reasoning == "returned" and (app.seed % 3 or "opus-5-5" in app.target[2])
        if self.head is None or not holds_still:
            self.head, self.last = (system_blocks(app, rng, self.user, now), tools(app, rng)), None
        prefill = [Said("assistant", ("Well,",))] if app.quirks and not holds_still and rng.random() < 0.2 else []
        return request_for(
            app, *spell(app, rng, self.head[0], deepcopy(self.head[1]), self.history + prefill), self.key
        )

    def hear(self, trip):
        """Take in the reply, and add what comes next: tool results, or the user's words."""
        app, rng = self.app, self.rng
        trip.extends, self.last = self.last, trip
        calls = tuple(self._word() for _ in range(rng.choice([0, 1, 2]) if app.tools != "none" else 0))
        texts = () if calls and rng.random() < 0.5 else (f"Reply {self._word()}",)
        self.history.append(Said("assistant", texts, calls, thought=self._thought(trip), as_parts=rng.random() < 0.5))
        if calls:
            found = "" if app.quirks and rng.random() < 0.2 else self._words()
            self.history.append(Said("tool", (found,), calls, as_parts=bool(found) and rng.random() < 0.5))
        if not calls or rng.random() < 0.15:
            self._speak()

    def _thought(self, trip):
        signature = self._word()
        if self.app.reasoning != "returned" or trip.response.status != 200:
            return None
        if self.app.wire == "anthropic":
            return json.loads(trip.response.body)["content"][0]
        return {"signature": signature}

    def _speak(self, opening=""):
        rng, quirks = self.rng, self.app.quirks
        texts = (opening + self._words(), *[self._words()] * (rng.random() < 0.2))
        if quirks and rng.random() < 0.15 and "claude" not in self.app.target[2]:
            texts = (rng.choice(["", " "]),)
        self.history.append(Said("user", texts, image=quirks and rng.random() < 0.3, as_parts=rng.random() < 0.5))

    def _word(self):
        return f"{self.user}x{self.rng.randrange(10**9)}"

    def _words(self):
        forged = self.rng.choice(FORGERIES) if self.app.forges and self.rng.random() < 0.3 else ""
        return f"{self._word()} {self.app.odd} {'and so on ' * self.rng.choice([1, 1, 150])}{forged}"


def traffic(app, key="first", requests=14):
    """Yield the conversation that speaks next, and when. Three users start and continue conversations in turn."""
    rng, now, conversations = Random(app.seed), START, []
    for _ in range(requests):
        now += rng.choice([1, 5, 20, 20, 70, 70, 400])
        if not conversations or rng.random() < 0.35:
            conversations.append(Conversation(app, rng, rng.choice(["ann", "bo", "cyd"]), key))
            yield conversations[-1], now
        elif rng.random() < 0.1:
            conversations.append(rng.choice(conversations).fork())
            yield conversations[-1], now
        else:
            yield rng.choice(conversations[-3:]), now


def play(world, app, key="first", requests=14):
    for conversation, now in traffic(app, key, requests):
        trip = world.send(conversation.request(now), now)
        conversation.hear(trip)
        yield trip
