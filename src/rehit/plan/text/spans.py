"""Spans of the system prompt, and the units (lines and sentences) that prompts are compared in."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise

from rehit.plan.text.wording import is_directive

Span = tuple[int, int]

BLOCK_END = "\x1e"
"""Follows each block when the system prompt is handled as one text. Python counts it as white space."""

# A digit, bracket or small letter after the stop means no new sentence: "2027. 1. 2. (토)", "e.g. this".
_BREAK = re.compile(r"[\n\x1e]|[.!?]( +)(?=[^\s\d(a-z])|[。！？]()|</[\w:.-]+>( *)")
_MAY_TELL_TIME = re.compile(r"\d:\d\d|20\d\d")
_CLAUSE_BREAK = re.compile(r"[,;] (?!at )(?=[a-z])| (?=(?:and|but|so) \D)")


def joined(texts: Iterable[str]) -> str:
    return "".join([text + BLOCK_END for text in texts])


def units(text: str, also_cut: Iterable[Span] = ()) -> list[Span]:
    """Cut the text into sentences and the separators between them. Together they cover all of it."""
    cuts = {0, len(text)}
    for found in _BREAK.finditer(text):
        cuts.update(found.span(found.lastindex or 0))
    for start, end in pairwise(sorted(cuts)):
        # The time may move to a user turn, and a rule in the same sentence must not go with it.
        if _MAY_TELL_TIME.search(text, start, end) and is_directive(text[start:end]):
            cuts.update(edge for found in _CLAUSE_BREAK.finditer(text, start, end) for edge in found.span())
    for span in also_cut:
        cuts.update(span)
    return list(pairwise(sorted(cuts)))


def line_around(text: str, position: int) -> Span:
    start = text.rfind("\n", 0, position) + 1
    start = text.rfind(BLOCK_END, start, position) + 1 or start
    end = text.find("\n", position)
    end = len(text) if end < 0 else end
    block_end = text.find(BLOCK_END, position, end)
    return start, end if block_end < 0 else block_end


def merged(spans: Iterable[Span]) -> list[Span]:
    """Sort the spans and join those that touch."""
    result: list[Span] = []
    for start, end in sorted(spans):
        if result and start <= result[-1][1]:
            result[-1] = result[-1][0], max(end, result[-1][1])
        else:
            result.append((start, end))
    return result


def between(spans: Sequence[Span], start: int, end: int) -> list[Span]:
    """Return what lies before, between and after sorted spans. There is always one more than there are spans."""
    edges = [start, *(edge for span in spans for edge in span), end]
    return list(zip(edges[::2], edges[1::2], strict=True))


def clipped(spans: Iterable[Span], start: int, end: int) -> list[Span]:
    return [(max(low, start), min(high, end)) for low, high in spans if low < end and high > start]
