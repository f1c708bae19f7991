"""Finds delimited blocks: tags, code fences and JSON. A block that varies moves whole, so that it stays valid."""

import json
import re
from typing import NamedTuple

STRUCTURED = ""
"""The name of a fence or a JSON value."""

_TAG = re.compile(r"<(/?)([^\W\d][\w:.-]{0,60})(?:\s[^<>]{0,500})?>")
_FENCE = re.compile(r"```")
_JSON_START = re.compile(r"\{\s*\"|\[\s*[{\"]")
_MOST_BROKEN_JSON = 20
_read_json = json.JSONDecoder().raw_decode  # The one decoder at hand that says where a value ends.


class Delimited(NamedTuple):
    start: int
    end: int
    name: str


def delimited(text: str, start: int, end: int) -> list[Delimited]:
    """Return the blocks that lie wholly in a span, outer ones ahead of those inside them."""
    blocks = [*_tagged(text, start, end), *_fenced(text, start, end), *_json(text, start, end)]
    return sorted(blocks, key=lambda block: (block.start, -block.end))


def _tagged(text: str, start: int, end: int) -> list[Delimited]:
    opened: dict[str, int] = {}
    blocks = []
    for tag in _TAG.finditer(text, start, end):
        closes, name = tag.groups()
        if not closes:
            opened[name] = tag.start()  # An earlier one that never closed was only a mention of the tag.
        elif name in opened:
            blocks.append(Delimited(opened.pop(name), tag.end(), name))
    return blocks


def _fenced(text: str, start: int, end: int) -> list[Delimited]:
    fences = list(_FENCE.finditer(text, start, end))
    return [
        Delimited(one.start(), other.end(), STRUCTURED) for one, other in zip(fences[::2], fences[1::2], strict=False)
    ]


def _json(text: str, start: int, end: int) -> list[Delimited]:
    blocks, broken = [], 0
    while broken < _MOST_BROKEN_JSON and (opening := _JSON_START.search(text, start, end)):
        try:
            start = _read_json(text, opening.start())[1]
        except (ValueError, RecursionError):
            start, broken = opening.end(), broken + 1
            continue
        if start <= end:
            blocks.append(Delimited(opening.start(), start, STRUCTURED))
    return blocks
