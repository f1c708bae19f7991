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
    found_under: tuple[int, ...] = ()
    is_heard: bool = False
    """It came to another replica."""


class Chain:
    """The turns of one request, as keys."""

    def __init__(self, lane: int, turns: Sequence[Turn]) -> None:
        self.turns = turns
        self.keys = chained(lane, [turn.key for turn in turns])

    def extends(self, visit: Visit) -> bool:
        return len(self.keys) >= visit.length > 0 and self.keys[visit.length - 1] == visit.end


class Conversations:
    def __init__(self) -> None:
        self._visits: Recent[int, list[Visit]] = Recent(8_000)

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
        visit.found_under = tuple([chain.keys[end] for end in ends])
        for key in visit.found_under:
            self._visits.put(key, [visit, *(self._visits.get(key) or [])[: _ALIKE - 1]])

    def hear(self, visit: Visit) -> None:
        """Another replica tells of a visit twice: as it leaves, and with its outcome."""
        visit.is_heard = True
        for key in visit.found_under:
            known = self._visits.get(key) or []
            updated = [visit if _is_same(each, visit) else each for each in known]
            self._visits.put(key, updated if any(each is visit for each in updated) else [visit, *known[: _ALIKE - 1]])


def _is_same(one: Visit, other: Visit) -> bool:
    return (one.conversation, one.time, one.end) == (other.conversation, other.time, other.end)
