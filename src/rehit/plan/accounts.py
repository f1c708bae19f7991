"""Follows the provider's cache twice, for what we send and for what the caller sent, and keeps each scope's budget."""

from rehit.cache import Marking, Prefixes, ProviderCache
from rehit.cache.model import cost_in_tokens
from rehit.cache.savings import direct_usage
from rehit.plan.budget import Budget, pays_its_way
from rehit.plan.job import Job, Outcome, Plan
from rehit.plan.layout import Place
from rehit.prompt import Usage
from rehit.recent import Recent

_ENTRIES = 60_000
_NOMINAL_PRICE = 3e-6
"""USD a token, for a model whose price is unknown or not looked up yet."""
_FAR_AHEAD = 64
"""Prompts of room, with which a stake is not worth working out before the request leaves."""
_EMPTY = ProviderCache(1)


class Accounts:
    def __init__(self) -> None:
        self.sent = ProviderCache(_ENTRIES)
        self._direct = ProviderCache(_ENTRIES)
        self._budgets: Recent[str, Budget] = Recent(20_000)
        self._prices: Recent[int, float] = Recent(20_000)
        self._missed: Recent[int, bool] = Recent(20_000)
        """By lane: the last read that we counted on did not happen."""

    def budget(self, job: Job) -> Budget:
        return self._budgets.get(job.scope) or self._budgets.put(job.scope, Budget())

    def stake_for(self, job: Job, prefixes: Prefixes, marking: Marking, *, speculative: bool) -> float | None:
        """Return what this arrangement should cost beyond going direct, or None if the budget has no room for that."""
        budget, prompt = self.budget(job), prefixes.total * self._price(job)
        room = budget.room(prompt, speculative=speculative)
        if room > _FAR_AHEAD * prompt:
            return prompt
        stake = self._excess(job, prefixes, marking, room, self.sent, self._direct)
        if stake is None or not self._missed.get(job.lane):
            return stake
        at_worst = self._excess(job, prefixes, marking, budget.room_for_a_miss(prompt), _EMPTY, _EMPTY)
        return None if at_worst is None else max(stake, at_worst)

    def _excess(
        self, job: Job, prefixes: Prefixes, marking: Marking, room: float, ours: ProviderCache, theirs: ProviderCache
    ) -> float | None:
        rules, price = job.rules, self._price(job)
        arranged = cost_in_tokens(ours.quote(prefixes, marking, rules, job.now), rules) * price
        direct = cost_in_tokens(theirs.quote(job.prefixes, Marking.of(job.prefixes), rules, job.now), rules) * price
        excess = max(arranged - direct, 0)
        return excess if excess <= room or pays_its_way(excess, direct) else None

    def beats_original(self, job: Job, prefixes: Prefixes, marking: Marking) -> bool:
        """Whether this arrangement should cost less than sending the original now, after all that we have sent."""
        if self._missed.get(job.lane):
            return False
        original = self.sent.quote(job.prefixes, Marking.of(job.prefixes), job.rules, job.now)
        arranged = self.sent.quote(prefixes, marking, job.rules, job.now)
        return cost_in_tokens(arranged, job.rules) < cost_in_tokens(original, job.rules)

    def settle(self, job: Job, plan: Plan, stake: float, outcome: Outcome) -> Usage:
        """Note a request that succeeded, and return what the caller's own would have been billed."""
        rules, answered_at = job.rules, outcome.answered_at
        if outcome.price:
            self._prices.put(job.lane, outcome.price)
        sent = self.sent.serve(plan.prefixes, plan.marking, rules, job.now, answered_at)
        simulated = self._direct.serve(job.prefixes, Marking.of(job.prefixes), rules, job.now, answered_at)
        billed = outcome.usage or sent
        if sent.cache_read_tokens:
            self._missed.put(job.lane, not billed.cache_read_tokens)
        direct = direct_usage(billed, sent, simulated, rules)
        price = self._price(job)
        self.budget(job).settle(
            stake,
            prompt=direct.input_tokens * price,
            direct=cost_in_tokens(direct, rules) * price,
            billed=cost_in_tokens(billed, rules) * price,
        )
        self._reserve(job, plan, simulated)
        return direct

    def _reserve(self, job: Job, plan: Plan, direct: Usage) -> None:
        """A value that rides may have to stop, and lose a history that the caller alone would have kept."""
        prefixes, rules, budget = job.prefixes, job.rules, self.budget(job)
        budget.release(prefixes.keys, job.now)
        head = prefixes.through(prefixes.head - 1)
        if plan.layout.goes_to(Place.NEWEST_TURN) and direct.cache_read_tokens > head - rules.step_tokens:
            amount = (prefixes.total - head) * (rules.short.write - rules.read) * self._price(job)
            budget.reserve(prefixes.keys[-1], amount, until=job.now + rules.short.seconds)

    def _price(self, job: Job) -> float:
        return self._prices.get(job.lane) or _NOMINAL_PRICE
