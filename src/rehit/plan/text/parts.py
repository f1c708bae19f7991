"""Divides a span that varies into parts that may each vary for a reason of their own: a clock, a profile, a list."""

import re
from collections.abc import Iterator, Sequence
from enum import Enum
from typing import NamedTuple

from rehit.plan.text import wording
from rehit.plan.text.delimited import delimited
from rehit.plan.text.recognise import is_clock, is_machine_item
from rehit.plan.text.spans import LINE, Span, between, clipped, line_around, units
from rehit.plan.text.wording import Line
from rehit.recent import Recent

_SHORT = 600
"""Characters. Longer prose is a document, and the lists and dates inside it are not taken out."""
_HEADING_REACH = 4
_MOST_LINES = 4000
"""Judging more would hold up other requests, and what has not been judged stays privileged."""
LISTED_RULES = "rules"
UNANNOUNCED = frozenset(("prose", LISTED_RULES, Line.ITEM.value, Line.LABELLED.value))
"""Names of the parts that no tag or heading shows to be data."""


class _Facts(NamedTuple):
    kind: Line
    is_data: bool
    is_rule: bool
    introduction: str


_line_facts: Recent[int, _Facts] = Recent(20_000)
_announcements: Recent[str, tuple[bool, bool]] = Recent(1000)


class Form(Enum):
    KEPT = "kept"
    DECLARED = "declared"
    CLOCK = "clock"
    MACHINE = "machine"
    DATA = "data"
    PROSE = "prose"


class Part(NamedTuple):
    start: int
    end: int
    form: Form
    name: str
    """Parts of one span with one name are one slot."""


class Marked(NamedTuple):
    """The spans that the user has named in one system prompt."""

    declared: Sequence[Span] = ()
    kept: Sequence[Span] = ()


def parts_of(text: str, span: Span, marked: Marked, now: float) -> list[Part]:
    """Return parts that cover the span exactly, or none if it is blank."""
    start, end = span
    parts = [Part(*kept, Form.KEPT, "kept") for kept in clipped(marked.kept, start, end)]
    for free in _outside(parts, span):
        parts += [Part(*each, Form.DECLARED, _declared_name(text, each)) for each in clipped(marked.declared, *free)]
    for free in _outside(parts, span):
        parts += _blocks(text, free, now)
    loose = [part for free in _outside(parts, span) for part in _lines(text, free, now)]
    return _tiled(sorted(parts + _documents_whole(loose), key=lambda part: part.start), span)


def _outside(parts: Sequence[Part], span: Span) -> list[Span]:
    return [(low, high) for low, high in between(sorted(part[:2] for part in parts), *span) if high > low]


def _declared_name(text: str, span: Span) -> str:
    opening = re.match(r"[<#*\s]+[^\W\d]*|[^:\n]{1,30}(?=: )", text[span[0] : span[0] + 40])
    return f"declared {opening[0] if opening else ''}"


def _blocks(text: str, span: Span, now: float) -> Iterator[Part]:
    position = span[0]
    for block in delimited(text, *span):
        if block.start < position or wording.names_rules(block.name) or not _stands_alone(text, block[:2], span):
            continue
        inner = text[block.start : block.end]
        if block.name and not wording.surely_names_data(block.name) and wording.is_mostly_rules(inner):
            continue
        tells_time = len(inner) < _SHORT and any(is_clock(line, now) for line in inner.splitlines())
        yield Part(block.start, block.end, Form.CLOCK if tells_time else Form.DATA, f"<{block.name}>")
        position = block.end


def _stands_alone(text: str, block: Span, span: Span) -> bool:
    """A tag or a JSON value in mid-sentence belongs to its sentence, and one behind a label to its label."""
    before = text[max(span[0], block[0] - 8) : block[0]].rstrip(" \t")
    return not before or before[-1] in "\n\x1e>.!?。"


