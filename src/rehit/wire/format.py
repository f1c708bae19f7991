"""What every wire format provides, and the reading that they share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from itertools import compress, count, repeat
from operator import attrgetter, not_
from secrets import randbits
from typing import ClassVar, cast

from msgspec import Raw
from xxhash import xxh3_64_intdigest

from rehit.digests import digest
from rehit.prompt import Json, Path, Prompt, Role, SystemText, Turn, WireName
from rehit.providers.rules import CacheRules
from rehit.recent import Recent
from rehit.wire.blocks import TurnBuilder
from rehit.wire.document import Document, decode, encode, raw_bytes

ATTRIBUTION = "x-anthropic-billing-header:"

# Most of a request was in the one before it. These hold digests and counts, never text.
_turns: Recent[int, Turn] = Recent(16_000)
_tool_lists: Recent[int, tuple[Turn, ...]] = Recent(256)


class WireFormat(ABC):
    name: ClassVar[WireName]
    turns_field: ClassVar[str]
    content_field: ClassVar[str] = "content"
    text_shell: ClassVar[dict[str, str]] = {"type": "text"}
    """A text part without its `text`."""
    text_after_results: ClassVar[str] = "message"
    """Where text may follow tool results: in their own message (`part`), in a new `message`, or `nowhere`."""

    @abstractmethod
    def read(self, document: Document, headers: Mapping[str, str], rules: CacheRules) -> Prompt: ...

    @abstractmethod
    def read_turn(self, message: Json, tokenizer: str) -> Turn: ...

    def model(self, document: Document, path: str) -> Json:
        return document.field("model")

    def read_tool(self, tool: Json, builder: TurnBuilder) -> None:
        builder.tool(tool, ())

    def tool_lists(self, document: Document) -> list[Path]:
        """Return the paths of the lists whose order the caller may have shuffled."""
        return [("tools",)] if isinstance(document.field("tools"), list) else []

    def _tools(self, document: Document, tokenizer: str) -> tuple[Turn, ...]:
        raw = raw_bytes(document.root.get("tools"))
        key = hash((raw, self.name, tokenizer))
        known = _tool_lists.get(key)
        if known is not None:
            return known
        builders = []
        tools = decode(raw) or []
        for tool in tools if isinstance(tools, list) else [tools]:  # Gemini takes a lone tool unwrapped.
            builders.append(TurnBuilder(Role.SYSTEM, tokenizer, is_message=False))
            self.read_tool(tool, builders[-1])
        return _tool_lists.put(key, tuple(builder.build() for builder in builders))

    def _turns(self, document: Document, messages: Sequence[Json], tokenizer: str) -> tuple[Turn, ...]:
        if not isinstance(messages, list):
            raise TypeError(f"`{self.turns_field}` is not a list")
        # A history may have thousands of turns, so the loops over all of them run in C.
        if document.turns_read:
            turns = list(map(document.turns_read.get, map(id, messages)))
        else:
            raws = [each if type(each) is Raw else encode(each) for each in messages]
            turns = _turns.get_all(map(xxh3_64_intdigest, raws, repeat(_seed(self.name, tokenizer))))
        for index in list(compress(count(), map(not_, turns))):
            turns[index] = self._turn(raw_bytes(messages[index]), tokenizer)
        document.note_turns(messages, turns)
        return cast(tuple[Turn, ...], tuple(turns))

    def _turn(self, raw: bytes, tokenizer: str) -> Turn:
        key = xxh3_64_intdigest(raw, _seed(self.name, tokenizer))
        return _turns.get(key) or _turns.put(key, self.read_turn(decode(raw), tokenizer))


@cache
def _seed(wire: WireName, tokenizer: str) -> int:
    """It is random, so that no caller can make two turns collide."""
    return randbits(64)


def system_texts(
    document: Document, path: Path, tokenizer: str, *, markable: bool = True, holder: Json = None
) -> list[SystemText]:
    """Read a string, or a list of text parts, as system blocks. `holder` is the message that they are in."""
    content = document.at(path)
    if content is None:
        return []
    found: list[tuple[str, Path, dict[str, Json]]]
    if isinstance(content, str):
        found = [(content, path, {})]
    else:
        paths = [(*path, index) for index in range(len(content))]
        found = [(document.at((*each, "text")), each, _markers_of(document, each)) for each in paths]
    on_holder = _markers_of(document, holder) if holder else {}
    texts = []
    for position, (text, where, markers) in enumerate(found, 1):
        pinned = on_holder if position == len(found) else {}
        key = hash((text, tokenizer, markable, position == 1, encode([markers, pinned])))
        turn = _turns.get(key)
        if turn is None:
            builder = TurnBuilder(Role.SYSTEM, tokenizer, is_message=position == 1)
            builder.text(text, (), markers, markable=markable)
            builder.pin_marker(pinned)
            turn = _turns.put(key, builder.build())
        texts.append(SystemText(text, where, turn.blocks[0], turn.holds_tag))
    return texts


def settings(document: Document, names: Iterable[str]) -> tuple[tuple[str, int], ...]:
    present = [(name, document.plain(name)) for name in names if name in document.root]
    return digests(present) if present else ()


def digests(values: Iterable[tuple[str, Json]]) -> tuple[tuple[str, int], ...]:
    return tuple([(name, digest(encode(value))) for name, value in values if value is not None])


def is_attributed(system: Sequence[SystemText]) -> bool:
    return bool(system) and system[0].text.startswith(ATTRIBUTION)


def is_signed(turns: Sequence[Turn]) -> bool:
    return any(map(attrgetter("signature"), turns))


def each_part(content: Json, field: str, on_text: Callable[[str, Path], None]) -> Iterable[tuple[Path, Json]]:
    """Yield the path and value of each part of a message; a plain string goes to `on_text` instead."""
    if isinstance(content, str):
        on_text(content, (field,))
        return ()
    return (((field, index), part) for index, part in enumerate(content or ()))


def _markers_of(document: Document, path: Path) -> dict[str, Json]:
    return {key: decode(raw_bytes(value)) for key, value in document.at(path).items() if "cache" in key}
