"""Follows how long prefixes wait before they are sent again, and says how each is best kept meanwhile."""

from collections import OrderedDict
from collections.abc import Iterable
from math import inf, log
from typing import NamedTuple

from rehit.plan.gaps import STEPS, Gaps, Returns
from rehit.providers.rules import CacheRules
from rehit.recent import Recent

_MOST_WAITING = 12_000
_PAUSES_FOR_LONG = 2
_BURDEN_STEP = 1.4
_BORROWED = 0.3
"""How much the waits of all conversations count toward those of one habit."""


class Keeping(NamedTuple):
    is_long: bool = False
    """The long lifetime is the cheapest, without pings or with them as the policy has it."""
    short_pings: int = 0
    long_pings: int = 0
    """How many pings would pay on an entry of each lifetime."""
    pays_with_pings: bool = False
    """The policy allows pings, and they make a short write worth its price."""
    is_always_late: bool = False
    """Such prefixes have come back, but never within the short lifetime."""


class _Wait(NamedTuple):
    gaps: tuple[Gaps, ...]
    time: float
    tokens: int
    longest_gap: float
    forgotten_at: float


class Pauses:
    def __init__(self, *, pings: bool) -> None:
        self._pings = pings
        self.no_pings_until = -inf
        """While their budget is spent, lifetimes are chosen as if there were none."""
        self._gaps: Recent[int, Gaps] = Recent(2_000)
        self._verdicts: Recent[int, Keeping] = Recent(2_000)
        self._waits: OrderedDict[int, _Wait] = OrderedDict()

    def meet(self, keys: Iterable[int], now: float, reused: int | None = None) -> dict[int, float]:
        """End the waits under these keys. Return, for each, the longest gap that its prefix has come back from.

        `reused` is for a prefix that comes back only in part.
        """
        met = {key: self._waits.pop(key) for key in list(filter(self._waits.__contains__, keys))}
        for wait in met.values():
            for gaps in wait.gaps:
                gaps.ended(wait.tokens, wait.time, now, wait.tokens if reused is None else min(reused, wait.tokens))
        return {key: max(wait.longest_gap, now - wait.time) for key, wait in met.items()}

    def keep(
        self,
        key: int,
        tokens: int,
        kind: object,
        longest_gap: float | None,
        rules: CacheRules,
        now: float,
        burden: float = 1,
    ) -> Keeping:
        """Start a prefix's wait. `longest_gap` is None unless it repeats or continues an earlier one."""
        is_repeat = longest_gap is not None
        # A conversation that has come back from a long pause tends to again.
        habit = -1 if longest_gap is None else min(int(log(max(longest_gap * 16 / rules.short.seconds, 1), 4)), 4)
        every, alike, own = [self._gaps_of(key, rules) for key in (kind, (kind, is_repeat), (kind, "habit", habit))]
        burden = _BURDEN_STEP ** min(round(log(burden, _BURDEN_STEP)), 12)
        pings = self._pings and now >= self.no_pings_until
        situation = hash((kind, habit, burden, pings, every.pauses, 0 in every.returned, every.epoch(now)))
        keeping = self._verdicts.get(situation)
        if keeping is None and not is_repeat and not every.pauses:
            keeping = Keeping()  # All that the estimate could say, and most traffic that is new never gets further.
        elif keeping is None:
            # A new prefix that comes back lives on as a repeated one, so its lifetime is judged by both together.
            lifelong = Returns.of([(alike if is_repeat else every, 1)], now, tokens, is_repeat=False)
            next_wait = Returns.of([(own, 1), (alike, _BORROWED)], now, tokens, is_repeat=is_repeat)
            keeping = self._verdicts.put(situation, _judge(lifelong, next_wait, every, burden, rules, pings))

        self._forget_old(now)
        forgotten_at = now + rules.short.seconds * (STEPS + 1)
        self._waits[key] = _Wait((every, alike, own), now, tokens, longest_gap or 0, forgotten_at)
        for gaps in (every, alike, own):
            gaps.sent(tokens, now)
        return keeping

    def _gaps_of(self, kind: object, rules: CacheRules) -> Gaps:
        return self._gaps.get(hash(kind)) or self._gaps.put(hash(kind), Gaps(rules.short.seconds))

    def _forget_old(self, now: float) -> None:
        waits = self._waits
        while waits and (len(waits) > _MOST_WAITING or next(iter(waits.values())).forgotten_at < now):
            _, lost = waits.popitem(last=False)
            for gaps in lost.gaps:
                gaps.ended(lost.tokens, lost.time, None, 0)


def _judge(
    lifelong: Returns, next_wait: Returns, every: Gaps, burden: float, rules: CacheRules, pings: bool
) -> Keeping:
    cost, short_pings = next_wait.cheapest(rules, rules.short, pings=True, burden=burden)
    pays_with_pings = pings and short_pings > 0 and cost < 1
    is_always_late = every.pauses > 0 and not every.returned.get(0)
    if rules.long is None:
        return Keeping(False, short_pings, 0, pays_with_pings, is_always_late)
    short, long = (lifelong.cheapest(rules, each, pings=pings, burden=burden)[0] for each in (rules.short, rules.long))
    is_long = long < min(short, 1) and every.pauses >= _PAUSES_FOR_LONG
    long_pings = next_wait.cheapest(rules, rules.long, pings=True, burden=burden)[1]
    return Keeping(is_long, short_pings, long_pings, pays_with_pings, is_always_late)
