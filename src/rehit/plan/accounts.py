"""Follows the provider's cache twice, for what we send and for what the caller sent, and keeps each scope's budget."""

from rehit.cache import Marking, Prefixes, ProviderCache
from rehit.cache.model import Entry, cost_in_tokens
from rehit.cache.savings import direct_usage
from rehit.plan.budget import Budget, affordable_excess
from rehit.plan.job import Job, Outcome, Plan
from rehit.plan.layout import Layout, Place
from rehit.plan.memory import Memory
from rehit.prompt import Usage

_ENTRIES = 30_000
_NOMINAL_PRICE = 3e-6
"""USD a token, for a model whose price is unknown or not looked up yet."""
_FAR_AHEAD = 64
"""Prompts of room, with which a stake is not worth working out before the request leaves."""
_EMPTY = ProviderCache(1)


class Accounts:
    def __init__(self, memory: Memory) -> None:
        self.sent = ProviderCache(entries=memory.map("sent", _ENTRIES, Entry))
        self._direct = ProviderCache(entries=memory.map("direct", _ENTRIES, Entry))
        self._memory = memory
        self._prices = memory.map("prices", 20_000, float)
        self._missed = memory.map("missed", 20_000, bool)
        """By lane: the last read that we counted on did not happen."""

    def budget(self, job: Job) -> Budget:
        return self._memory.budget(job.scope)

    def stake_for(
        self, job: Job, layout: Layout, prefixes: Prefixes, marking: Marking, *, speculative: bool
    ) -> float | None:
        """Return what this arrangement should cost beyond going direct, or None if the budget has no room for that."""
        budget, prompt = self.budget(job), prefixes.total * self._price(job)
        room = budget.room(prompt, speculative=speculative)
        if room > _FAR_AHEAD * prompt:
            return prompt
        direct = _quote_original(self._direct, job)
        quote = self.sent.quote(prefixes, marking, job.rules, job.now)
        cost = self._cost(job, quote)
        if _finds_head(job, direct):
            cost += max(self._retreat_cost(job, layout) - budget.reserved(job.prefixes.keys), 0)
        if quote.long_write_tokens and not quote.cache_read_tokens:
            room = budget.room_for_a_miss(prompt)  # It counts on no read, and one long write takes all the allowance.
        stake = affordable_excess(cost, self._cost(job, direct), room)
        if stake is None or not self._missed.get(job.lane):
            return stake
        cost = self._cost(job, _EMPTY.quote(prefixes, marking, job.rules, job.now))
        direct = _quote_original(_EMPTY, job)
        at_worst = affordable_excess(cost, self._cost(job, direct), budget.room_for_a_miss(prompt))
        return None if at_worst is None else max(stake, at_worst)

    def beats_original(self, job: Job, prefixes: Prefixes, marking: Marking) -> bool:
        """Whether this arrangement should cost less than sending the original now, after all that we have sent."""
        if self._missed.get(job.lane):
            return False
        arranged = self.sent.quote(prefixes, marking, job.rules, job.now)
        return self._cost(job, arranged) < self._cost(job, _quote_original(self.sent, job))

    def settle(self, job: Job, plan: Plan, stake: float, outcome: Outcome) -> Usage:
        """Note a request that succeeded, and return what the caller's own would have been billed."""
        rules, answered_at = job.rules, outcome.answered_at
        if outcome.price:
            self._prices.put(job.lane, outcome.price)
        sent = self.sent.serve(plan.prefixes, plan.marking, rules, job.now + outcome.waited, answered_at)
        simulated = self._direct.serve(job.prefixes, Marking.of(job.prefixes), rules, job.now, answered_at)
        billed = outcome.usage or sent
        if sent.cache_read_tokens:
            self._missed.put(job.lane, not billed.cache_read_tokens)
        direct = direct_usage(billed, sent, simulated, rules)
        budget, prompt = self.budget(job), direct.input_tokens * self._price(job)
        budget.settle(stake, prompt=prompt, direct=self._cost(job, direct), billed=self._cost(job, billed))
        self._reserve(job, plan.layout, simulated, gain=self._cost(job, direct) - self._cost(job, billed))
        return direct

    def _reserve(self, job: Job, layout: Layout, direct: Usage, gain: float) -> None:
        budget, amount = self.budget(job), self._retreat_cost(job, layout)
        if not _finds_head(job, direct):
            # The caller's next request may yet find what this one has left, and take the gain back.
            amount = min(amount, gain) if direct.cache_write_tokens or job.rules.matching == "prefix" else 0
        budget.release(job.prefixes.keys, job.now)
        if amount > 0:
            budget.reserve(job.prefixes.keys[-1], amount, until=job.now + job.rules.short.seconds)

    def _retreat_cost(self, job: Job, layout: Layout) -> float:
        """A value that rides may have to stop, and so lose a history that the caller alone would have kept."""
        prefixes, rules = job.prefixes, job.rules
        history = prefixes.total - prefixes.through(prefixes.head - 1) if layout.goes_to(Place.NEWEST_TURN) else 0
        return history * (rules.short.write - rules.read) * self._price(job)

    def _cost(self, job: Job, usage: Usage) -> float:
        return cost_in_tokens(usage, job.rules) * self._price(job)

    def _price(self, job: Job) -> float:
        return self._prices.get(job.lane) or _NOMINAL_PRICE


def _quote_original(cache: ProviderCache, job: Job) -> Usage:
    return cache.quote(job.prefixes, Marking.of(job.prefixes), job.rules, job.now)


def _finds_head(job: Job, usage: Usage) -> bool:
    return usage.cache_read_tokens > max(job.prefixes.through(job.prefixes.head - 1) - job.rules.step_tokens, 0)
