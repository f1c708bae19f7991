"""Where in a request a moved value can safely be carried."""

from typing import NamedTuple

from rehit.cache.prefixes import last_opening
from rehit.plan.layout import Carrier, Seat
from rehit.prompt import Prompt, Role
from rehit.providers.rules import CacheRules
from rehit.wire import FORMATS


class Seats(NamedTuple):
    first: Seat | None = None
    """For constant values, where the end of the system prompt will not do."""
    newest: Seat | None = None
    behind_loop: bool = False
    """The newest safe turn lies ahead of a tool loop, which a changed value will therefore lose."""


def find_seats(prompt: Prompt, rules: CacheRules, *, words_are_shared: bool) -> Seats:
    turns = prompt.turns
    opening = last_opening(turns)
    last = next((index for index in range(len(turns) - 1, -1, -1) if turns[index].role in (Role.USER, Role.TOOL)), -1)
    first = None
    if opening >= 0 and not rules.extra_system_block:
        first = Seat(next(index for index, turn in enumerate(turns) if turn.opens))

    if last > opening and (seat := _after_results(prompt, rules, last, opening)):
        return Seats(first, seat)
    if opening < 0:
        return Seats()
    in_turn = Carrier.AFTER_WORDS if words_are_shared else Carrier.AHEAD_OF_WORDS
    carrier = Carrier.SYSTEM_MESSAGE if _takes_system_message(prompt, rules, opening) else in_turn
    return Seats(first, Seat(opening, carrier), behind_loop=last > opening)


def _after_results(prompt: Prompt, rules: CacheRules, last: int, opening: int) -> Seat | None:
    loop = prompt.turns[opening + 1 : last]
    caller = next((turn for turn in reversed(loop) if turn.role is Role.ASSISTANT), None)
    if caller and caller.results_only:
        return None
    if _takes_system_message(prompt, rules, last):
        return Seat(last, Carrier.SYSTEM_MESSAGE)
    # Text would count as the user speaking, and the model would lose the reasoning of its own loop.
    ends_reasoning = rules.strips_thinking and any(turn.signature for turn in loop)
    if ends_reasoning or FORMATS[prompt.wire].text_after_results == "nowhere":
        return None
    return Seat(last, Carrier.AFTER_RESULTS)


def _takes_system_message(prompt: Prompt, rules: CacheRules, turn: int) -> bool:
    following = prompt.turns[turn + 1 : turn + 2]
    return rules.system_messages and all(each.role is Role.ASSISTANT for each in following)
