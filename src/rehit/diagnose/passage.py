"""A caller's text up to the next reply, and how much of it comes again behind a difference."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from rehit.cache import Prefixes
from rehit.diagnose.causes import Cause
from rehit.diagnose.places import diff_of, line_and_column, path_at, text_in
from rehit.diagnose.sent import Break, common_length, common_tail
from rehit.prompt import Kind, Path, Role
from rehit.wire.document import Document

LEAST_FIXED = 500
"""Tokens. A question or a reminder of the format is rightly put last, and is shorter."""

_MOST_BLOCKS = 8
_SENTENCE = re.compile(r"[^.\n。]{20,}.?")


class Piece(NamedTuple):
    path: Path
    text: str
    tokens: int


def passage(prefixes: Prefixes, position: int, body: bytes) -> list[Piece]:
    """Return the blocks from a position up to the next reply. One that is not text stands as its digest."""
    pieces, document = [], Document(body)
    for at, block in enumerate(prefixes.blocks[position : position + _MOST_BLOCKS], position):
        if prefixes.prompt.turns[prefixes.turn_at(at)].role not in (Role.USER, Role.SYSTEM):
            break
        path = path_at(prefixes, at, body)
        text = text_in(document, path)[0] if block.kind is Kind.TEXT else f"{block.kind.value} {block.digest:x}"
        pieces.append(Piece(path, text, block.tokens))
    return pieces


def text_of(pieces: Sequence[Piece]) -> str:
    return "\n".join(piece.text for piece in pieces)


def tokens_in_tail(old: Sequence[Piece], new: Sequence[Piece]) -> int:
    """Return the tokens of the ending that two passages share behind their first difference."""
    before, after = text_of(old), text_of(new)
    lead = common_length(before, after)
    return _tokens_from(new, len(after) - common_tail(before[lead:], after[lead:]))


def value_first(old: Sequence[Piece], new: Sequence[Piece], start: int) -> tuple[Break, int] | None:
    """Return the break and where the passage ends, if fixed text follows what varies. It begins at `start` tokens."""
    if not old or not new:
        return None
    before, after = text_of(old), text_of(new)
    lead = common_length(before, after)
    rest, fixed = _tokens_from(new, lead), tokens_in_tail(old, new)
    known = set(_SENTENCE.findall(before, lead))
    again = sum(len(sentence) for sentence in _SENTENCE.findall(after, lead) if sentence in known)
    if again * 2 >= len(after) - lead:  # Less may be documents that two searches both found.
        fixed = max(fixed, _tokens_from(new, len(after) - again))
    if fixed < LEAST_FIXED:
        return None
    place, end = line_and_column(new[0].text, min(lead, len(new[0].text))), start + _tokens_from(new, 0)
    detail = f"the text varies at {place}, ahead of about {fixed:,} tokens that do not"
    return Break(Cause.VARIES_FIRST, end - rest, new[0].path, detail, rest - fixed, diff_of(before, after)), end


def _tokens_from(pieces: Sequence[Piece], offset: int) -> int:
    tokens = 0.0
    for piece in pieces:
        size = len(piece.text) + 1
        tokens += piece.tokens * min(max(1 - offset / size, 0), 1)
        offset -= size
    return int(tokens)
