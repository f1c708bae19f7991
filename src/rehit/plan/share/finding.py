"""Decides which spans of one text leave it."""

from collections.abc import Iterable
from enum import Enum
from typing import NamedTuple

from rehit.plan.share import items
from rehit.plan.share.paths import MachinePath, find_paths
from rehit.plan.text.spans import Span
from rehit.recent import Recent

ITEM = "machine"
ROLES = (ITEM, "path", "os", "shell")


class Origin(Enum):
    TOOL = "tool"
    SYSTEM = "system"
    PREAMBLE = "preamble"
    """What the client puts ahead of the user's words. It quotes the project's files, whose paths are everyone's."""


class Value(NamedTuple):
    start: int
    end: int
    role: str
    tail: int = 0
    """Length of the rest of a path, which stays."""


class Findings(NamedTuple):
    values: tuple[Value, ...]
    is_machines: bool
    """It holds more than a date."""
    left: int | None
    """Where the first machine path that stays begins."""


# Positions, by a digest of the text.
_findings: Recent[int, Findings] = Recent(4_000)


def find(text: str, origin: Origin, workspaces: tuple[str, ...], kept: tuple[Span, ...], *, paths: bool) -> Findings:
    key = hash((text, origin, workspaces, kept, paths))
    return _findings.get(key) or _findings.put(key, _find(text, origin, workspaces, kept, paths))


def _find(text: str, origin: Origin, workspaces: tuple[str, ...], kept: tuple[Span, ...], paths: bool) -> Findings:
    located = _paths_in(text, origin, workspaces)
    whole, dates = [], []
    if origin is not Origin.TOOL:
        whole, dates = items.find_items(text, with_directory_tags=not paths), items.find_dates(text)
        whole += _memory_sections(text, [] if paths else located)
    values = _joined(text, [span for span in whole + dates if _is_clear(span, kept)])
    small = [Value(*span, role) for span, role in items.find_names(text) if origin is not Origin.PREAMBLE]
    small += [Value(path.start, path.cut, "path", path.end - path.cut) for path in located if paths]
    taken, reached = [*kept, *(value[:2] for value in values)], 0
    for value in sorted(small):
        if value.start >= reached and _is_clear((value.start, value.end + value.tail), taken):
            values.append(value)
            reached = value.end + value.tail
    moved = [value[:2] for value in values]
    left = next((path.start for path in located if _is_clear(path[:2], moved)), None)
    return Findings(tuple(sorted(values)), bool(whole or small or located), left)


def _paths_in(text: str, origin: Origin, workspaces: tuple[str, ...]) -> list[MachinePath]:
    located = find_paths(text, workspaces, headers_only=False)
    if origin is not Origin.PREAMBLE:
        return located
    headers = find_paths(text, workspaces, headers_only=True)
    memory = [span for span, _ in items.find_memory(text)]
    return [path for path in located if path in headers or not _is_clear(path[:2], memory)]


def _memory_sections(text: str, located: list[MachinePath]) -> list[Span]:
    """A section about memory is the same for everyone but for its path, so it goes only if that path would stay."""
    return [
        (start, end)
        for (start, end), lists_memories in items.find_memory(text)
        if lists_memories or any(start <= path.start < end for path in located)
    ]


def _joined(text: str, spans: list[Span]) -> list[Value]:
    """Neighbours become one item, because one machine may have more of them than another."""
    values: list[Value] = []
    for start, end in sorted(spans):
        if values and not text[values[-1].end : start].strip():
            values[-1] = Value(values[-1].start, max(end, values[-1].end), ITEM)
        else:
            values.append(Value(start, end, ITEM))
    return values


def _is_clear(span: Span, others: Iterable[Span]) -> bool:
    return not any(start < span[1] and span[0] < end for start, end in others)
