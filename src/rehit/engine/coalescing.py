"""Lets parallel requests on one cold prefix wait for the first, whose entry they can then read."""

import threading
from concurrent.futures import Future

from rehit.cache import ProviderCache
from rehit.cache.model import lookups, written
from rehit.plan.job import Job, Plan

_WORTH_A_WAIT = 256
"""Tokens that waiting must turn into a read, at the least."""


class Flight:
    """A request that has been planned, and whose entries may not be readable yet."""

    def __init__(self, keys: list[int], warm_tokens: int, ahead: "Future[float] | None") -> None:
        self.keys, self.warm_tokens, self.ahead = keys, warm_tokens, ahead
        self.started: Future[float] = Future()
        """Gives the time at which its response began, or at which it failed."""
        self.started.set_running_or_notify_cancel()  # So that a waiter that gives up cannot cancel it.


class Flights:
    """Their entries are promised to the planner's model, so that a waiter is planned as a reader, with no stake."""

    def __init__(self, sent: ProviderCache, lock: threading.Lock) -> None:
        self._sent, self._lock = sent, lock
        self._writers: dict[int, Flight] = {}

    def board(self, job: Job, plan: Plan) -> Flight:
        prefixes, rules = plan.prefixes, job.rules
        anywhere = rules.matching == "prefix"
        with self._lock:
            warm = self._sent.quote(prefixes, plan.marking, rules, job.now).cache_read_tokens
            live = self._sent.longest_live(prefixes, job.now)
            ends = range(len(prefixes.keys)) if anywhere else written(prefixes, plan.marking, rules)
            keys = [key for at in ends if at > live and (key := prefixes.keys[at]) not in self._writers]
            flight = Flight(keys if rules.caches else [], warm, self._ahead(job, plan))
            self._writers.update(dict.fromkeys(flight.keys, flight))
            self._sent.promised.update(dict.fromkeys(flight.keys, job.now))
        return flight

    def start(self, flight: Flight, now: float) -> None:
        """Its response has begun. The promise stands until the planner has been told the outcome."""
        if not flight.started.done():
            flight.started.set_result(now)

    def land(self, flight: Flight, now: float) -> None:
        """It has failed or ended."""
        with self._lock:
            for key in flight.keys:
                del self._writers[key], self._sent.promised[key]
            flight.keys = []
        self.start(flight, now)

    def _ahead(self, job: Job, plan: Plan) -> "Future[float] | None":
        prefixes, rules = plan.prefixes, job.rules
        found = range(len(prefixes.keys)) if rules.matching == "prefix" else lookups(prefixes, plan.marking, rules)
        for at in sorted((at for at in found if prefixes.keys[at] in self._writers), reverse=True):
            writer, tokens = self._writers[prefixes.keys[at]], prefixes.tokens[at]
            if tokens >= rules.min_tokens and tokens - writer.warm_tokens >= _WORTH_A_WAIT:
                return writer.started
        return None
