"""Recent requests, and which of them a new one should have read. No session id is needed."""

import sys
from collections.abc import Iterator
from heapq import nsmallest
from itertools import islice
from typing import NamedTuple
from zlib import crc32

from rehit.cache import Prefixes
from rehit.cache.prefixes import last_opening
from rehit.diagnose.places import seen_system
from rehit.diagnose.sent import Sent
from rehit.diagnose.turns import goes_on, shared_turns
from rehit.recent import Recent

_REACH = 120
"""How many turns one request may add."""
_OPENING_BLOCKS = 3
_FINGERPRINTS = 32
_ALIKE = 0.25
_MOST_CANDIDATES = 12
_EDGE_CHARS = 80
_SAMPLED_CHARS = 64_000
_BYTES_A_BLOCK = 200


class Match(NamedTuple):
    sent: Sent
    follows: bool
    """The new request goes on with its conversation."""


class History:
    def __init__(self, capacity: int) -> None:
        """`capacity` is in bytes, roughly."""
        self._sent: Recent[int, Sent] = Recent(capacity, _weight)
        self._index: Recent[int, tuple[int, int]] = Recent(capacity // 250)
        """The number of the last request with a key, and how many of its turns lie behind that key."""
        self._prints: Recent[int, frozenset[int]] = Recent(capacity // 8000)

    def add(self, sent: Sent, *, has_new_head: bool) -> None:
        self._sent.put(sent.number, sent)
        prefixes, lane = sent.prefixes, _lane(sent)
        count, index, template = len(prefixes.prompt.turns), self._index, self._template_of(prefixes)
        # The newest turn may come back changed, so the turns ahead of it are keys too.
        for turn in {count - 2, last_opening(prefixes.prompt.turns) - 1}:
            if turn > 0:
                index.put_all(_turn_keys(prefixes, turn, lane, template), (sent.number, count - 1 - turn))
        keys = [*_opening_keys(prefixes), *_head_keys(sent, lane)]
        if count:
            keys += _turn_keys(prefixes, count - 1, lane, template)
        if has_new_head or sent.number % 16 == 0:  # Now and then, so that they do not point at what is forgotten.
            keys += [lane ^ each for each in self._prints_of(prefixes)]
        index.put_all(keys, (sent.number, 0))

    def nearest(self, sent: Sent) -> Match | None:
        """Return the first candidate, which is quick to find and enough to tell a hit."""
        return next(self._by_turns(sent), None) or next(self._by_opening(sent), None)

    def best(self, sent: Sent) -> Match | None:
        prints = self._prints_of(sent.prefixes)

        def nearness(match: Match) -> tuple[bool, int, bool]:
            is_alike = len(prints & self._prints_of(match.sent.prefixes)) >= len(prints) * _ALIKE
            return is_alike and match.follows, _shared_tokens(match.sent, sent), match.follows

        if found := list(islice(self._by_turns(sent), _MOST_CANDIDATES)):
            return max(found, key=nearness)
        return next(self._by_opening(sent), None) or self._by_resemblance(sent)

    def with_like_opening(self, sent: Sent, opening: str) -> Match | None:
        """Return the newest request whose first message has sentences of this one's, and remember this one's."""
        lane = ~_lane(sent)
        keys = [lane ^ each for each in _fingerprints(opening[-_SAMPLED_CHARS:])]
        others = [found[0] for key in keys if (found := self._find(key, sent))]
        self._index.put_all(keys, (sent.number, 0))
        if not others:
            return None
        other = max(others, key=lambda each: each.number)
        is_longer = len(sent.prefixes.prompt.turns) > len(other.prefixes.prompt.turns)
        return Match(other, is_longer and goes_on(other.prefixes, sent.prefixes))

    def elsewhere(self, sent: Sent) -> Match | None:
        """Return a request of any scope with the same model, tools and system prompt."""
        other = self._find(_head_keys(sent, 0)[0], sent)
        return Match(other[0], False) if other else None

    def _by_turns(self, sent: Sent) -> Iterator[Match]:
        """Another scope or model may be sent the same messages, so it counts only if this lane has no past."""
        has_past = False
        for match in self._at_levels(sent, (0, 1, 2)):
            has_past |= match.follows
            yield match
        if not has_past:
            yield from self._at_levels(sent, (3,))

    def _at_levels(self, sent: Sent, levels: tuple[int, ...]) -> Iterator[Match]:
        prefixes, lane = sent.prefixes, _lane(sent)
        last, template = len(prefixes.prompt.turns) - 1, self._template_of(prefixes)
        for turn in range(last, max(last - _REACH, -1), -1):
            keys = _turn_keys(prefixes, turn, lane, template)
            for level in levels:
                if found := self._find(keys[level], sent):
                    is_retry = turn > 0 and not found[1] and prefixes.prompt.turns[turn].opens
                    follows = last - turn > found[1] or is_retry
                    if follows or level == 0:
                        yield Match(found[0], follows)

    def _by_opening(self, sent: Sent) -> Iterator[Match]:
        return (Match(found[0], False) for key in _opening_keys(sent.prefixes) if (found := self._find(key, sent)))

    def _by_resemblance(self, sent: Sent) -> Match | None:
        lane, prints = _lane(sent), self._prints_of(sent.prefixes)
        keys = [*_head_keys(sent, lane)[1:], *(lane ^ each for each in prints)]
        others = {found[0].number: found[0] for key in keys if (found := self._find(key, sent))}
        fresh_since = sent.time - sent.rules.short.seconds

        def likeness(other: Sent) -> tuple[bool, int, int]:
            return other.time > fresh_since, len(prints & self._prints_of(other.prefixes)), other.number

        return Match(max(others.values(), key=likeness), False) if others else None

    def _find(self, key: int, sent: Sent) -> tuple[Sent, int] | None:
        entry = self._index.get(key)
        other = self._sent.get(entry[0]) if entry else None
        # Requests end out of order, and one that began after this was answered had nothing to give it.
        return (other, entry[1]) if entry and other and other.time <= sent.answered_at else None

    def _template_of(self, prefixes: Prefixes) -> int:
        """Return a number that system prompts are likely to share if they share most sentences."""
        return min(self._prints_of(prefixes), key=abs, default=0)

    def _prints_of(self, prefixes: Prefixes) -> frozenset[int]:
        key = _system_key(prefixes)
        if (known := self._prints.get(key)) is not None:
            return known
        return self._prints.put(key, _fingerprints("\n".join([each.text for each in seen_system(prefixes)])))


def _fingerprints(text: str) -> frozenset[int]:
    """Sample sentences by the size of their checksums, so that similar texts pick the same ones."""
    sample = text[:_SAMPLED_CHARS].encode(errors="replace").replace(b". ", b"\n").split(b"\n")
    sums = nsmallest(_FINGERPRINTS, {crc32(sentence) for sentence in sample if len(sentence) >= 20})
    edges = (hash(text[:_EDGE_CHARS]), hash(text[-_EDGE_CHARS:])) if text else ()
    return frozenset((*sums, *edges))


def _lane(sent: Sent) -> int:
    prompt = sent.prefixes.prompt
    return hash((sent.scope, prompt.wire, prompt.model))


def _turn_keys(prefixes: Prefixes, turn: int, lane: int, template: int) -> tuple[int, int, int, int]:
    """From strict to loose: the whole prefix, then its last turns under this template, in this lane, and anywhere."""
    turns = prefixes.prompt.turns
    loose = hash((prefixes.prompt.wire, turns[turn].identity, turn and turns[turn - 1].identity))
    return ~prefixes.key_before(prefixes.turn_ends[turn]), hash((loose, lane, template)), loose ^ lane, loose


def _opening_keys(prefixes: Prefixes) -> list[int]:
    """Return keys for the head with and without the first blocks behind it, longest first."""
    head, keys = prefixes.head, prefixes.keys
    found = keys[head : head + _OPENING_BLOCKS][::-1]
    if head < len(keys) and (pieces := prefixes.blocks[head].pieces):
        found.append(prefixes.key_before(head) ^ pieces[0])
    return [*found, keys[head - 1]] if head else found


def _head_keys(sent: Sent, lane: int) -> list[int]:
    """Return keys for the head in any scope, and for the system prompt and the set of tools in this lane."""
    prefixes, prompt = sent.prefixes, sent.prefixes.prompt
    system, tools = _system_key(prefixes), [tool.form for tool in prompt.tools]
    keys = [hash((prompt.model, system, *tools))]
    if prefixes.system:
        keys.append(system ^ lane)
    return [*keys, hash((lane, sum(tools)))] if tools else keys


def _system_key(prefixes: Prefixes) -> int:
    return hash(tuple([prefixes.blocks[position].digest for position in prefixes.system]))


def _shared_tokens(earlier: Sent, later: Sent) -> int:
    old, new = earlier.prefixes.prompt.turns, later.prefixes.prompt.turns
    known = {turn.identity for turn in old}
    return sum(turn.tokens for turn in new[: shared_turns(old, new)] if turn.identity in known)


def _weight(sent: Sent) -> int:
    prefixes = sent.prefixes
    text = 0 if sent.shares_text else sum([sys.getsizeof(each.text) for each in prefixes.prompt.system])
    return 3000 + _BYTES_A_BLOCK * len(prefixes.blocks) + text
