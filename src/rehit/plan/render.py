"""Carries out a layout on a body. Signed conversations depend on every character that is written here."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate, groupby
from typing import NamedTuple

from msgspec import UNSET

from rehit.plan.layout import Carrier, Layout, Move, Place, Seat, Split
from rehit.plan.text.spans import BLOCK_END, joined
from rehit.prompt import Json, Path, Prompt
from rehit.wire import FORMATS
from rehit.wire.edits import Carry, Draft, Erase, Insert, Nest, Remove, Write
from rehit.wire.responses import INSTRUCTIONS

PLACEHOLDER_START = "(see "
_PLACEHOLDER = PLACEHOLDER_START + "{tag} [{number}])"
_SEALED_PLACEHOLDER = PLACEHOLDER_START + "note [{number}] at the end of this prompt)"
_END_OF_INSTRUCTIONS = "(End of instructions.)"


class Piece(NamedTuple):
    """The part of a move that lies in one block."""

    block: int
    start: int
    end: int


class _Cut(NamedTuple):
    piece: Piece
    target: Path
    """Empty for white space, which is dropped."""
    offset: int


class Renderer:
    """Paths shift as blocks come and go. So text moves first, and the lists are tidied from the back."""

    def __init__(self, draft: Draft, prompt: Prompt, layout: Layout) -> None:
        self._draft, self._prompt, self._layout = draft, prompt, layout
        self._wire = FORMATS[prompt.wire]
        self._texts = [text.text for text in prompt.system]
        self._paths = [text.path for text in prompt.system]
        self._starts = list(accumulate((len(text) + 1 for text in self._texts), initial=0))
        self._first_turn = prompt.first_turn
        self._cuts: list[_Cut] = []
        self._tag = "notes" if layout.sealed else "request_context" if layout.second_tag else "context"

    def move(self) -> None:
        """Move the slots and leave their placeholders."""
        if self._layout.hoist_instructions:
            self._hoist_instructions()
        if self._layout.ends_instructions:
            message = self._insert_message(self._first_turn, "developer", "")
            self._draft.make(Write((*message, "content"), 0, _END_OF_INSTRUCTIONS))
        if not self._layout.moves:
            return
        by_place: defaultdict[Place, list[Move]] = defaultdict(list)
        for move in self._layout.moves:
            by_place[move.place].append(move)
        if self._layout.first == self._layout.newest:
            # What is constant comes first, so that the next request still starts with it.
            by_place[Place.NEWEST_TURN] = by_place.pop(Place.FIRST_TURN, []) + by_place[Place.NEWEST_TURN]
        if moves := by_place[Place.SYSTEM_END]:
            self._open_system_end(moves)
        for seat, place in ((self._layout.first, Place.FIRST_TURN), (self._layout.newest, Place.NEWEST_TURN)):
            if moves := by_place[place]:
                self._open_turn(seat, moves)
        self._carry_values()
        self._remove_emptied()

    def _hoist_instructions(self) -> None:
        """`instructions` cannot carry a marker; a developer message can."""
        message = self._insert_message(self._first_system_message(), "developer", "")
        self._paths = [(*message, "content"), *(("input", int(path[1]) + 1, *path[2:]) for path in self._paths[1:])]
        self._draft.make(Carry(INSTRUCTIONS, 0, len(self._texts[0]), self._paths[0], 0))
        self._draft.put(INSTRUCTIONS, UNSET)
        self._first_turn += 1

    def _first_system_message(self) -> int:
        return int(self._paths[1][1]) if len(self._paths) > 1 else self._first_turn

    def _open_system_end(self, moves: Sequence[Move]) -> None:
        last = self._paths[-1]
        if not self._layout.extra_block:
            self._frame(_string(last), len(self._texts[-1]), moves, before="\n\n")
        elif last[0] in (self._wire.turns_field, *INSTRUCTIONS):
            message = self._insert_message(self._first_turn, self._system_role(), "")
            self._first_turn += 1
            self._frame((*message, "content"), 0, moves)
        else:
            self._paths[-1] = as_part(self._draft, self._prompt, last)
            self._frame(self._insert_part(self._paths[-1][:-1], len(self._paths)), 0, moves)

    def _open_turn(self, seat: Seat, moves: Sequence[Move]) -> None:
        index = self._first_turn + seat.turn
        if seat.carrier is Carrier.SYSTEM_MESSAGE:
            self._frame((*self._insert_message(index + 1, self._system_role(), ""), "content"), 0, moves)
            return
        if seat.carrier is Carrier.AFTER_RESULTS and self._wire.text_after_results == "message":
            self._frame((*self._insert_message(index + 1, "user", ""), "content"), 0, moves)
            return
        content = (*turn_path(self._draft, self._prompt, index), self._wire.content_field)
        if seat.carrier is Carrier.AFTER_WORDS:
            as_part(self._draft, self._prompt, content)
        elif isinstance(self._draft.at(content), str):
            if not self._layout.as_parts or not self._draft.at(content).strip():
                self._frame(content, 0, moves, after="\n\n")
                return
            as_part(self._draft, self._prompt, content)
        elif not self._layout.as_parts and self._is_lone_text(content):
            self._frame((*content, 0, "text"), 0, moves, after="\n\n")
            return
        position = 0 if seat.carrier is Carrier.AHEAD_OF_WORDS else len(self._draft.at(content))
        self._frame(self._insert_part(content, position), 0, moves)

    def _is_lone_text(self, content: Path) -> bool:
        """Such content is the same input as a string, where the format has both, and so must come out the same."""
        kind = self._wire.text_shell.get("type")
        return bool(kind) and len(self._draft.at(content)) == 1 and self._draft.at((*content, 0, "type")) == kind

    def _frame(self, target: Path, offset: int, moves: Sequence[Move], before: str = "", after: str = "") -> None:
        """Write the block without its values, and note where each one is to go."""
        words = f"{before}<{self._tag}>\n"
        for number, group in groupby(moves, lambda move: move.number):
            pieces = [core for move in group for piece in self._pieces(move) if (core := self._trimmed(piece))]
            words += f"[{number}]\n" if pieces else f"[{number}] (none)\n"
            for piece in pieces:
                self._cuts.append(_Cut(piece, target, offset + len(words)))
                words += "\n"
        self._draft.make(Write(target, offset, f"{words}</{self._tag}>{after}"))

    def _trimmed(self, piece: Piece) -> Piece | None:
        """The space around a value depends on which neighbours it has, and would make a constant value vary."""
        value = self._texts[piece.block][piece.start : piece.end]
        end = piece.start + len(value.rstrip())
        start = min(piece.start + len(value) - len(value.lstrip("\r\n")), end)
        edges = (Piece(piece.block, piece.start, start), Piece(piece.block, end, piece.end))
        self._cuts += [_Cut(edge, (), 0) for edge in edges if edge.end > edge.start]
        return Piece(piece.block, start, end) if end > start else None

    def _pieces(self, move: Move) -> list[Piece]:
        first, last = (bisect_right(self._starts, edge) - 1 for edge in (move.start, move.end))
        pieces = (
            Piece(
                block,
                max(move.start - self._starts[block], 0),
                min(move.end - self._starts[block], len(self._texts[block])),
            )
            for block in range(first, min(last + 1, len(self._texts)))
        )
        return [piece for piece in pieces if piece.end > piece.start]

    def _carry_values(self) -> None:
        """Work from the back, so that the positions still to come stay true in the system prompt."""
        steps: list[tuple[int, int, int, _Cut | str]] = [(*cut.piece[:2], 1, cut) for cut in self._cuts]
        steps += [(block, position, 0, words) for block, position, words in self._placeholders()]
        last = _string(self._paths[-1])
        carried: list[_Cut] = []
        shift = 0  # The block at the end may be in the very string that is being cut.
        for block, position, _, step in sorted(steps, key=lambda step: step[:3], reverse=True):
            source = _string(self._paths[block])
            if isinstance(step, str):
                shift += len(step) if source == last else 0
                self._draft.make(Write(source, position, step))
                continue
            length = step.piece.end - position
            shift -= length if source == last else 0
            if step.target:
                ahead = [cut.piece for cut in carried if cut.target == step.target and cut.offset < step.offset]
                offset = step.offset + sum([piece.end - piece.start for piece in ahead])
                offset += shift if step.target == last else 0
                carried.append(step)
                self._draft.make(Carry(source, position, length, step.target, offset))
            else:
                self._draft.make(Erase(source, position, self._texts[block][position : step.piece.end]))

    def _placeholders(self) -> list[tuple[int, int, str]]:
        text, wording = joined(self._texts), _SEALED_PLACEHOLDER if self._layout.sealed else _PLACEHOLDER
        placeholders = []
        for number, group in groupby(self._layout.moves, lambda move: move.number):
            moves = list(group)
            start, end = moves[0].start, moves[-1].end
            # Only the fixed text around it may shape a placeholder, or it would not be constant.
            before, after = text[start - 1 : start], text[end : end + 1]
            words = wording.format(tag=self._tag, number=number) + (
                "\n" if after.strip().strip(",;") and before in ("", "\n", BLOCK_END) else ""
            )
            if end < len(text):
                block = bisect_right(self._starts, end) - 1
                placeholders.append((block, end - self._starts[block], words))
            else:
                block = max(bisect_right(self._starts, start - 1) - 1, 0)
                placeholders.append((block, len(self._texts[block]), f"\n{words}"))
        return placeholders

    def _remove_emptied(self) -> None:
        for block in sorted({cut.piece.block for cut in self._cuts}, reverse=True):
            path = self._paths[block]
            if (left := self._draft.at(_string(path))).strip():
                continue
            self._draft.make(Erase(_string(path), 0, left))  # Providers refuse a blank block.
            if isinstance(path[-1], int) and len(self._draft.at(path[:-1])) > 1:
                self._draft.make(Remove(path, self._draft.at(path)))
            elif path[0] == self._wire.turns_field:
                self._draft.make(Remove(path[:2], self._draft.at(path[:2])))

    def _system_role(self) -> str:
        last = self._paths[-1]
        if last[0] == self._wire.turns_field:
            return str(self._draft.at((*last[:2], "role")))
        return "developer" if last == INSTRUCTIONS else "system"

    def _insert_message(self, index: int, role: str, content: Json) -> Path:
        path = turn_path(self._draft, self._prompt, index)
        self._draft.make(Insert(path, {"role": role, "content": content}))
        return path

    def _insert_part(self, content: Path, index: int) -> Path:
        self._draft.make(Insert((*content, index), {**self._wire.text_shell, "text": ""}))
        return *content, index, "text"


def split(draft: Draft, prompt: Prompt, splits: Sequence[Split]) -> None:
    """Cut text blocks in two without changing a character. `prompt` is the draft as it now reads."""
    paths: dict[tuple[int, int], Path] = {}
    for each in sorted(splits, key=lambda each: (-each.turn, -each.block, each.offset)):
        key = each.turn, each.block
        if key not in paths:
            paths[key] = as_part(draft, prompt, block_path(draft, prompt, each.turn, each.block))
        done = max(
            (other.offset for other in splits if (other.turn, other.block) == key and other.offset < each.offset),
            default=0,
        )
        # The new block goes in front, so that the caller's marker stays at the end of the text.
        new = paths[key]
        paths[key] = (*new[:-1], int(new[-1]) + 1)
        draft.make(Insert(new, {**FORMATS[prompt.wire].text_shell, "text": ""}))
        draft.make(Carry((*paths[key], "text"), 0, each.offset - done, (*new, "text"), 0))


def block_path(draft: Draft, prompt: Prompt, turn: int, block: int) -> Path:
    if turn < 0:
        return prompt.system[block].path
    return *turn_path(draft, prompt, prompt.first_turn + turn), *prompt.turns[turn].blocks[block].path


def text_of(draft: Draft, prompt: Prompt, turn: int, block: int) -> str:
    field = FORMATS[prompt.wire].turns_field
    path: Path = (field,)
    if not isinstance(draft.at(path), str):
        path = _string((field, prompt.first_turn + turn, *prompt.turns[turn].blocks[block].path))
    return str(draft.at(path))


def _string(path: Path) -> Path:
    """Return the path of a block's text."""
    return (*path, "text") if isinstance(path[-1], int) else path


def turn_path(draft: Draft, prompt: Prompt, index: int) -> Path:
    field = FORMATS[prompt.wire].turns_field
    if isinstance(draft.at((field,)), str):
        draft.make(Nest((field,), {"role": "user"}, "content"))
    return field, index


def as_part(draft: Draft, prompt: Prompt, path: Path) -> Path:
    """Return the path of a block, having made a part of it if it was a plain string."""
    if not isinstance(draft.at(path), str):
        return path
    draft.make(Nest(path, FORMATS[prompt.wire].text_shell, "text"))
    return *path, 0
