"""The loss budget of one scope. A cache write is a bet; this keeps the losses within what rehit promises."""

from collections.abc import Iterable
from dataclasses import dataclass, field

_SHARE = 0.019
"""Of the direct cost, that may be lost in all; a little is held back for errors in token estimates."""
_SPECULATIVE_SHARE = 0.01
_PROMPTS = 0.73
"""Uncached sends of the largest prompt that may be lost on top of that. The rest is for a read that fails."""
_PROMPTS_IF_READ_FAILS = 0.99
_FREE_GUESSES = 2


def affordable_excess(cost: float, direct: float, room: float) -> float | None:
    """Return the cost beyond direct, or None if it is too much. No loss on others takes a request's own share."""
    excess = max(cost - direct, 0)
    return excess if excess <= max(room, _SHARE * direct) else None


@dataclass(slots=True)
class Budget:
    """Amounts are in USD."""

    direct: float = 0.0
    saved: float = 0.0
    staked: float = 0.0
    """On requests that have not been billed yet, and in reserves."""
    largest_prompt: float = 0.0
    guesses: int = 0
    reserves: dict[int, tuple[float, float]] = field(default_factory=dict)
    """By the key of a conversation's last prompt: what falling back would cost it, and until when. Oldest first."""

    def room(self, prompt: float, *, speculative: bool) -> float:
        """Return how much more than direct this request may cost. It is speculative if none of it was seen before."""
        left = self.saved - self.staked
        if speculative and self.guesses >= _FREE_GUESSES:
            return left + _SPECULATIVE_SHARE * self.direct
        return left + _SHARE * self.direct + _PROMPTS * max(self.largest_prompt, prompt)

    def room_for_a_miss(self, prompt: float) -> float:
        """Return how much more than direct this request may cost if it finds nothing in the cache."""
        allowance = _SHARE * self.direct + _PROMPTS_IF_READ_FAILS * max(self.largest_prompt, prompt)
        return self.saved - self.staked + allowance

    def stake(self, amount: float, *, speculative: bool) -> None:
        self.staked += amount
        self.guesses += speculative and amount > 0

    def reserve(self, key: int, amount: float, *, until: float) -> None:
        self.reserves[key] = amount, until
        self.staked += amount

    def reserved(self, keys: Iterable[int]) -> float:
        return sum(self.reserves[key][0] for key in self.reserves.keys() & keys) if self.reserves else 0.0

    def release(self, keys: Iterable[int], now: float) -> None:
        """Free the reserves under these keys, and those whose history has left the cache."""
        for key in self.reserves.keys() & keys if self.reserves else ():
            self.staked -= self.reserves.pop(key)[0]
        while self.reserves and self.reserves[oldest := next(iter(self.reserves))][1] <= now:
            self.staked -= self.reserves.pop(oldest)[0]

    def settle(self, stake: float, *, prompt: float = 0.0, direct: float = 0.0, billed: float = 0.0) -> None:
        self.staked -= stake
        self.direct += direct
        self.saved += direct - billed
        self.largest_prompt = max(self.largest_prompt, prompt)
