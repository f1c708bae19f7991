"""Chooses markers by expected cost, and writes them into the body."""

from collections.abc import Sequence

from msgspec import UNSET

from rehit.cache.model import Marking, automatic_position, lookups
from rehit.cache.prefixes import Prefixes
from rehit.plan.candidates import Candidate, Outlook, nearest_markable
from rehit.plan.odds import break_even
from rehit.plan.render import as_part, block_path
from rehit.prompt import Path
from rehit.providers.rules import CacheRules
from rehit.wire.edits import Draft
from rehit.wire.markers import CLAUDE_FIELD, FIELDS, OPENAI_FIELD, OPENAI_OPTIONS, marker

_WORTH_A_MARKER = 64
"""Tokens since the marker before."""


class MarkerChooser:
    """`asked` is the caller's own marking, and `live` the longest entry that we believe the provider to hold."""

    def __init__(self, prefixes: Prefixes, rules: CacheRules, outlook: Outlook, asked: Marking, live: int) -> None:
        self._prefixes, self._rules, self._asked, self._live = prefixes, rules, asked, live
        self._candidates, self._horizon = outlook
        self._automatic_at = automatic_position(prefixes, rules) if asked.automatic else -1
        self._break_even = break_even(rules)

    def choose(self, *, was_split: bool, is_rewritten: bool, proven_only: bool = False) -> Marking:
        worthwhile = [c for c in self._candidates if c.chance > self._break_even and (c.proven or not proven_only)]
        deepest = max(worthwhile[-1].position if worthwhile else -1, min(self._live, self._horizon))
        explicit = {at: life for at, life in self._asked.explicit.items() if self._stays(at, life, deepest, was_split)}
        automatic = self._asked.automatic if self._automatic_stays(deepest, was_split) else 0
        covered = max([*explicit, self._automatic_at if automatic else -1])

        if worthwhile and worthwhile[-1].position > covered:
            self._add(explicit, automatic, worthwhile[-1].position, evict=True)
        if self._live >= 0 and self._live not in lookups(self._prefixes, Marking(explicit, automatic), self._rules):
            self._add(explicit, automatic, self._reaching(self._live), evict=True)
        # Entries inside a longer one are free, but a caller that marks with care gets them only once they are needed.
        marks_head = any(position < self._prefixes.head for position in self._asked.explicit)
        is_edited = is_rewritten or not marks_head or Marking(explicit, automatic) != self._asked
        for candidate in self._inner(max([*explicit, covered])):
            if is_edited or self._is_missed(candidate):
                self._add(explicit, automatic, candidate.position, evict=self._is_missed(candidate))
        return Marking(self._in_valid_order(explicit, automatic), automatic)

    def _stays(self, position: int, lifetime: int, deepest: int, was_split: bool) -> bool:
        block = self._prefixes.blocks[position]
        if block.marker and (block.pinned_markers or not block.markable):
            return True
        if position > self._horizon:
            return False
        if position <= deepest or (lifetime > self._rules.short.seconds and not was_split):
            return True
        # The caller knows its traffic, so it takes more evidence to drop its marker than to withhold ours.
        return self._chance_at(position) > self._break_even * (1 if was_split else 0.4)

    def _automatic_stays(self, deepest: int, was_split: bool) -> bool:
        if self._automatic_at < 0 or self._prefixes.tokens[self._automatic_at] < self._rules.min_tokens:
            return True
        is_default = self._rules.matching == "message_ends" and self._asked.automatic == self._rules.short.seconds
        return self._stays(self._automatic_at, self._asked.automatic, deepest, was_split or is_default)

    def _chance_at(self, position: int) -> float:
        deeper = (candidate.chance for candidate in self._candidates if candidate.position >= position)
        return max(deeper, default=self._candidates[-1].chance if self._candidates else 1.0)

    def _reaching(self, position: int) -> int:
        """Return a position whose marker finds the entry at this one, or -1."""
        reach = self._rules.look_back if self._rules.matching == "markers" else 1
        ahead = range(position, min(position + reach, len(self._prefixes.blocks)))
        return next((at for at in ahead if nearest_markable(self._prefixes, self._rules, at) == at), -1)

    def _inner(self, deepest: int) -> list[Candidate]:
        """Return the candidates ahead of the last marker, those that save most first."""
        gains, before = [], 0
        for candidate in self._candidates:
            tokens = self._prefixes.tokens[candidate.position]
            adds_enough = candidate.kind != "tools" and tokens - before >= _WORTH_A_MARKER
            if candidate.position < deepest and (adds_enough or self._is_missed(candidate)):
                is_shared = candidate.kind.startswith(("system", "split"))
                gains.append(((self._is_missed(candidate), is_shared, candidate.chance * (tokens - before)), candidate))
            if candidate.kind != "tools":  # Rarely the deepest shared place, so it takes nothing from the next.
                before = tokens
        return [candidate for _, candidate in sorted(gains, reverse=True)]

    def _is_missed(self, candidate: Candidate) -> bool:
        """Whether an earlier request shared just this much, and left no entry there."""
        proven = [each.position for each in self._candidates if each.proven]
        return bool(proven) and candidate.position == proven[-1] and candidate.position > self._live

    def _add(self, explicit: dict[int, int], automatic: int, position: int, *, evict: bool) -> None:
        if position < 0 or position in explicit or (automatic and position == self._automatic_at):
            return
        blocks = self._prefixes.blocks
        used = bool(automatic) + sum(blocks[at].pinned_markers or 1 for at in explicit)
        if used >= self._rules.max_markers:
            spare = self._spare(explicit) if evict and used == self._rules.max_markers else None
            if spare is None:
                return
            del explicit[spare]
        explicit[position] = self._lifetime_asked_for(position)

    def _spare(self, explicit: dict[int, int]) -> int | None:
        """Return a marker of the caller's that does nothing, being below the minimum."""
        blocks, tokens = self._prefixes.blocks, self._prefixes.tokens
        idle = (at for at in explicit if tokens[at] < self._rules.min_tokens * 0.7)
        return next((at for at in idle if blocks[at].markable and not blocks[at].pinned_markers), None)

    def _lifetime_asked_for(self, position: int) -> int:
        """A marker that stands in for one of the caller's, or lies inside it, has its lifetime."""
        later = [lifetime for at, lifetime in self._asked.explicit.items() if at >= position]
        return max([*later, self._asked.automatic, self._rules.short.seconds])

    def _in_valid_order(self, explicit: dict[int, int], automatic: int) -> dict[int, int]:
        """Claude refuses a long marker behind a short one, so ours yield to the caller's."""
        if self._rules.matching == "markers":
            for position in explicit.keys() - self._asked.explicit.keys():
                earlier = [lifetime for at, lifetime in explicit.items() if at < position]
                explicit[position] = min([explicit[position], *earlier])
        return explicit


