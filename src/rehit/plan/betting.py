"""Settles the markers of a request whose text is final: the best that the loss budget has room for."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from rehit.cache import Marking
from rehit.plan.accounts import Accounts
from rehit.plan.candidates import Outlook, survey
from rehit.plan.family import Family
from rehit.plan.job import Choice, Job, Plan
from rehit.plan.layout import Layout
from rehit.plan.lifetimes import Lifetimes, Upkeep
from rehit.plan.markers import MarkerChooser
from rehit.plan.memory import Memory
from rehit.plan.reasons import Restraint
from rehit.plan.rewriting import Rewrite

_SMALL_TAIL = 256


class Bet(NamedTuple):
    plan: Plan
    stake: float = 0.0
    upkeep: Upkeep | None = None
    head_upkeep: Upkeep | None = None


class Bettor:
    def __init__(self, accounts: Accounts, memory: Memory) -> None:
        self._accounts = accounts
        self._offers = memory.offers
        self._pauses = memory.pauses

    def unmarked(self, job: Job, rewrite: Rewrite, choice: Choice, family: Family) -> Bet:
        """For an upstream that takes no marker of ours."""
        return self._within_budget(job, rewrite, choice, [rewrite.asked()], speculative=family.requests == 1)

    def marked(self, job: Job, rewrite: Rewrite, choice: Choice, family: Family, just_shared: bool) -> Bet:
        owner = job.lane if family.requests == 1 else family.number
        outlook = survey(rewrite.prefixes, choice, job.rules, self._offers, owner, just_shared, job.now)
        lifetimes = Lifetimes(job, rewrite.prefixes, outlook, family.number, self._pauses, self._accounts.sent)
        markings = self._best_first(job, rewrite, choice, lifetimes)
        speculative = not any(candidate.proven for candidate in lifetimes.outlook(if_long=True).candidates)
        bet = self._within_budget(job, rewrite, choice, markings, speculative=speculative)
        if bet.plan.prefixes is not rewrite.prefixes:
            return bet
        return Bet(bet.plan, bet.stake, *lifetimes.upkeep(bet.plan.marking))

    def markings(self, job: Job, rewrite: Rewrite, layout: Layout, outlook: Outlook) -> Iterator[Marking]:
        """Yield the best marking, then a more careful one."""
        live = self._accounts.sent.longest_live(rewrite.prefixes, job.now)
        if live >= 0 and rewrite.prefixes.keys[live] in self._accounts.sent.promised:
            outlook = _for_a_waiter(outlook, rewrite.prefixes.tokens, live)
        chooser = MarkerChooser(rewrite.prefixes, job.rules, outlook, rewrite.asked(), live)
        for careful in (False, True):
            yield chooser.choose(was_split=bool(layout.splits), is_rewritten=rewrite.is_edited, proven_only=careful)

    def _best_first(self, job: Job, rewrite: Rewrite, choice: Choice, lifetimes: Lifetimes) -> Iterator[Marking]:
        if choice.marking is not None:
            yield from lifetimes.lengthened(choice.marking) if choice.layout.share else ()
            yield choice.marking
            return
        if lifetimes.wants_long:
            best = next(self.markings(job, rewrite, choice.layout, lifetimes.outlook(if_long=True)))
            yield from lifetimes.lengthened(best)
        yield from self.markings(job, rewrite, choice.layout, lifetimes.outlook(if_long=False))

    def _within_budget(
        self, job: Job, rewrite: Rewrite, choice: Choice, markings: Iterable[Marking], *, speculative: bool
    ) -> Bet:
        for marking in markings:
            stake: float | None = 0.0
            # Sharing pays off in a teammate's bill, which this budget never sees.
            is_exempt = choice.layout.share and marking is choice.marking
            if not is_exempt and (rewrite.is_edited or marking != rewrite.asked()):
                stake = self._accounts.stake_for(job, choice.layout, rewrite.prefixes, marking, speculative=speculative)
            if stake is not None:
                self._accounts.budget(job).stake(stake, speculative=speculative)
                return Bet(rewrite.finish(choice.layout, marking, choice.restraint), stake)
        if choice.is_held:
            return Bet(rewrite.finish(choice.layout, rewrite.asked(), Restraint.BUDGET))
        return Bet(Plan.original(job, Restraint.BUDGET))


def _for_a_waiter(outlook: Outlook, tokens: list[int], live: int) -> Outlook:
    """Requests that are released together would each write the same few tokens behind the entry they waited for."""
    candidates = [
        each._replace(chance=0.0, proven=False) if 0 < tokens[each.position] - tokens[live] < _SMALL_TAIL else each
        for each in outlook.candidates
    ]
    return outlook._replace(candidates=candidates)
