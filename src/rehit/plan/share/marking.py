"""The markers of a shared request: the caller's, and one at the end of what the team has in common."""

from rehit.cache import Marking, Prefixes
from rehit.plan.candidates import nearest_markable
from rehit.plan.share.sources import SYSTEM, TOOLS, Point
from rehit.prompt import Role
from rehit.providers.rules import CacheRules


def shared_marking(prefixes: Prefixes, rules: CacheRules, own: Point, horizon: int) -> Marking:
    """`horizon` is the last position that the next request can have too."""
    asked = _within(prefixes, rules, horizon)
    explicit, end = dict(asked.explicit), _last_shared(prefixes, own)
    wanted = [end]
    if not asked.automatic and max(explicit, default=-1) <= end and _goes_on(prefixes):
        wanted.append(horizon)
    # A teammate's own instructions may follow the system prompt, and no single request shows that.
    wanted.append(min(prefixes.head - 1, end))
    for rank, position in enumerate(nearest_markable(prefixes, rules, each) for each in wanted):
        if position < 0 or position in explicit or prefixes.tokens[position] < rules.min_tokens * 0.85:
            continue
        if _make_room(prefixes, rules, explicit, bool(asked.automatic), ahead_of=position if rank == 0 else 0):
            # As long as any later marker, and so no longer than an earlier one.
            later = [lifetime for at, lifetime in asked.explicit.items() if at > position]
            explicit[position] = max([*later, asked.automatic, rules.short.seconds])
    return Marking(explicit, asked.automatic)


def _within(prefixes: Prefixes, rules: CacheRules, horizon: int) -> Marking:
    """The caller's markers, with those behind a value that will be gone brought ahead of it."""
    asked, blocks = Marking.of(prefixes), prefixes.blocks
    if horizon == len(blocks) - 1 or (last := nearest_markable(prefixes, rules, horizon)) < 0:
        return asked
    behind = {at: lifetime for at, lifetime in asked.explicit.items() if at > horizon}
    if any(blocks[at].pinned_markers or not blocks[at].markable for at in behind):
        return asked
    ahead = {at: lifetime for at, lifetime in asked.explicit.items() if at <= horizon}
    lifetime = max([*behind.values(), asked.automatic])
    automatic = asked.automatic if rules.matching == "message_ends" else 0  # There it finds the earlier entries.
    return Marking({last: lifetime} | ahead if lifetime else ahead, automatic)


def _last_shared(prefixes: Prefixes, own: Point) -> int:
    if own.turn == TOOLS:
        return -1
    if own.turn == SYSTEM:  # Counted from the end, because the provider may have removed the first block.
        return prefixes.system.stop - len(prefixes.prompt.system) + own.block - 1
    return prefixes.turn_start(own.turn) + own.block - 1


def _goes_on(prefixes: Prefixes) -> bool:
    prompt = prefixes.prompt
    return bool(prompt.tools) or any(turn.role is Role.ASSISTANT for turn in prompt.turns)


def _make_room(prefixes: Prefixes, rules: CacheRules, explicit: dict[int, int], automatic: bool, ahead_of: int) -> bool:
    """At the limit, the caller's first marker gives way to a deeper one; a short-lived one goes first."""
    blocks = prefixes.blocks
    used = automatic + sum(blocks[at].pinned_markers or 1 for at in explicit)
    if used != rules.max_markers:
        return used < rules.max_markers
    shortest = min(explicit.values(), default=0)
    movable = [at for at in explicit if at < ahead_of and blocks[at].markable and not blocks[at].pinned_markers]
    spare = min(movable, key=lambda at: (explicit[at] > shortest, at), default=None)
    if spare is not None:
        del explicit[spare]
    return spare is not None
