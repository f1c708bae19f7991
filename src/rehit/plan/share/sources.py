"""The texts of a request that may hold machine text, in cache order, and where the user's own words begin."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from rehit.plan.render import text_of
from rehit.plan.share.finding import Origin
from rehit.prompt import Json, Kind, Path, Prompt
from rehit.wire import FORMATS
from rehit.wire.document import decode, raw_bytes
from rehit.wire.edits import Draft

SYSTEM, TOOLS = -1, -2

_PREAMBLE = re.compile(
    r"\s*(?:# [\w.]+ instructions for [^\n]+\s*<(INSTRUCTIONS)>.*?</\1>"
    r"|<(system[_-]reminder|(?:session|environment|project|workspace)[_-](?:context|details|info|instructions)"
    r"|env|environment|user[_-](?:info|instructions))(?: [^<>\n]*)?>.*?</\2>)\s*",
    re.DOTALL,
)


class Point(NamedTuple):
    turn: int
    """Or `SYSTEM`, or `TOOLS`."""
    block: int
    offset: int = 0


class Source(NamedTuple):
    text: str
    path: Path
    origin: Origin
    at: Point


def first_spoken(prompt: Prompt) -> int | None:
    return next((index for index, turn in enumerate(prompt.turns) if turn.opens), None)


def opening(prompt: Prompt) -> range:
    """Return the first run of user turns."""
    start = end = first_spoken(prompt) or 0
    while end < len(prompt.turns) and prompt.turns[end].opens:
        end += 1
    return range(start, end)


def head_sources(draft: Draft, prompt: Prompt) -> list[Source]:
    system = [
        Source(text.text, string_path(text.path), Origin.SYSTEM, Point(SYSTEM, index))
        for index, text in enumerate(prompt.system)
    ]
    tools = [Source(text, path, Origin.TOOL, Point(TOOLS, 0)) for path, text in _tool_descriptions(draft, prompt)]
    return tools + system


def preamble(draft: Draft, prompt: Prompt) -> tuple[list[Source], Point]:
    """Return what the client put ahead of the user's words, and the point where that ends."""
    sources, end = [], Point(0, 0)
    for turn in opening(prompt):
        for index, block in enumerate(prompt.turns[turn].blocks):
            text = text_of(draft, prompt, turn, index) if block.kind is Kind.TEXT else ""
            length = 0
            while found := _PREAMBLE.match(text, length):
                length = found.end()
            end = Point(turn, index, length)
            if length:
                path = string_path((FORMATS[prompt.wire].turns_field, prompt.first_turn + turn, *block.path))
                sources.append(Source(text[:length], path, Origin.PREAMBLE, Point(turn, index)))
            if length < len(text) or not text:
                return sources, end
    return sources, end


def string_path(block: Path) -> Path:
    return (*block, "text") if isinstance(block[-1], int) else block


def _tool_descriptions(draft: Draft, prompt: Prompt) -> Iterator[tuple[Path, str]]:
    yield from _descriptions(draft.plain("tools"), ("tools",))
    for index in range(prompt.first_turn if prompt.wire == "responses" else 0):
        if "tools" in (item := draft.at(("input", index))):
            yield from _descriptions(decode(raw_bytes(item["tools"])), ("input", index, "tools"))


def _descriptions(value: Json, path: Path) -> Iterator[tuple[Path, str]]:
    """Defaults and enums are values that the model must send back, and a deferred tool lies outside the prefix."""
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _descriptions(item, (*path, index))
    elif isinstance(value, dict) and not value.get("defer_loading"):
        for key, item in value.items():
            if key == "description" and isinstance(item, str):
                yield (*path, key), item
            elif key not in ("default", "enum", "const", "examples", "input_examples"):
                yield from _descriptions(item, (*path, key))
