"""Spans of the system prompt, and the units (lines and sentences) that prompts are compared in."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import pairwise

from rehit.plan.text.recognise import SAYS_EXAMPLE
from rehit.plan.text.wording import is_directive

Span = tuple[int, int]

_SHORT, _HUGE = 1000, 2_000_000
"""The cuts of texts between these lengths are remembered."""

BLOCK_END = "\x1e"
"""Follows each block when the system prompt is handled as one text. Python counts it as white space."""
LINE = re.compile(r"[^\n\x1e]+")

# A digit, bracket or small letter after the stop means no new sentence: "2027. 1. 2. (토)", "e.g. this".
# It opens with one set of characters, which the search can skip to.
_BREAK = re.compile(
    r"[\n\x1e.!?。！？<](?:(?<=[\n\x1e])|(?<=[.!?])( +)(?=[^\s\d(a-z])|(?<=[。！？])()|(?<=<)/[\w:.-]+>( *))"
)
_MAY_TELL_TIME = re.compile(r"[:2](?:(?<=\d:)|(?<=2)0)\d\d")
_CLAUSE_BREAK = re.compile(r"(?<=[,;]) (?!at )(?=[a-z])| (?=(?:and|but|so) \D)")
_CASTS_THE_MODEL = re.compile(r"\b(?:you are|you're|your (?:job|role|task))\b", re.IGNORECASE)
_STAMP_WORD = (
    r"(?:\d(?:[\w:./+-]*\w)?|(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun|Jan|Feb|Ma[ry]|Apr|Ju[nl]|Aug|Sep|Oct|Nov|Dec)[a-z]*\b)"
)
_STAMP = re.compile(
    rf"(?<!\S)\W?{_STAMP_WORD}(?:,? (?:at )?{_STAMP_WORD}){{0,8}}(?: [AP]M\b)?(?: (?:UTC|[A-Z]{{1,3}}T)\b)?\S*"
)
_DATE_AND_TIME = re.compile(r"20\d\d.*\d:\d\d|\d:\d\d.* 20\d\d")


def joined(texts: Iterable[str]) -> str:
    return "".join([text + BLOCK_END for text in texts])


def units(text: str, also_cut: Iterable[Span] = ()) -> list[Span]:
    """Cut the text into sentences and the separators between them. Together they cover all of it."""
    cuts = (_remembered_cuts if _SHORT < len(text) < _HUGE else _cuts)(text)
    more = [edge for span in also_cut for edge in span]
    return list(pairwise(sorted({*cuts, *more}) if more else cuts))


def _cuts(text: str) -> list[int]:
    cuts = {0, len(text)}
    for found in _BREAK.finditer(text):
        cuts.update(found.span(found.lastindex or 0))
    edges = sorted(cuts)
    # The time may move to a user turn, and a rule in the same sentence must not go with it.
    for index in {bisect_right(edges, found.start()) for found in _MAY_TELL_TIME.finditer(text)}:
        start, end = edges[index - 1], edges[index]
        if _instructs(text[start:end]):
            cuts.update(_clause_cuts(text, start, end))
    return edges if len(edges) == len(cuts) else sorted(cuts)


# A prompt that is new is cut several times over: to find its family, its slots and its differences.
_remembered_cuts = lru_cache(4)(_cuts)


def _instructs(words: str) -> bool:
    return is_directive(words) or _CASTS_THE_MODEL.search(words) is not None


def _clause_cuts(text: str, start: int, end: int) -> list[int]:
    """Where the time stands in the rule's own clause, it is cut out by itself."""
    cuts = [edge for found in _CLAUSE_BREAK.finditer(text, start, end) for edge in found.span()]
    for low, high in list(pairwise([start, *cuts, end])):
        if _instructs(text[low:high]) and not SAYS_EXAMPLE.search(text, start, end):
            stamps = (found for found in _STAMP.finditer(text, low, high) if _DATE_AND_TIME.search(found[0]))
            cuts += [edge for found in stamps for edge in found.span()]
    return cuts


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
