"""Spans that look filled in for one user: a profile, memories, a session's id."""

import re

from rehit.plan.text import wording
from rehit.plan.text.delimited import delimited
from rehit.plan.text.spans import LINE, Span
from rehit.plan.text.wording import Line

_LONGEST = 1200
# "Memory", "Summary" and "Profile" alone also head instructions, or describe the assistant.
_ONE_USERS = re.compile(
    r"memories|you remember|about the (?:user|customer)|^\W*기억\W*$|(?:사용자|고객) ?(?:정보|프로필|기억)"
    r"|(?:user|customer|member|session)(?:'s)?[ _-]?(?:profile|memory|info|detail|data|state|preference)",
    re.IGNORECASE,
)
_OWN_LABEL = re.compile(
    r"[\s*-]*(?:(?:current )?(?:user|customer|member|session|conversation|request|trace|chat)"
    r"(?:'s)?(?:[ _-]?(?:name|id|number|e-?mail|plan|tier|locale|location))?|사용자(?: 이름)?|고객(?:명| 이름)?)\**: ",
    re.IGNORECASE,
)
_SPOKEN = re.compile(r"^\W*(?:assistant|agent|ai|model|bot|you)\**:", re.IGNORECASE | re.MULTILINE)
_LONGEST_LABELLED = 80


def personal_spans(text: str) -> list[Span]:
    tagged = [block[:2] for block in delimited(text, 0, len(text)) if _names_one_users(block.name)]
    spans = [*tagged, *_sections(text)]
    return [span for span in spans if span[1] - span[0] <= _LONGEST and _is_plain_data(text[span[0] : span[1]])]


def _names_one_users(name: str) -> bool:
    return _ONE_USERS.search(name) is not None and not wording.names_only_rules(name)


def _is_plain_data(words: str) -> bool:
    """`User:` also opens a line of an example dialogue."""
    return not wording.is_directive(words) and not _SPOKEN.search(words)


def _sections(text: str) -> list[Span]:
    """Return each list under such a heading, and each run of `Label: value` lines that has such a label."""
    spans, start, end, is_announced, is_personal = [], 0, 0, False, False
    for line in LINE.finditer(text):
        kind = wording.line_kind(line[0])
        is_data = (kind is Line.ITEM and is_announced) or wording.line_kind(line[0].lstrip("-* ")) is Line.LABELLED
        if not is_data or (end and text.count("\n", end, line.start()) != 1):
            spans += [(start, end)] if is_personal and end else []
            start = end = 0
            is_announced = is_personal = kind is Line.HEADING and _names_one_users(line[0])
        if is_data and kind is not Line.HEADING:
            start, end = (start if end else line.start()), line.end()
            is_personal |= len(line[0]) <= _LONGEST_LABELLED and _OWN_LABEL.match(line[0]) is not None
    return spans + ([(start, end)] if is_personal and end else [])
