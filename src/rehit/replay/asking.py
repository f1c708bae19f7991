"""Answers the requests that rehit makes of its own accord during a replay."""

from collections.abc import Callable

from msgspec import structs

from rehit.cache import ProviderCache
from rehit.prompt import Usage
from rehit.providers.rulebook import Rulebook
from rehit.replay.calls import Call
from rehit.replay.entry import Entry
from rehit.simulator.provider import Simulator
from rehit.steps import Ask, Reply, Request
from rehit.wire.document import Document


class Asked:
    """It shares `cache` with the traffic that goes through rehit."""

    def __init__(self, rulebook: Rulebook, cache: ProviderCache, emit: Callable[[Entry], object] | None) -> None:
        # A ping repeats a logged request, which is taken to have worked.
        self.simulator = Simulator(rulebook, cache=cache, checks=False)
        self._emit = emit

    def read_from_object(self, call: Call, body: bytes, now: float) -> Usage:
        """Bill a request that names an explicit cache of rehit's."""
        request, name = structs.replace(call.request, body=body), Document(body).field("cachedContent")
        return self.simulator.cached_contents.usage_of(request, name, call.rules, now)

    def answer(self, step: Ask, caller: Request, session: str, now: float) -> Reply:
        if self._emit and step.method == "POST":
            self._emit(Entry(now, session, step.path, step.body, caller.headers))
        request = structs.replace(caller, path=step.path, body=step.body, query=step.query)
        response = self.simulator.respond(request, now, step.method)
        return Reply(response.status, response.body)
