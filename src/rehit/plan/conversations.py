"""Conversations, found by the longest known chain of turns. No session id is needed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from rehit.cache.prefixes import chained, last_opening
from rehit.plan.layout import UNTOUCHED, Layout
from rehit.prompt import Turn
from rehit.recent import Recent

_ALIKE = 16
"""How many conversations with the same turns so far are told apart."""
_REACH = 2
"""A follow-up is at most this many user turns on. Anything further only opens the same way."""


@dataclass(slots=True)
class Visit:
    """What is kept of a conversation's latest request: digests and positions."""

    conversation: str
    family: int
    generation: int
    time: float
    system: int
    tools: int
    values: Mapping[int, int]
    length: int = 0
    end: int = 0
    layout: Layout = UNTOUCHED
    arranged_system: int = 0
    riding: Mapping[int, int] = field(default_factory=dict)
    """For each slot that rides the newest turn, the number of turns since it changed."""
    began_elsewhere: bool = False
    reply_signed: bool = False


class Chain:
    """The turns of one request, as keys."""

    def __init__(self, lane: int, turns: Sequence[Turn]) -> None:
        self.turns = turns
        self.keys = chained(lane, [turn.identity for turn in turns])

    def extends(self, visit: Visit) -> bool:
        return len(self.keys) >= visit.length > 0 and self.keys[visit.length - 1] == visit.end


class Conversations:
    def __init__(self) -> None:
        self._visits: Recent[int, list[Visit]] = Recent(12_000)

    def earlier(self, chain: Chain) -> list[Visit]:
        """Return the requests that this one may follow, newest first. There are several if they opened alike."""
        openings = 0
        for index in range(len(chain.keys) - 2, -1, -1):
            openings += chain.turns[index + 1].opens and not chain.turns[index].opens
            if openings > _REACH:
                break
            visits = [visit for visit in self._visits.get(chain.keys[index]) or () if visit.length < len(chain.keys)]
            if visits:
                return visits
        return []

    def add(self, chain: Chain, visit: Visit) -> None:
        if not chain.keys:
            return
        visit.length, visit.end = len(chain.keys), chain.keys[-1]
        ends = {len(chain.keys) - 1}
        # Applications add notes to the newest turn that are gone from the next request.
        newest = last_opening(chain.turns)
        if last_opening(chain.turns[: max(newest, 0)]) >= 0:
            ends.add(newest - 1)
        for end in ends:
            others = self._visits.get(chain.keys[end]) or []
            self._visits.put(chain.keys[end], [visit, *others[: _ALIKE - 1]])
