"""Moves the values that were found to the first user message, and leaves placeholders."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from msgspec import UNSET

from rehit.plan.layout import Split
from rehit.plan.render import as_part, split, text_of, turn_path
from rehit.plan.share.finding import ITEM, Findings
from rehit.plan.share.naming import Names
from rehit.plan.share.sources import Point, Source, string_path
from rehit.prompt import Kind, Path, Prompt, SystemText
from rehit.wire import FORMATS
from rehit.wire.edits import Carry, Draft, Erase, Insert, Remove, Write

_BENCH = ("rehit_machine_values",)
"""The block is put together in a field of its own, so that no position in it depends on where it goes."""


class Found(NamedTuple):
    source: Source
    findings: Findings


class Definitions:
    def __init__(self, draft: Draft, names: Names) -> None:
        self._draft, self._names = draft, names
        self._shifts: dict[Path, list[tuple[int, int]]] = defaultdict(list)
        draft.put(_BENCH, "")
        self._add(f"<{names.tag}>\n")

    def take_values(self, found: Sequence[Found]) -> None:
        """Each place gets a name of its own, since two that are equal here may differ on another machine."""
        places = [
            (source, value, self._names.next(value.role)) for source, findings in found for value in findings.values
        ]
        names: dict[str, list[str]] = defaultdict(list)
        for source, value, name in places:
            names[source.text[value.start : value.end]].append(name)
        for source, value, name in places:
            text, start = source.text[value.start : value.end], self.moved(source.path, value.start)
            if name == names[text][0]:
                self._add(" = ".join(names[text]) + (" =\n" if value.role == ITEM else " = "))
                self._take(source.path, start, len(text))
            else:
                self._draft.make(Erase(source.path, start, text))
            self._draft.make(Write(source.path, start, name))
            self._use_forward_slashes(source.path, start + len(name), source.text[value.end : value.end + value.tail])
            self._shifts[source.path].append((value.end, len(name) - len(text)))

    def take_attribution(self, block: SystemText) -> None:
        """It gets no placeholder, so that a teammate who has switched it off shares the prefix too."""
        path, (line, _, rest) = string_path(block.path), block.text.partition("\n")
        space = block.text[len(line) : len(block.text) - len(rest.lstrip())]
        self._take(path, 0, len(line))
        self._draft.make(Erase(path, 0, space))
        self._shifts[path].append((0, -len(line + space)))

    def moved(self, path: Path, offset: int) -> int:
        """Return where a position of the caller's text is now."""
        return max(offset + sum(shift for end, shift in self._shifts[path] if end <= offset), 0)

    def place(self, prompt: Prompt, seat: Point, *, with_note: bool, as_parts: bool) -> Point:
        """Put the block ahead of the user's words, and return where it begins."""
        self._add(f"</{self._names.tag}>" + (f"\n{self._names.note}" if with_note else ""))
        wire, block = FORMATS[prompt.wire], prompt.turns[seat.turn].blocks[seat.block]
        turn = turn_path(self._draft, prompt, prompt.first_turn + seat.turn)
        target = string_path((*turn, *block.path))
        text = text_of(self._draft, prompt, seat.turn, seat.block) if block.kind is Kind.TEXT else None
        offset = self.moved(target, seat.offset)
        if text is not None and not (as_parts and text.strip()):
            self._add("\n\n")
        else:
            if text and 0 < offset < len(text):
                split(self._draft, prompt, [Split(seat.turn, seat.block, offset)])
            content = (*turn, wire.content_field)
            as_part(self._draft, prompt, content)
            seat, offset = Point(seat.turn, seat.block + bool(offset)), 0
            self._draft.make(Insert((*content, seat.block), {**wire.text_shell, "text": ""}))
            target = (*content, seat.block, "text")
        self._draft.make(Carry(_BENCH, 0, len(self._draft.at(_BENCH)), target, offset))
        self._draft.put(_BENCH, UNSET)
        return seat._replace(offset=offset)

    def _take(self, path: Path, start: int, length: int) -> None:
        self._draft.make(Carry(path, start, length, _BENCH, len(self._draft.at(_BENCH))))
        self._add("\n")

    def _add(self, words: str) -> None:
        self._draft.make(Write(_BENCH, len(self._draft.at(_BENCH)), words))

    def _use_forward_slashes(self, path: Path, start: int, tail: str) -> None:
        """Windows takes either, and so shares the rest of a path with other systems."""
        for position in (start + index for index, character in enumerate(tail) if character == "\\"):
            self._draft.make(Erase(path, position, "\\"))
            self._draft.make(Write(path, position, "/"))


def remove_if_empty(draft: Draft, prompt: Prompt) -> bool:
    """Remove the first system block if nothing is left of it, since providers refuse a blank one."""
    path = prompt.system[0].path
    if draft.at(string_path(path)):
        return False
    is_part = isinstance(path[-1], int) and len(draft.at(path[:-1])) > 1
    path = path if is_part else path[:2]
    draft.make(Remove(path, draft.at(path)))
    return True
