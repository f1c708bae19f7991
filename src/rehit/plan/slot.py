"""What has been seen of one slot of a family, and what follows from it."""

from typing import NamedTuple

from rehit.plan.text import wording
from rehit.plan.text.parts import Form
from rehit.providers.rules import CacheRules

SMALL_TOKENS = 300
_REMEMBERED_VALUES = 64
_MEMORY = 0.97
_DORMANT_REQUESTS = 30
_PLACEHOLDER_TOKENS = 16
_HISTORY_TO_COME = 600


class SlotState(NamedTuple):
    """A slot as it is told to other replicas."""

    moved: bool
    tokens: int
    doubtful: bool
    fixed_wording: bool
    turns: float
    changes: float
    novelty: float
    flips: int
    steady: int
    last: int | None
    seen_at: float


class Slot:
    __slots__ = (
        "_changes",
        "_doubtful",
        "_fixed_wording",
        "_flips",
        "_last",
        "_novelty",
        "_seen",
        "_steady",
        "_text",
        "_turns",
        "moved",
        "tokens",
    )

    def __init__(self, *, steady_turns: int = 0, doubtful: bool = False) -> None:
        """`steady_turns` is for how long this text was taken to be fixed before it first differed."""
        self.moved = False
        self.tokens = 0
        self._doubtful = doubtful
        self._turns = float(min(steady_turns, _DORMANT_REQUESTS))
        self._changes = 0.0
        self._flips = -1
        self._steady = 0
        self._last: int | None = None
        self._text: str | None = None
        """The last value that this process saw."""
        self._fixed_wording = False
        self._novelty = 1.0
        self._seen: dict[int, float] = {}

    def observe(
        self, value: str, digest: int, tokens: int, is_prose: bool, now: float, lifetime: float, changed: bool | None
    ) -> None:
        """`changed` says whether the value differs from the conversation's last; None at its start."""
        if digest == self._last:
            self._steady += 1
        else:
            self._flips, self._steady = self._flips + 1, 0
        if self.is_new or self._text not in (None, value):  # With nothing to compare, another's verdict stands.
            self._fixed_wording = is_prose and wording.has_fixed_wording(value, self._text or "")
        self._last, self._text = digest, value
        self.tokens = max(tokens, self.tokens * 9 // 10)
        last_seen = self._see(digest, now)
        if changed is not False:
            is_novel = last_seen is None or now - last_seen > lifetime
            self._novelty += (is_novel - self._novelty) / 8
        if changed is not None:
            self._turns = self._turns * _MEMORY + 1
            self._changes = self._changes * _MEMORY + changed

    def state(self) -> SlotState:
        verdicts = self.moved, self.tokens, self._doubtful, self._fixed_wording
        counts = self._turns, self._changes, self._novelty, self._flips, self._steady
        return SlotState._make((*verdicts, *counts, self._last, self._seen.get(self._last or 0, 0.0)))

    def hear(self, state: SlotState) -> None:
        self.moved, self.tokens, self._doubtful, self._fixed_wording = state[:4]
        self._turns, self._changes, self._novelty, self._steady = *state[4:7], state.steady
        self._flips = max(self._flips, state.flips)
        if state.last is not None:
            self._last = state.last
            self._see(state.last, state.seen_at)

    def _see(self, digest: int, now: float) -> float | None:
        """Return when this value was last seen before."""
        last_seen = self._seen.pop(digest, None)
        self._seen[digest] = now
        if len(self._seen) > _REMEMBERED_VALUES:
            del self._seen[next(iter(self._seen))]
        return last_seen

    @property
    def is_dormant(self) -> bool:
        return not self.moved and self._flips <= 1 and self._steady >= _DORMANT_REQUESTS // 4

    @property
    def is_new(self) -> bool:
        return self._last is None

    @property
    def is_guessed(self) -> bool:
        """It is a slot on the strength of its looks alone."""
        return not self._flips and not self._doubtful

    @property
    def has_varied(self) -> bool:
        return self._flips > 0

    @property
    def has_history(self) -> bool:
        return self._turns > 0

    def is_data(self, form: Form) -> bool:
        return form is not Form.PROSE or self._fixed_wording

    @property
    def is_proven(self) -> bool:
        return self._flips > self._doubtful

    def pays_to_move(self, behind: int) -> bool:
        """Whether its new values cost more, in `behind` tokens of shared text, than it is worth to leave it."""
        loss = self._novelty * behind
        if self.tokens <= SMALL_TOKENS:
            return self.moved or loss > 2 * _PLACEHOLDER_TOKENS
        if self.moved:
            return self._novelty > 0.15
        return len(self._seen) > 1 and self._novelty > 0.5 and loss > self.tokens / 8

    def pays_to_ride(self, history: int, rules: CacheRules) -> bool:
        """Whether sending it uncached every turn is cheaper than losing the history whenever it changes."""
        chance = self._changes / (self._turns + 0.25)
        at_stake = (history + _HISTORY_TO_COME + self.tokens) * (rules.short.write - rules.read)
        return chance * at_stake > (self.tokens + _PLACEHOLDER_TOKENS) * (1 - rules.read)
