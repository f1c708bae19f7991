"""When an explicit cache pays. Implicit hits are free, so only the reads that they miss count for one."""

from dataclasses import dataclass
from math import sqrt
from typing import NamedTuple

from rehit.prompt import Usage

LIFETIME = 300
"""Seconds. Storage is billed for all of it, so an object that is in use is extended rather than given longer."""

_FIRST_TERM, _LONGEST_TERM = 3600.0, 86_400.0
"""An object in use hides how well the implicit cache would do, so after a term it has to earn its place again."""
_MARGIN = 10
_LOSS_SHARE = 0.019
_FIRST_PAUSE, _LONGEST_PAUSE = 60.0, 3600.0
_DOUBT = 1.5
"""Standard deviations by which the implicit cache may be better than it has seemed."""
_MEMORY = 0.99
"""What an observation of the implicit cache weighs after the next one."""


class Tariff(NamedTuple):
    """USD a token."""

    input: float
    saved_by_a_read: float
    stored_a_second: float

    def storage(self, tokens: int, seconds: float) -> float:
        return tokens * seconds * self.stored_a_second

    def creation(self, tokens: int) -> float:
        """Vertex bills it as input. The Gemini API may not, which is taken at the less favourable reading."""
        return tokens * self.input + self.storage(tokens, LIFETIME)


@dataclass(slots=True)
class Account:
    """One scope's. While its objects have lost more than their share of its spending, it gets no new one."""

    balance: float = 0.0
    listed: dict[str, tuple[str, float]] | None = None
    """The name and expiry of the objects that were last found upstream, by display name."""


@dataclass(slots=True)
class Prefix:
    """One scope's system prompt and tools for one model, and the object that holds them, if any."""

    account: Account
    tokens: int
    name: str = ""
    term: float = _FIRST_TERM
    """That of its next object. It grows, since each fresh start costs a miss and a creation."""
    term_ends: float = 0.0
    expires: float = 0.0
    is_busy: bool = False
    """A request is creating or extending its object. Others do not wait for that."""
    was_read: bool = False
    is_cold: bool = True
    """The last request left nothing in the implicit cache."""
    last_seen: float = float("-inf")
    forgone: float = 0.0
    """What an object would have saved, net of storage, in the present run of requests."""
    chances: float = 0.0
    hits: float = 0.0
    paused_until: float = 0.0
    pause: float = _FIRST_PAUSE

    @property
    def implicit_rate(self) -> float:
        """How often the implicit cache hits when it could. Few observations keep it near a half."""
        return (self.hits + 1) / (self.chances + 2)

    def is_live(self, now: float) -> bool:
        return now < self.expires - _MARGIN

    def gain(self, prompt_tokens: int, tariff: Tariff) -> float:
        """The least that a read should save. It forgoes an implicit hit, which could cover the history too."""
        rate = self.implicit_rate
        at_best = min(rate + _DOUBT * sqrt(rate * (1 - rate) / (self.chances + 3)), 1.0)
        return (self.tokens - at_best * prompt_tokens) * tariff.saved_by_a_read

    def pays_to_create(self, gain: float, tariff: Tariff, now: float) -> bool:
        gap = now - self.last_seen
        if now < self.paused_until or self.account.balance < 0 or gap >= LIFETIME:
            return False
        return gain > tariff.storage(self.tokens, max(gap, 0)) and self.forgone >= tariff.creation(self.tokens)

    def pays_to_extend(self, gain: float, tariff: Tariff, now: float) -> bool:
        """Once the next request, at the present pace, might find it gone."""
        left, gap = self.expires - now, now - self.last_seen
        is_due = left < LIFETIME / 2 or left - _MARGIN < gap < LIFETIME
        is_allowed = self.paused_until <= now < self.term_ends
        return is_due and is_allowed and gain > tariff.storage(self.tokens, min(gap, LIFETIME))

    def hold(self, name: str, expires: float, now: float) -> None:
        self.name, self.expires, self.term_ends = name, expires, now + self.term
        self.term = min(self.term * 4, _LONGEST_TERM)
        self.was_read, self.forgone = False, 0.0

    def back_off(self, now: float) -> None:
        self.paused_until, self.pause = now + self.pause, min(self.pause * 4, _LONGEST_PAUSE)

    def lose(self, now: float) -> None:
        """The upstream refused its object. One that was never readable would fail again."""
        if self.expires and not self.was_read:
            self.back_off(now)
        self.expires = 0.0

    def note_read(self, usage: Usage, tariff: Tariff, now: float) -> None:
        self.account.balance += (self.tokens - self.implicit_rate * usage.input_tokens) * tariff.saved_by_a_read
        self.was_read = self.is_cold = True
        self.pause, self.last_seen = _FIRST_PAUSE, max(now, self.last_seen)

    def note_direct(self, usage: Usage, tariff: Tariff, now: float, answered_at: float) -> None:
        """Take in a request that used no object."""
        gap = now - self.last_seen
        self.account.balance += _LOSS_SHARE * (
            usage.input_tokens * tariff.input - usage.cache_read_tokens * tariff.saved_by_a_read
        )
        if gap < 0:  # It left before the last one was answered, so its miss says nothing of the implicit cache.
            return
        missed = (self.tokens - usage.cache_read_tokens) * tariff.saved_by_a_read
        if gap < LIFETIME and self.is_cold:  # The implicit cache might have had this one, but for our object.
            self.account.balance -= self.implicit_rate * max(missed, 0.0)
        if gap < LIFETIME and not self.is_cold:
            self.forgone = max(self.forgone + missed - tariff.storage(self.tokens, gap), 0.0)
            self.chances = self.chances * _MEMORY + 1
            self.hits = self.hits * _MEMORY + (usage.cache_read_tokens > self.tokens / 2)
        else:
            self.forgone = max(missed, 0.0)
        self.last_seen, self.is_cold = answered_at, False
