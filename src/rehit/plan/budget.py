"""The loss budget of one scope. A cache write is a bet; this keeps the losses within what rehit promises."""

from dataclasses import dataclass

_SHARE = 0.019
"""Of the direct cost, that may be lost in all; a little is held back for errors in token estimates."""
_SPECULATIVE_SHARE = 0.01
_PROMPTS = 0.73
"""Uncached sends of the largest prompt that may be lost on top of that. The rest is for a read that fails."""
_PROMPTS_IF_READ_FAILS = 0.99
_FREE_GUESSES = 2


@dataclass(slots=True)
class Budget:
    """Amounts are in USD."""

    direct: float = 0.0
    saved: float = 0.0
    staked: float = 0.0
    """On requests that have not been billed yet."""
    largest_prompt: float = 0.0
    guesses: int = 0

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

    def settle(self, stake: float, *, prompt: float = 0.0, direct: float = 0.0, billed: float = 0.0) -> None:
        self.staked -= stake
        self.direct += direct
        self.saved += direct - billed
        self.largest_prompt = max(self.largest_prompt, prompt)