def _lines(text: str, span: Span, now: float) -> list[Part]:
    if text.count("\n", *span) > _MOST_LINES:
        return [Part(*span, Form.PROSE, "prose")]
    lines = list(LINE.finditer(text, *span))
    heading = _heading_above(text, span[0])
    parts: list[Part] = []
    pending: int | None = None  # A heading goes wherever the first line under it goes.
    for index, line in enumerate(lines):
        facts = _facts(line[0])
        kind = facts.kind
        if kind is Line.BLANK:
            continue
        at_edge = span[1] - span[0] < _SHORT or index < 2 or index >= len(lines) - 2
        in_list = kind is Line.ITEM and len(lines) > 1
        if kind is Line.HEADING and not is_clock(line[0], now):
            heading = heading if _is_inside_data(line[0], heading) else line[0]
            pending = line.start() if pending is None else pending
            continue
        if kind is Line.LABELLED and not _announces(heading)[1]:
            heading = facts.introduction or heading
        form, name = _form_under(heading, facts)
        found = [Part(*line.span(), form, name)]
        if at_edge and not in_list:
            found = _with_recognised(text, found[0], now)
        if pending is not None:
            found[0], pending = found[0]._replace(start=pending), None
        parts += found
    if pending is not None:
        parts.append(_heading_alone(text, (pending, span[1])))
    return parts


def _facts(line: str) -> _Facts:
    if known := _line_facts.get(hash(line)):
        return known
    kind, is_data = wording.line_kind(line), wording.is_data_line(line)
    return _line_facts.put(
        hash(line), _Facts(kind, is_data, wording.opens_with_directive(line), wording.introduction(line))
    )


def _is_inside_data(heading: str, above: str) -> bool:
    """Retrieved passages bring headings of their own, deeper than the one that announces them."""
    depth, outer = (len(each) - len(each.lstrip("#")) for each in (heading, above))
    return depth > outer and wording.surely_names_data(above) and not _announces(heading)[1]


def _form_under(heading: str, line: _Facts) -> tuple[Form, str]:
    announces_data, announces_rules = _announces(heading)
    if announces_data and (not line.is_rule or (line.kind is Line.ITEM and wording.surely_names_data(heading))):
        return Form.DATA, f"under {re.sub(r'[0-9]+', '', heading)}"
    if announces_rules and line.kind is Line.ITEM:
        return Form.PROSE, LISTED_RULES
    return (Form.DATA, line.kind.value) if line.is_data and not announces_rules else (Form.PROSE, "prose")


def _announces(heading: str) -> tuple[bool, bool]:
    heading = heading[:200]
    known = _announcements.get(heading)
    return known or _announcements.put(heading, (wording.names_data(heading), wording.names_rules(heading)))


def _heading_alone(text: str, span: Span) -> Part:
    words = text[span[0] : span[1]]
    if wording.names_data(words) and not wording.is_directive(words):
        return Part(*span, Form.DATA, "heading")
    return Part(*span, Form.PROSE, "prose")


def _heading_above(text: str, position: int) -> str:
    """Return the heading, or the opening tag, that a span comes under; it may be a few lines up."""
    for _ in range(_HEADING_REACH):
        start, end = line_around(text, position)
        line = text[start : min(end, position)]
        if _facts(line)[0] is Line.HEADING or re.fullmatch(r"\s*<[\w-]+>\s*", line):
            return line
        if introduction := _facts(line).introduction:
            return introduction
        if start == 0 or line.lstrip().startswith("</"):
            break
        position = start - 1
    return ""


def _with_recognised(text: str, line: Part, now: float) -> list[Part]:
    words = text[line.start : line.end]
    if is_machine_item(words):
        return [line._replace(form=Form.MACHINE, name="machine")]
    if len(words) > _SHORT or not any(map(str.isdigit, words)):
        return [line]
    sentences = [(start, end) for start, end in units(words) if words[start:end].strip()]
    return [
        Part(
            line.start + start,
            line.start + end,
            *((Form.CLOCK, "clock") if is_clock(words[start:end], now) else line[2:]),
        )
        for start, end in sentences
    ]


def _documents_whole(parts: list[Part]) -> list[Part]:
    if sum(part.end - part.start for part in parts if part.form is Form.PROSE) <= _SHORT:
        return parts
    return [part._replace(form=Form.PROSE, name="prose") if part.form is Form.DATA else part for part in parts]


def _tiled(parts: Sequence[Part], span: Span) -> list[Part]:
    """Join neighbours of one slot, and give each part the white space after it."""
    firsts = [part for index, part in enumerate(parts) if not index or part[2:] != parts[index - 1][2:]]
    edges = [span[0], *(part.start for part in firsts[1:]), span[1]]
    return [Part(edges[index], edges[index + 1], part.form, part.name) for index, part in enumerate(firsts)]
