"""Spans that the user names, as slots or as text to keep: `tag:NAME`, `heading:TEXT` or `regex:PATTERN`."""

import re
from collections.abc import Sequence

from rehit.errors import UserError
from rehit.plan.text.spans import Span, merged

Patterns = tuple[re.Pattern[str], ...]


def compile_spans(patterns: Sequence[str]) -> Patterns:
    return tuple(_compile(pattern) for pattern in patterns)


def find_spans(patterns: Patterns, texts: Sequence[str]) -> list[Span]:
    """Search each block of the system prompt. Positions are in the joined text."""
    spans, offset = [], 0
    for text in texts if patterns else ():
        found = (match.span() for pattern in patterns for match in pattern.finditer(text))
        spans += [(offset + start, offset + end) for start, end in found if end > start]
        offset += len(text) + 1
    return merged(spans)


def _compile(pattern: str) -> re.Pattern[str]:
    form, _, value = pattern.partition(":")
    if form == "tag" and value.strip("<> "):
        name = re.escape(value.strip("<> "))
        opening = rf"<{name}(?:\s[^<>]*)?>"
        return re.compile(rf"{opening}(?:(?!{opening}).)*?</{name}>", re.DOTALL)
    if form == "heading" and value.strip("#: "):
        return _section(re.escape(value.strip("#: ")))
    if form != "regex" or not value:
        raise UserError(f"{pattern!r} is not a span: write tag:NAME, heading:TEXT or regex:PATTERN")
    try:
        return re.compile(value, re.MULTILINE)
    except re.error as error:
        raise UserError(f"{pattern!r} is not a valid regular expression: {error}") from error


def _section(title: str) -> re.Pattern[str]:
    """A Markdown section runs to the next heading of its level or above; a plain one runs to a blank line."""
    markdown = rf"^(#{{1,6}}) +{title}:?[ \t\r]*$(?:\n+(?!\n|(?!\1#)#{{1,6}} ).+)*"
    plain = rf"^\**{title}\**:?\**[ \t\r]*$(?:\n[ \t]*\S.*)*"
    return re.compile(f"{markdown}|{plain}", re.MULTILINE | re.IGNORECASE)
