"""Plans one request: learn from it, choose a layout and markers, and hold the result to the loss budget."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate, chain
from operator import attrgetter
from secrets import randbits

from msgspec.structs import replace
from xxhash import xxh3_64_intdigest

from rehit.cache import Marking
from rehit.plan.accounts import Accounts
from rehit.plan.arranging import arrange, held_layout, text_restraint
from rehit.plan.betting import Bettor
from rehit.plan.branches import Branches
from rehit.plan.candidates import Outlook, horizon_of
from rehit.plan.job import Choice, Job, Outcome, Plan
from rehit.plan.layout import UNTOUCHED, Layout, Share
from rehit.plan.leads import Leads
from rehit.plan.learning import Learner, Sighting
from rehit.plan.lifetimes import Upkeep
from rehit.plan.memory import Memory
from rehit.plan.order import Orderer
from rehit.plan.reasons import Change, Restraint
from rehit.plan.refusals import Refusals
from rehit.plan.retreat import retreats
from rehit.plan.rewriting import Rewrite
from rehit.plan.share.choosing import Sharing
from rehit.plan.share.marking import shared_marking
from rehit.plan.share.riding import with_riders
from rehit.plan.signed import Earlier
from rehit.plan.splitting import choose_splits
from rehit.policy import Policy
from rehit.prompt import Usage
from rehit.recent import Recent

_RETRY_SECONDS = 600


@dataclass(slots=True)
class Attempt:
    """How one body was last sent, so that a retry is sent the same way."""

    time: float
    choice: Choice
    marking: Marking
    successes: int = 0


@dataclass(slots=True)
class Planned:
    sighting: Sighting
    plan: Plan
    stake: float = 0.0
    upkeep: Upkeep | None = None
    """The pings that would pay for this conversation's history, whether or not the policy allows any."""
    head_upkeep: Upkeep | None = None
    attempt: Attempt | None = None


