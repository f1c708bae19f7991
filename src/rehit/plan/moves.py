"""Decides, for each slot of one request, whether it stays, moves out of the shared text or rides the newest turn."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field
from itertools import accumulate

from rehit.plan.family import Family, Gap, Value
from rehit.plan.layout import Carrier, Move, Place
from rehit.plan.reasons import Change, Restraint
from rehit.plan.seats import Seats
from rehit.plan.slot import SMALL_TOKENS, Slot
from rehit.plan.text.parts import Form
from rehit.plan.text.recognise import has_time_of_day
from rehit.plan.text.wording import is_directive
from rehit.prompt import Prompt, Role
from rehit.providers.rules import CacheRules

_TINY_TOKENS = 64
_CAUSES = {
    Form.DECLARED: Change.MOVED_DECLARED,
    Form.CLOCK: Change.MOVED_RECOGNISED,
    Form.MACHINE: Change.MOVED_RECOGNISED,
}


@dataclass(slots=True)
class Mover:
    prompt: Prompt
    rules: CacheRules
    seats: Seats
    history: int
    """Tokens in the turns."""
    was_riding: Mapping[int, int] | None
    """None at the start of a conversation."""
    changed: Set[int]
    """Since the conversation's last request; at its start, since another that opened with the same long text."""

    moves: list[Move] = field(default_factory=list)
    riding: dict[int, int] = field(default_factory=dict)
    causes: set[Change] = field(default_factory=set)
    restraint: Restraint = Restraint.NONE
    dismounted: bool = False

    def arrange(self, family: Family, gaps: Sequence[Gap]) -> None:
        if not gaps:
            return
        tokens_a_char = sum(text.block.tokens for text in self.prompt.system) / len(family.latest[0])
        tools = sum(tool.tokens for tool in self.prompt.tools) if self.rules.tools_follow_system else 0
        chars_behind = list(accumulate(len(run) for run in reversed(family.template.runs[1:])))
        for gap, chars in zip(gaps, reversed(chars_behind), strict=True):
            self._arrange_gap(gap, int(chars * tokens_a_char) + tools)

    def _arrange_gap(self, gap: Gap, behind: int) -> None:
        values = [value for value in gap.values if value.form is not Form.KEPT]
        for key, slot in gap.absent:
            self._consider_riding(key, slot, eager=False)
            slot.moved = slot.moved or (slot.is_proven and not values and slot.pays_to_move(behind))
        for value in values:
            self._consider(value, behind)
        slots = [*((value.key, value.slot) for value in values), *gap.absent]
        if not any(slot.moved or key in self.riding for key, slot in slots):
            return

        # With a placeholder here anyway, what else is small leaves too, and the placeholder stays constant.
        leaving = [v for v in values if v.slot.moved or v.key in self.riding or v.slot.tokens <= SMALL_TOKENS]
        self.causes.update(_CAUSES.get(value.form, Change.MOVED_LEARNED) for value in leaving)
        number, position = self.moves[-1].number if self.moves else 0, None
        places = sorted((part.start, part.end, self._place(value)) for value in leaving for part in value.parts)
        for start, end, place in places:
            number += start != position
            self.moves.append(Move(start, end, number, place))
            position = end
        if not leaving and not any(value.form is Form.KEPT for value in gap.values):
            rides = any(key in self.riding for key, _ in gap.absent)
            start = gap.span[1] if values else gap.span[0]
            self.moves.append(
                Move(start, gap.span[1], number + 1, Place.NEWEST_TURN if rides else self._constant(True))
            )
            self.causes.add(Change.MOVED_LEARNED)

    def _consider(self, value: Value, behind: int) -> None:
        slot, is_data = value.slot, self._is_data(value)
        eager = self._moves_at_first_sight(value, behind)
        if is_data or (self.seats.newest and self.seats.newest.carrier is Carrier.SYSTEM_MESSAGE):
            if eager or slot.is_proven:
                self._consider_riding(
                    value.key, slot, eager=eager and (value.form is Form.DECLARED or has_time_of_day(value.text))
                )
        elif value.key in self.changed:
            self.restraint = Restraint.PROSE
        if is_data and self.rules.tools_follow_system and self.seats.first:
            # Here the aim is a system prompt that is wholly static.
            behind = max(behind, slot.tokens, SMALL_TOKENS)
        rides_cheaply = value.key in self.riding and slot.tokens <= SMALL_TOKENS
        slot.moved = eager or rides_cheaply or ((slot.moved or slot.is_proven) and slot.pays_to_move(behind))

    def _moves_at_first_sight(self, value: Value, behind: int) -> bool:
        if value.form is Form.DECLARED or (value.form is Form.CLOCK and has_time_of_day(value.text)):
            return True
        if value.form is Form.DATA and value.slot.is_guessed and value.slot.tokens <= SMALL_TOKENS:
            return behind > SMALL_TOKENS or self.rules.tools_follow_system
        # A caller that marks its own system prompt has thought about the cache: wait until a slow value does change.
        if any(text.block.marker for text in self.prompt.system):
            return False
        return value.form is Form.CLOCK or (value.form is Form.MACHINE and behind > _TINY_TOKENS)

    def _consider_riding(self, key: int, slot: Slot, *, eager: bool) -> None:
        if self.seats.newest is None:
            return
        if self.was_riding is None:
            # Met in mid-conversation, with nothing known: a lost history is the dearer mistake.
            guess = (
                eager and not slot.has_history and any(turn.role is Role.ASSISTANT for turn in self.prompt.turns[1:])
            )
            is_ahead_of_shared = key in self.changed and slot.tokens < self.history
            rides = guess or is_ahead_of_shared or slot.pays_to_ride(self.history, self.rules)
        elif key in self.changed:
            rides = key in self.was_riding or slot.tokens <= _TINY_TOKENS or slot.pays_to_ride(self.history, self.rules)
        else:
            rides = key in self.was_riding and not self._has_ridden_in_vain(slot, self.was_riding[key])
        if rides:
            self.riding[key] = 0 if key in self.changed else (self.was_riding or {}).get(key, 0) + 1
            if key in self.changed and self.seats.behind_loop:
                self.restraint = Restraint.TOOL_LOOP

    def _has_ridden_in_vain(self, slot: Slot, idle_turns: int) -> bool:
        """Stop once riding has cost what stopping will: one write of the history."""
        in_vain = slot.tokens > SMALL_TOKENS and idle_turns * slot.tokens > 1.5 * (self.history + slot.tokens)
        self.dismounted |= in_vain
        return in_vain

    def _is_data(self, value: Value) -> bool:
        if value.form is Form.CLOCK and not value.slot.has_varied:
            return not is_directive(value.text) or has_time_of_day(value.text)  # A deadline may fall on today.
        return value.slot.is_data(value.form)

    def _is_plain_data(self, value: Value) -> bool:
        """A rule around a number that varies leaves the system prompt only if the history depends on it."""
        return self._is_data(value) and not (value.form is Form.PROSE and is_directive(value.text))

    def _place(self, value: Value) -> Place:
        return Place.NEWEST_TURN if value.key in self.riding else self._constant(self._is_plain_data(value))

    def _constant(self, is_data: bool) -> Place:
        return Place.FIRST_TURN if is_data and self.seats.first else Place.SYSTEM_END
