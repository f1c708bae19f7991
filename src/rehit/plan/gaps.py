"""The waits seen for one kind of prefix, and the lifetime and number of pings that make them cheapest."""

from collections.abc import Sequence
from itertools import accumulate
from math import ceil
from operator import mul
from typing import NamedTuple

from rehit.providers.rules import CacheRules, Lifetime

STEPS = 48
"""Step 0 is the short lifetime, and each further one is the time that a ping adds."""
_PING_MARGIN = 10
_PRIOR_RETURNS = (0.0, 0.18, 0.12, 0.06)
"""By step, the share of a repeated prefix that is taken to come back, until its traffic shows otherwise."""
_PRIOR_PROMPTS = 2
_MEMORY = 40_000


def ping_interval(lifetime: int) -> float:
    return max(lifetime - _PING_MARGIN, lifetime / 2)


class Gaps:
    """Counts are of tokens."""

    __slots__ = ("_never", "_short", "_step", "_waiting", "events", "pauses", "replaced", "returned")

    def __init__(self, short: int) -> None:
        self._short, self._step = short, ping_interval(short)
        self.returned: dict[int, float] = {}
        """By step."""
        self.replaced = 0.0
        """Gone from a request that did come."""
        self._never = 0.0
        self._waiting: dict[int, float] = {}
        """By the step of the clock in which they were sent."""
        self.pauses = self.events = 0

    def epoch(self, now: float) -> int:
        return int(now // self._step)

    def sent(self, tokens: int, at: float) -> None:
        epoch = self.epoch(at)
        self._waiting[epoch] = self._waiting.get(epoch, 0) + tokens

    def ended(self, tokens: int, sent_at: float, now: float | None, reused: int) -> None:
        """`now` is None if the prefix never came back."""
        epoch = self.epoch(sent_at)
        if (still_waiting := self._waiting.pop(epoch, 0) - tokens) >= 1:
            self._waiting[epoch] = still_waiting
        step = STEPS + 1 if now is None else max(ceil((now - sent_at - self._short) / self._step), 0)
        if step > STEPS:
            self._never += tokens
        else:
            self.returned[step] = self.returned.get(step, 0) + reused
            self.replaced += tokens - reused
            self.pauses += step > 0 and reused > 0
        self.events += 1
        if self.events >= _MEMORY:
            self.returned = {step: count / 2 for step, count in self.returned.items()}
            self.replaced, self._never, self.events = self.replaced / 2, self._never / 2, self.events // 2

    def leaving(self, now: float) -> list[float]:
        """Return the tokens that were last seen waiting in each step, whether they came back then or wait still."""
        leaving = [self.returned.get(step, 0.0) for step in range(STEPS + 1)]
        leaving[0] += self.replaced
        leaving[-1] += self._never
        for sent_in, waiting in self._waiting.items():
            leaving[min(max(self.epoch(now) - sent_in, 0), STEPS)] += waiting
        return leaving


class Returns(NamedTuple):
    waiting: list[float]
    """The share of tokens that has not come back after each step."""
    replaced: float

    @classmethod
    def of(cls, sources: Sequence[tuple[Gaps, float]], now: float, tokens: int, *, is_repeat: bool) -> "Returns":
        """Kaplan and Meier's estimate, from weighted sources: what still waits counts only as far as it has got."""
        prior = _PRIOR_PROMPTS * max(tokens, 1)
        returned = [0.0] * (STEPS + 1)
        if is_repeat:
            returned[: len(_PRIOR_RETURNS)] = [share * prior for share in _PRIOR_RETURNS]
        leaving = [*returned[:-1], prior - sum(returned)]
        for gaps, weight in sources:
            returned = [known + weight * gaps.returned.get(step, 0) for step, known in enumerate(returned)]
            leaving = [known + weight * more for known, more in zip(leaving, gaps.leaving(now), strict=True)]
        at_risk = list(accumulate(reversed(leaving)))[::-1]
        replaced = sum(gaps.replaced * weight for gaps, weight in sources)
        returned[0] += replaced
        staying = (1 - back / risk for back, risk in zip(returned, at_risk, strict=True))
        return cls(list(accumulate(staying, mul)), replaced / at_risk[0])

    def cheapest(self, rules: CacheRules, lifetime: Lifetime, *, pings: bool, burden: float = 1) -> tuple[float, int]:
        """Return the least cost of sending a token once, where 1 is uncached, and the pings that give it.

        A token that is not read is written: again if it came too late, or as another token if it never came.
        `burden` is how many tokens a ping reads for each one that it keeps.
        """
        short, step_seconds = rules.short.seconds, ping_interval(rules.short.seconds)
        renews = lifetime.seconds == short or rules.matching == "markers"
        best, spent, count = (float("inf"), 0), 0.0, 0
        while count == 0 or (pings and renews):
            step = int((lifetime.seconds + count * ping_interval(lifetime.seconds) - short) / step_seconds + 1e-6)
            if step > STEPS and count:
                break
            unread = self.waiting[min(step, STEPS)]
            written = unread + self.replaced
            if not renews:  # Then the waits between reads use the entry up.
                waited = sum(share - unread for share in self.waiting[:step]) * step_seconds + short / 4
                written += waited / lifetime.seconds
            best = min(best, (spent + rules.read * (1 - written) + lifetime.write * written, count))
            spent, count = spent + rules.read * burden * unread, count + 1
        return best