class Planner:
    def __init__(
        self, policy: Policy, label: Callable[[str], str], *, durable: bool, memory: Memory | None = None
    ) -> None:
        memory = memory or Memory(pings=policy.keep_warm)
        self._policy, self._durable = policy, durable
        self._learner = Learner(policy, label, memory)
        self._sharing = Sharing(policy)
        self._orderer = Orderer(memory)
        self._branches = Branches(memory)
        self._leads = Leads(memory)
        self._attempts: Recent[int, Attempt] = Recent(2_000)
        self._seed = randbits(64)
        self.accounts = Accounts(memory)
        self._bettor = Bettor(self.accounts, memory)
        self.refusals = Refusals()

    def observe(self, job: Job, restraint: Restraint) -> Planned:
        return Planned(self._learner.sight(job), Plan.original(job, restraint))

    def plan(self, job: Job, earlier: Earlier) -> Planned:
        sighting = self._learner.sight(job)
        held = held_layout(job, sighting, earlier, self._policy)
        layout, unshared = self._sharing.choose(job, held, is_refused=self.refusals.ban(job).text)
        if layout and (share := layout.share):
            # Bound reasoning must resume on an empty store, so there nothing learned has a say.
            if layout is not held and sighting.previous and not job.rules.binds_reasoning:
                usual = self._choose(job, sighting, earlier, None) or Choice()
                layout = with_riders(job, share, usual.layout)
            sighting.visit.layout = layout
            return self._shared(job, sighting, layout, share, is_held=layout is held)
        planned = self._learned(job, sighting, earlier)
        planned.plan.restraint = unshared or planned.plan.restraint
        return planned

    def _shared(self, job: Job, sighting: Sighting, layout: Layout, share: Share, *, is_held: bool) -> Planned:
        rewrite = Rewrite(job, self._orderer)
        rewrite.move(layout, [Change.MOVED_LEARNED])
        own = rewrite.share(share)
        if not own or not self._may_mark(job):
            return Planned(sighting, rewrite.finish(layout, rewrite.asked(), Restraint.NONE))
        horizon = horizon_of(rewrite.prefixes, UNTOUCHED if is_held else layout)
        choice = Choice(layout, marking=shared_marking(rewrite.prefixes, job.rules, own, horizon))
        return Planned(sighting, *self._bettor.marked(job, rewrite, choice, sighting.family, just_shared=False))

    def _may_mark(self, job: Job) -> bool:
        return job.rules.max_markers > 0 and not self.refusals.ban(job).markers

    def _learned(self, job: Job, sighting: Sighting, earlier: Earlier) -> Planned:
        self._orderer.observe(job.lane, sighting.family, job.peek(), job.prompt, job.tools_digest)
        key = hash((job.lane, xxh3_64_intdigest(job.body, self._seed)))
        retried = self._attempts.get(key)
        if retried and job.now - retried.time > _RETRY_SECONDS:
            retried = None
        choice = self._choose(job, sighting, earlier, retried)
        if choice is None:
            return Planned(sighting, Plan.original(job, self._why_not(job)))

        planned = self._build(job, sighting, choice, retried)
        if planned.plan.restraint is Restraint.BUDGET and choice.layout.moves and not choice.is_held:
            planned = self._retreat(job, sighting, choice) or planned
        sighting.visit.layout = planned.plan.layout
        if planned.plan.restraint is not Restraint.BUDGET:
            attempt = Attempt(job.now, choice, planned.plan.marking, retried.successes if retried else 0)
            planned.attempt = self._attempts.put(key, attempt)
        return planned

    def rehearse(self, job: Job) -> Plan:
        """Learn from a request that opens a conversation and is never sent. Return its text, with no bet made."""
        return self._rehearsed(job, self._learner.sight(job))

    def _rehearsed(self, job: Job, sighting: Sighting) -> Plan:
        layout, _ = self._sharing.choose(job, None, is_refused=self.refusals.ban(job).text)
        if layout and layout.share:
            return self.with_layout(job, layout, Restraint.NONE)
        self._orderer.observe(job.lane, sighting.family, job.peek(), job.prompt, job.tools_digest)
        choice = self._choose(job, sighting, Earlier(), None)
        if choice is None:
            return Plan.original(job, self._why_not(job))
        rewrite, _ = self._rewritten(job, sighting, choice)
        return rewrite.finish(choice.layout, rewrite.asked(), choice.restraint)

    def with_layout(self, job: Job, layout: Layout, restraint: Restraint) -> Plan:
        """Return the least that keeps a layout: its text, and the caller's own markers."""
        rewrite = self._laid_out(job, layout)
        return rewrite.finish(layout, rewrite.asked(), restraint)

    def settle(self, job: Job, planned: Planned, outcome: Outcome) -> Usage | None:
        """Take in the outcome, and return what the caller's own request would have been billed."""
        if not outcome.succeeded or job.prompt.provider_history:
            self.accounts.budget(job).settle(planned.stake)
            return outcome.usage
        planned.sighting.visit.reply_signed = outcome.signed
        if planned.attempt:
            planned.attempt.successes += 1
        return self.accounts.settle(job, planned.plan, planned.stake, outcome)

    def _choose(self, job: Job, sighting: Sighting, earlier: Earlier, retried: Attempt | None) -> Choice | None:
        """Return None if the request is not to get even markers."""
        policy, ban = self._policy, self.refusals.ban(job)
        if earlier.layout not in (None, UNTOUCHED):
            sighting.visit.began_elsewhere = False  # We began it, in another process.
        held = held_layout(job, sighting, earlier, policy)
        restraint = text_restraint(job, sighting, earlier, policy, durable=self._durable)
        if held is not None and held != UNTOUCHED:
            return Choice(held, {Change.KEPT_LAYOUT}, reorders_keys=not restraint, is_held=True)
        if self._why_not(job):
            return None
        if restraint or ban.text or held is not None:
            reorders = not restraint and not ban.text and (retried is None or retried.choice.reorders_keys)
            return Choice(restraint=Restraint.REFUSED if ban.text else restraint, reorders_keys=reorders)
        if retried and not ban.until:
            return Choice(retried.choice.layout, retried.choice.causes, retried.choice.restraint, reorders_keys=True)
        rules = job.rules
        if policy.carrier == "user" or ban.system_messages:
            rules = replace(rules, system_messages=False, extra_system_block=False)
        return arrange(
            job, replace(rules, max_markers=0) if ban.markers else rules, sighting, self._leads.sight(job, sighting)
        )

    def _why_not(self, job: Job) -> Restraint:
        prompt, rules = job.prompt, job.rules
        if self._policy.mode == "drain":
            return Restraint.MODE
        if not rules.caches:
            return Restraint.NO_CACHE
        tokens = sum([text.block.tokens for text in prompt.system]) + bool(prompt.tools) * rules.tools_overhead
        sizes = accumulate(map(attrgetter("tokens"), chain(prompt.tools, prompt.turns)), initial=tokens)
        is_long_enough = prompt.turns and any(size >= rules.min_tokens * 0.85 for size in sizes)
        return Restraint.NONE if is_long_enough else Restraint.TOO_SHORT

    def _rewritten(self, job: Job, sighting: Sighting, choice: Choice) -> tuple[Rewrite, bool]:
        """Return the final text, and whether this request has just shown its head to be a common one."""
        rewrite, just_shared = Rewrite(job, self._orderer), sighting.template_changed and bool(choice.layout.moves)
        if self._sharing.is_on and not self.refusals.ban(job).text:
            rewrite.pool_key()
        if choice.reorders_keys:
            rewrite.restore_key_order()
        rewrite.move(choice.layout, choice.causes)
        if choice.may_split and self._may_mark(job):
            splits, found = choose_splits(self._branches, job, sighting, choice.layout, rewrite.prompt, rewrite.draft)
            choice.layout, just_shared = replace(choice.layout, splits=splits), just_shared or found
        rewrite.split(choice.layout.splits)
        return rewrite, just_shared

    def _build(self, job: Job, sighting: Sighting, choice: Choice, retried: Attempt | None) -> Planned:
        rewrite, just_shared = self._rewritten(job, sighting, choice)
        if not self._may_mark(job):
            return Planned(sighting, *self._bettor.unmarked(job, rewrite, choice, sighting.family))
        # The second success shows a request that is simply repeated, and that may deserve more markers.
        if retried and retried.successes < 2 and retried.choice.layout == choice.layout:
            choice.marking = retried.marking
        return Planned(sighting, *self._bettor.marked(job, rewrite, choice, sighting.family, just_shared))

    def _retreat(self, job: Job, sighting: Sighting, wanted: Choice) -> Planned | None:
        for layout in retreats(job, sighting, wanted.layout):
            rewrite = self._laid_out(job, layout, reorders_keys=wanted.reorders_keys)
            marking = rewrite.asked()
            if self._may_mark(job):
                # With no candidates, a marker is added only to find what is in the cache already.
                nothing_new = Outlook([], len(rewrite.prefixes.blocks) - 1)
                marking = next(self._bettor.markings(job, rewrite, layout, nothing_new))
            if self.accounts.beats_original(job, rewrite.prefixes, marking):
                return Planned(sighting, rewrite.finish(layout, marking, Restraint.BUDGET))
        return None

    def _laid_out(self, job: Job, layout: Layout, *, reorders_keys: bool = False) -> Rewrite:
        rewrite = Rewrite(job, self._orderer)
        if reorders_keys:
            rewrite.restore_key_order()
        rewrite.move(layout, [Change.KEPT_LAYOUT])
        if layout.share:
            rewrite.share(layout.share)
        rewrite.split(layout.splits)
        return rewrite
