"""The vocabulary of diagnosis: a request as it went out, where it breaks from an earlier one, and what that cost."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct

from rehit.cache import Marking, Prefixes
from rehit.diagnose.causes import Cause
from rehit.prompt import Path, Usage
from rehit.providers.rules import CacheRules


class Sent(Struct, gc=False):
    prefixes: Prefixes
    marking: Marking
    rules: CacheRules
    scope: str
    time: float
    answered_at: float
    usage: Usage
    """As billed, where there is a bill."""
    passing: int = 0
    """Estimated tokens at its end that were not meant to be read again, since rehit carried a value there."""
    shares_text: bool = False
    """It holds an earlier request's copy of its system prompt."""
    number: int = 0
    """Its place in the order of diagnosis, from 1."""

    @property
    def scale(self) -> float:
        """Billed tokens for each one that we estimate."""
        return self.usage.input_tokens / (self.prefixes.total or 1)

    @property
    def read(self) -> int:
        """The billed read, in our estimated tokens."""
        return round(self.usage.cache_read_tokens / self.scale)


class Diff(Struct, frozen=True):
    """The line that differs, cut to what surrounds the difference. It is prompt text, so it is never stored."""

    before: str
    after: str


class Break(NamedTuple):
    cause: Cause
    at: int
    """Estimated tokens ahead of it."""
    path: Path
    detail: str
    fresh: int = 0
    """Estimated tokens of new text that it brings, which no cache could have held."""
    diff: Diff | None = None


class Miss(Struct, frozen=True, kw_only=True):
    cause: Cause
    path: str
    detail: str
    tokens: int
    cost: float | None
    """USD; None where the price is unknown."""
    at: int
    diff: Diff | None = None
    earlier: int
    """The `number` of the request whose prefix it could have read."""


def spelled(path: Path) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).removeprefix(".")


def common_length(one: Sequence[object], other: Sequence[object]) -> int:
    """Return how many leading items two sequences of one type share. Slices are compared in C, so this bisects."""
    low, high = 0, min(len(one), len(other))
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if one[low:middle] == other[low:middle] else (low, middle - 1)
    return low


def common_tail(one: str, other: str) -> int:
    return common_length(one[::-1], other[::-1])
