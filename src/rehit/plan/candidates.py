"""The places in a prompt where an entry might be read again, each with its chance."""

from typing import NamedTuple

from rehit.cache.prefixes import Prefixes, last_opening
from rehit.plan.job import Choice
from rehit.plan.layout import Carrier, Layout, Place
from rehit.plan.odds import Offer, Offers
from rehit.prompt import Role
from rehit.providers.rules import CacheRules
from rehit.wire import FORMATS

_SYSTEM_BLOCKS = 8


class Candidate(NamedTuple):
    position: int
    kind: str
    chance: float
    proven: bool
    """This prefix, or the one that it continues, has been sent before."""


class Outlook(NamedTuple):
    candidates: list[Candidate]
    horizon: int
    """The last position that can come back. Behind it is a value that the next request will not have."""


def survey(
    prefixes: Prefixes, choice: Choice, rules: CacheRules, offers: Offers, owner: int, just_shared: bool, now: float
) -> Outlook:
    """`owner` is whose odds apply. `just_shared` says that this request has shown its head to be a common one."""
    layout, settled = choice.layout, horizon_of(prefixes, choice.layout)
    # A held block stays where it is for as long as its value does, so what follows it comes back too.
    horizon = len(prefixes.blocks) - 1 if choice.is_held else settled
    met = offers.meet(prefixes.keys, rules, now)
    continues = any(offer.is_end for offer in met.values())
    places = _places(prefixes, rules, horizon, settled)
    shared = shared_head(prefixes, layout) if just_shared else -1
    candidates = []
    for position, kind in sorted(places.items()):
        is_end = position == max(places) and position >= prefixes.head
        proven = prefixes.keys[position] in met or position <= shared or (continues and kind != "split")
        odds = offers.odds((owner, kind, proven))
        candidates.append(Candidate(position, kind, odds.chance(proven=proven), proven))
        offers.add(prefixes.keys[position], Offer(odds, now, is_end), rules)
    return Outlook(candidates, horizon)


def nearest_markable(prefixes: Prefixes, rules: CacheRules, position: int) -> int:
    position = prefixes.last_markable(position)
    while rules.matching == "message_ends" and position >= prefixes.head and _is_output(prefixes, position):
        position = prefixes.last_markable(position - 1)
    return position


def _is_output(prefixes: Prefixes, position: int) -> bool:
    return prefixes.prompt.turns[prefixes.turn_at(position)].role is Role.ASSISTANT


def horizon_of(prefixes: Prefixes, layout: Layout) -> int:
    if not layout.goes_to(Place.NEWEST_TURN):
        return len(prefixes.blocks) - 1
    turn, carrier = layout.newest.turn, layout.newest.carrier
    if carrier is Carrier.AHEAD_OF_WORDS:
        return prefixes.turn_start(turn) - 1
    is_part = FORMATS[prefixes.prompt.wire].text_after_results == "part"
    shares_message = carrier is Carrier.AFTER_WORDS or (carrier is Carrier.AFTER_RESULTS and is_part)
    return prefixes.turn_ends[turn] - 1 - shares_message


def _places(prefixes: Prefixes, rules: CacheRules, horizon: int, settled: int) -> dict[int, str]:
    """Where two kinds fall on one position, the one that more requests share names it."""
    turns = prefixes.prompt.turns
    opening = last_opening(turns)
    follows_reply = any(turn.role is Role.ASSISTANT for turn in turns[1:3]) or len(turns) > 3
    end = "loop" if opening < len(turns) - 1 else "turn" if follows_reply else "opening"
    wanted = [(horizon, end)]
    if settled < horizon:
        wanted.append((settled, "history"))
    elif opening > 0:
        wanted.append((min(prefixes.turn_start(opening) - 1, horizon), "history"))
    wanted += [(position, "split") for position in _turn_splits(prefixes) if position <= horizon]
    system = prefixes.system
    wanted += [(position, f"system {position - system.start}") for position in {*system[:_SYSTEM_BLOCKS], *system[-1:]}]
    wanted.append((system.start - 1, "tools"))
    # Counts are estimates, and a marker below the minimum is free.
    least = rules.min_tokens * 0.85
    seated = ((nearest_markable(prefixes, rules, position), kind) for position, kind in wanted)
    return {position: kind for position, kind in seated if position >= 0 and prefixes.tokens[position] >= least}


def _turn_splits(prefixes: Prefixes) -> list[int]:
    """Return the ends of the leading blocks of the first user turn: any of them may be shared."""
    turn = next((index for index, turn in enumerate(prefixes.prompt.turns[:4]) if turn.opens), None)
    if turn is None:
        return []
    return list(range(prefixes.turn_start(turn), prefixes.turn_ends[turn] - 1))[:_SYSTEM_BLOCKS]


def shared_head(prefixes: Prefixes, layout: Layout) -> int:
    in_turn = [split for split in layout.splits if split.turn >= 0]
    if in_turn:
        return prefixes.turn_start(in_turn[0].turn) + in_turn[0].block
    if layout.splits:
        return prefixes.system.start + layout.splits[0].block
    return prefixes.system.stop - 1 - (layout.extra_block and layout.goes_to(Place.SYSTEM_END))
