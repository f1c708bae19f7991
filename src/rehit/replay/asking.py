"""Answers the requests that rehit makes of its own accord during a replay."""

from collections.abc import Callable

from msgspec import structs

from rehit.cache import ProviderCache
from rehit.providers.rulebook import Rulebook
from rehit.replay.entry import Entry
from rehit.simulator.provider import Simulator
from rehit.steps import Ask, Reply, Request


class Asked:
    """It shares `cache` with the traffic that goes through rehit."""

    def __init__(self, rulebook: Rulebook, cache: ProviderCache, emit: Callable[[Entry], object] | None) -> None:
        self.simulator = Simulator(rulebook, cache=cache)
        self._emit = emit

    def answer(self, step: Ask, caller: Request, session: str, now: float) -> Reply:
        if self._emit and step.body:
            self._emit(Entry(now, session, step.path, step.body, caller.headers))
        request = structs.replace(caller, path=step.path, body=step.body, query=step.query)
        response = self.simulator.respond(request, now)
        return Reply(response.status, response.body)