def write_markers(draft: Draft, prefixes: Prefixes, marking: Marking, rules: CacheRules) -> None:
    """Bring the body from the markers that it has to `marking`."""
    present = Marking.of(prefixes)
    field = CLAUDE_FIELD if rules.matching == "markers" else OPENAI_FIELD
    for position in sorted(present.explicit.keys() | marking.explicit.keys()):
        lifetime = marking.explicit.get(position)
        if lifetime == present.explicit.get(position):
            continue
        part = as_part(draft, prefixes.prompt, _path_at(draft, prefixes, position))
        for name in FIELDS & draft.at(part).keys():
            draft.put((*part, name), UNSET)
        if lifetime:
            draft.put((*part, field), marker(field, lifetime))
    if present.automatic == marking.automatic:
        return
    wanted = marker(field, marking.automatic)
    if rules.matching == "markers":
        draft.put((CLAUDE_FIELD,), wanted if marking.automatic else UNSET)
    else:
        change = {"ttl": wanted["ttl"]} if "ttl" in wanted else {"mode": "explicit"}
        draft.put((OPENAI_OPTIONS,), {**(draft.plain(OPENAI_OPTIONS) or {}), **change})


def _path_at(draft: Draft, prefixes: Prefixes, position: int) -> Path:
    prompt = prefixes.prompt
    if position in prefixes.system:
        return block_path(draft, prompt, -1, position - prefixes.system.stop)
    if position < prefixes.head:
        return "tools", [index for index, tool in enumerate(prompt.tools) for _ in tool.blocks][position]
    turn = prefixes.turn_at(position)
    return block_path(draft, prompt, turn, _index_of(prompt.turns[turn].blocks, prefixes.blocks[position]))


def _index_of(blocks: Sequence[object], block: object) -> int:
    return next(index for index, each in enumerate(blocks) if each is block)
