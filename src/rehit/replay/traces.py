"""Replays a timing trace: a CSV of token counts and times, with no text.

With no text there is nothing to move, so this drives only the planner's choice of writes, lifetimes and pings, and its
loss budget. The original marks the end of every request for the short lifetime.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from msgspec import structs

from rehit.cache.model import cost_in_tokens
from rehit.errors import UserError
from rehit.plan.budget import Budget, affordable_excess
from rehit.plan.gaps import ping_interval
from rehit.plan.odds import Offer, Offers, break_even
from rehit.plan.pauses import Keeping, Pauses
from rehit.policy import Policy
from rehit.prompt import Usage, WireName
from rehit.providers.prices import cost_of
from rehit.providers.rulebook import Rulebook
from rehit.providers.rules import CacheRules
from rehit.replay.result import Bill, Result, Row
from rehit.replay.trace_file import Call, one_after_another, read_trace
from rehit.simulator.accounts import NATIVE_UPSTREAMS


@dataclass(slots=True)
class _Entry:
    tokens: int = 0
    lifetime: int = 0
    renewed: float = -math.inf

    def holds(self, now: float) -> int:
        return self.tokens if now < self.renewed + self.lifetime else 0


class _Session:
    """What the provider holds of one conversation: a long-lived start, and all of it for the short lifetime."""

    def __init__(self) -> None:
        self.long, self.short = _Entry(), _Entry()

    def held(self, call: Call, rules: CacheRules) -> int:
        read = min(call.reusable, max(self.long.holds(call.time), self.short.holds(call.time)))
        return read if read >= rules.min_tokens else 0

    def can_be_long(self, call: Call, rules: CacheRules) -> bool:
        return self.held(call, rules) <= self.long.holds(call.time)

    def quote(self, call: Call, lifetime: int, rules: CacheRules) -> Usage:
        read = self.held(call, rules)
        written = call.tokens - read if lifetime and call.tokens >= rules.min_tokens else 0
        return Usage(call.tokens, read, written, written if lifetime > rules.short.seconds else 0)

    def serve(self, call: Call, lifetime: int, rules: CacheRules) -> Usage:
        usage = self.quote(call, lifetime, rules)
        cached = usage.cache_read_tokens + usage.cache_write_tokens
        self.long.tokens = min(self.long.holds(call.time), call.reusable)
        if lifetime > rules.short.seconds or (not lifetime and self.long.tokens >= cached > 0):
            restarts = rules.matching == "markers" or not self.long.tokens
            self.long = _Entry(cached, lifetime or self.long.lifetime, call.time if restarts else self.long.renewed)
        self.short = _Entry(cached, rules.short.seconds, call.time)
        return usage

    @property
    def longest(self) -> _Entry:
        return self.long if self.long.tokens >= self.short.tokens else self.short


def replay_trace(path: Path, model: str, policy: Policy, rulebook: Rulebook) -> Result:
    return replay_calls(one_after_another(read_trace(path)), _rules_of(model, rulebook), policy)


def replay_calls(calls: Iterable[Call], rules: CacheRules, policy: Policy) -> Result:
    run = _Run(rules, policy)
    rows = [run.play(call) for call in calls]
    for session in run.sessions:
        run.ping_until(session, rows[-1].time)  # The trace shows neither pings nor returns after its end.
    return structs.replace(Result.of(rows, run.ping_cost), pings=run.pings_sent)


class _Run:
    def __init__(self, rules: CacheRules, policy: Policy) -> None:
        self._rules, self._policy = rules, policy
        self._offers, self._pauses, self._budget = Offers(), Pauses(pings=policy.keep_warm), Budget()
        self._direct: dict[str, _Session] = {}
        self._pings: dict[str, int] = {}
        self.sessions: dict[str, _Session] = {}
        self.ping_cost, self.pings_sent = 0.0, 0

    def play(self, call: Call) -> Row:
        rules, session = self._rules, self.sessions.setdefault(call.session, _Session())
        direct = self._direct.setdefault(call.session, _Session()).serve(call, rules.short.seconds, rules)
        self.ping_until(call.session, call.time)
        keeping, lifetime = self._choose(call, session, direct)
        usage = session.serve(call, lifetime, rules)
        if self._policy.keep_warm:
            self._pings[call.session] = keeping.long_pings if session.longest is session.long else keeping.short_pings
        costs = {"direct": cost_in_tokens(direct, rules), "billed": cost_in_tokens(usage, rules)}
        self._budget.settle(0, prompt=call.tokens, **costs)
        original, optimized = self._bill(direct), self._bill(usage)
        return Row(time=call.time, session=call.session, model=rules.model, original=original, optimized=optimized)

    def ping_until(self, name: str, now: float) -> None:
        """Send the pings that fell due before `now`. How many was settled at the session's last request."""
        entry = self.sessions[name].longest
        for _ in range(self._pings.pop(name, 0) if entry.tokens else 0):
            if entry.renewed + ping_interval(entry.lifetime) >= now:
                break
            entry.renewed += ping_interval(entry.lifetime)
            self.pings_sent += 1
            self.ping_cost += self._bill(Usage(entry.tokens, entry.tokens)).cost or 0

    def _choose(self, call: Call, session: _Session, direct: Usage) -> tuple[Keeping, int]:
        rules, key, short = self._rules, hash(call.session), self._rules.short.seconds
        if self._policy.mode not in ("optimize", "mark"):
            return Keeping(), short
        longest_gap = self._pauses.meet([key], call.time, call.reusable).get(key)
        keeping = self._pauses.keep(key, call.tokens, "turns", longest_gap, rules, call.time)
        proven = bool(self._offers.meet([key], rules, call.time))
        odds = self._offers.odds((longest_gap is None, proven))
        writes = odds.chance(proven=proven) > break_even(rules) or keeping.pays_with_pings
        self._offers.add(key, Offer(odds, call.time, is_end=True), rules)
        if keeping.is_long and rules.long and session.can_be_long(call, rules):
            cost = cost_in_tokens(session.quote(call, rules.long.seconds, rules), rules)
            room = self._budget.room(call.tokens, speculative=False)
            if affordable_excess(cost, cost_in_tokens(direct, rules), room) is not None:
                return keeping, rules.long.seconds
        return keeping, short if writes else 0

    def _bill(self, usage: Usage) -> Bill:
        cost = cost_of(usage, self._rules, 0)
        return Bill.of(usage, cost.input if cost else None)


def _rules_of(model: str, rulebook: Rulebook) -> CacheRules:
    wires: tuple[WireName, ...] = ("anthropic", "responses")
    for wire in wires:
        rules = rulebook.rules_for(NATIVE_UPSTREAMS[wire], wire, model)
        if rules.max_markers:
            return rules
    raise UserError(f"--model {model}: a timing trace needs a model with markers, such as claude-sonnet-4-6")
