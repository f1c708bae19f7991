"""What changed in the tools: their order, their keys, or the tools themselves."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec

from rehit.cache import Prefixes
from rehit.diagnose.causes import Cause
from rehit.diagnose.places import diff_of, path_at, text_in, tool_paths, tool_positions, value_at
from rehit.diagnose.sent import Break, Diff, common_length
from rehit.prompt import Json
from rehit.recent import Recent
from rehit.wire.document import Document

_MOST_NAMED = 5
_LONGEST_NAME = 64
_encode_sorted = msgspec.json.Encoder(order="sorted").encode


class _Tool(NamedTuple):
    name: str
    meaning: int
    """Digest in which neither key order nor the order of an enum counts."""
    content: int
    """Digest in which only key order does not count."""


class Tools:
    """Knows tools by their digests, since the body of an earlier request may be gone."""

    def __init__(self) -> None:
        self._known: Recent[int, _Tool] = Recent(10_000)

    def learn(self, prefixes: Prefixes, body: bytes) -> None:
        digests = _digests(prefixes)
        if all(map(self._known.get, digests)):
            return
        document = Document(body)
        for digest, path in zip(digests, tool_paths(prefixes.prompt, document), strict=True):
            tool = value_at(document, path)
            self._known.put(digest, _Tool(_name(tool), hash(_encode_sorted(_loose(tool))), hash(_encode_sorted(tool))))

    def breaks(self, earlier: Prefixes, later: Prefixes, old_body: bytes | None, body: bytes) -> Iterator[Break]:
        old_digests, digests = _digests(earlier), _digests(later)
        if old_digests == digests:
            return
        self.learn(later, body)
        old, new = self._tools(old_digests), self._tools(digests)
        index, positions = common_length(old_digests, digests), tool_positions(later)
        position = positions.start + index
        path = path_at(later, position, body) if index < len(new) else ("tools",)
        cause, detail = _difference(old, new, index)
        meanings = {tool.meaning for tool in old}
        fresh = sum(
            later.blocks[at].tokens for at, tool in zip(positions, new, strict=True) if tool.meaning not in meanings
        )
        diff: Diff | None = None
        if _names(old) != _names(new):
            diff = diff_of(", ".join(_names(old)), ", ".join(_names(new)))
        elif old_body:
            diff = diff_of(*(text_in(Document(each), path)[0] for each in (old_body, body)))
        yield Break(cause, later.through(position - 1), path, detail, fresh, diff)

    def _tools(self, digests: Sequence[int]) -> list[_Tool]:
        return [self._known.get(digest) or _Tool("?", digest, digest) for digest in digests]


def _difference(old: list[_Tool], new: list[_Tool], index: int) -> tuple[Cause, str]:
    if Counter(tool.meaning for tool in old) != Counter(tool.meaning for tool in new):
        return Cause.TOOL_SET, _membership(old, new)
    was, now = old[index], new[index]
    if was.meaning != now.meaning:
        return Cause.TOOL_ORDER, f"{now.name} stands where {was.name} stood"
    if was.content != now.content:
        return Cause.TOOL_ORDER, f"the values of an enum in {now.name} changed order"
    return Cause.KEY_ORDER, f"the keys in the schema of {now.name} changed order"


def _membership(old: list[_Tool], new: list[_Tool]) -> str:
    before, after = ({tool.name: tool.meaning for tool in tools} for tools in (old, new))
    groups = {
        "added": [name for name in after if name not in before],
        "removed": [name for name in before if name not in after],
        "redefined": [name for name in after if before.get(name, after[name]) != after[name]],
    }
    return "; ".join(f"{verb} {_listed(names)}" for verb, names in groups.items() if names) or "a tool is repeated"


def _listed(names: list[str]) -> str:
    return ", ".join(names[:_MOST_NAMED]) + (f" and {len(names) - _MOST_NAMED} more" * (len(names) > _MOST_NAMED))


def _digests(prefixes: Prefixes) -> list[int]:
    return [prefixes.blocks[position].digest for position in tool_positions(prefixes)]


def _names(tools: list[_Tool]) -> list[str]:
    return [tool.name for tool in tools]


def _name(tool: Json) -> str:
    tool = tool if isinstance(tool, dict) else {}
    inner = tool.get("function") or tool.get("custom")
    name = (inner if isinstance(inner, dict) else tool).get("name") or tool.get("type") or next(iter(tool), "?")
    return str(name)[:_LONGEST_NAME]


def _loose(value: Json, key: str = "") -> Json:
    if isinstance(value, dict):
        return {name: _loose(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return sorted(value, key=repr) if key in ("enum", "required") else [_loose(item) for item in value]
    return value
