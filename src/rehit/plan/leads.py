"""Notices when conversations share more than their system prompt: the rules of a job, a document or examples."""

from typing import NamedTuple

from rehit.cache.prefixes import last_opening
from rehit.plan.job import Job
from rehit.plan.learning import Sighting
from rehit.plan.memory import Memory

_PIECES = 6
_TOKENS = 400


class Lead(NamedTuple):
    differing: frozenset[int] = frozenset()
    """Slots that differ between conversations with these same first turns, and so must not come ahead of them."""
    is_in_newest: bool = False
    """The shared text is in the turn that the values would otherwise open."""


class Leads:
    def __init__(self, memory: Memory) -> None:
        self._seen = memory.map("leads", 4_000, tuple[dict[int, int], frozenset[int]])

    def sight(self, job: Job, sighting: Sighting) -> Lead:
        turns = job.prompt.turns
        if sighting.previous or not sighting.gaps or (newest := last_opening(turns)) < 0:
            return Lead()
        pieces = turns[newest].blocks[0].pieces
        is_in_newest = sum(turn.tokens for turn in turns[:newest]) < _TOKENS
        if is_in_newest and len(pieces) < _PIECES:
            return Lead()
        start = pieces[_PIECES - 1] if is_in_newest else 0
        key = hash((sighting.family.number, start, *(turn.key for turn in turns[:newest])))
        values = dict(sighting.visit.values)
        before, differing = self._seen.get(key) or (values, frozenset())
        differing |= {slot for slot in before.keys() | values.keys() if before.get(slot) != values.get(slot)}
        self._seen.put(key, (values, differing))
        return Lead(differing, is_in_newest and bool(differing))
