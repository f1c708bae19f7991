"""Gives tools, enum values and JSON keys one order, where a caller lets it wander."""

import json
from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import reduce
from hashlib import sha256
from itertools import product
from operator import getitem
from typing import NamedTuple

import msgspec
from msgspec import Raw

from rehit.digests import checksum, digest
from rehit.plan.family import Family
from rehit.plan.layout import Layout
from rehit.plan.memory import Memory
from rehit.prompt import Block, Json, Kind, Path, Prompt, Turn
from rehit.recent import Recent
from rehit.wire import FORMATS
from rehit.wire.blocks import without_markers
from rehit.wire.document import Document, decode, encode, raw_bytes
from rehit.wire.edits import Draft, Permute

_LITERALS = frozenset(("default", "const", "examples", "example", "input_examples"))
_SPELLINGS = list(product(((", ", ": "), (",", ":")), (True, False)))
_SPELT = -1
"""Among checksums of keys, it holds the `_Arguments` of a string."""
_encode_sorted = msgspec.json.Encoder(order="sorted").encode


class _Tool(NamedTuple):
    rank: str
    """What tools are sorted by. It is the same in every process."""
    exact: int
    """Digest with enum order, without key order."""
    loose: int
    """Digest without either."""
    form: int
    """Digest with key order, without enum order."""
    keys: Json
    with_sorted_enums: Raw
    enum_edits: list[Permute]


class Orderer:
    def __init__(self, memory: Memory) -> None:
        self._tools: Recent[int, _Tool] = Recent(2_000_000, lambda tool: len(tool.with_sorted_enums))
        self._first = memory.map("orders", 20_000, int)
        self._first_keys = memory.map("key orders", 16_000, tuple[int, Json])
        self._settled: Recent[int, bool] = Recent(4_000)

    def observe(self, lane: int, family: Family, draft: Draft, prompt: Prompt, tools_digest: int) -> None:
        """Note whether the family has sent these same tools in another order."""
        key = hash((lane, family.number, tools_digest))
        if not prompt.tools or self._first.get(key):
            return
        self._first.put(key, 1)
        for path in FORMATS[prompt.wire].tool_lists(draft):
            tools = [self._tool(item) for item in draft.at(path)]
            loose = [tool.loose for tool in tools]
            family.shuffles_tools |= self._differs(hash((lane, frozenset(loose))), hash(tuple(loose)))
            differences = [self._differs(hash((lane, tool.loose)), tool.exact) for tool in tools]
            family.shuffles_enums |= any(differences)

    def sort(self, draft: Draft, prompt: Prompt, layout: Layout) -> None:
        for path in FORMATS[prompt.wire].tool_lists(draft) if layout.sort_tools or layout.sort_enums else ():
            tools = [self._tool(item) for item in draft.at(path)]
            for index, tool in enumerate(tools):
                if layout.sort_enums and tool.enum_edits:
                    draft.substitute((*path, index), tool.with_sorted_enums, tool.enum_edits)
            order = sorted(range(len(tools)), key=lambda index: tools[index].rank)
            if layout.sort_tools and order != list(range(len(tools))):
                draft.make(Permute(path, order))

    def restore_key_order(self, lane: int, draft: Draft, prompt: Prompt, tools_digest: int) -> None:
        """Where a tool or a past call is the same but for its key order, send the order first seen."""
        if prompt.tools and not self._settled.get(hash((lane, tools_digest))):
            edits = len(draft.edits)
            for path in FORMATS[prompt.wire].tool_lists(draft):
                for index, item in enumerate(draft.at(path)):
                    tool = self._tool(item)
                    key = hash((lane, tool.loose))
                    form, keys = self._first_keys.get(key) or self._first_keys.put(key, (tool.form, tool.keys))
                    if form != tool.form:
                        _reorder(draft, (*path, index), keys)
            self._settled.put(hash((lane, tools_digest)), len(draft.edits) == edits)
        field = FORMATS[prompt.wire].turns_field
        for index, turn in enumerate(prompt.turns, prompt.first_turn):
            if turn.form:
                first = self._first_keys.get(turn.key ^ lane)
                if first is None or first[0] != turn.form:
                    self._restore_turn(lane, draft, (field, index), turn, first)

    def _restore_turn(self, lane: int, draft: Draft, path: Path, turn: Turn, first: tuple[int, Json] | None) -> None:
        calls = [block.path for block in turn.blocks if _holds_json(block)]
        if turn.signature and not any(block.kind is Kind.REASONING for block in turn.blocks):
            calls = []  # The signature is on a call itself, which is therefore not ours to touch.
        if first is not None:
            for call, keys in zip(calls, first[1], strict=False):
                _reorder(draft, (*path, *call), keys)
            return
        message: Json = decode(raw_bytes(draft.at(path[:1])[path[1]])) if calls else None
        all_keys = [_keys(reduce(getitem, call, message)) for call in calls]
        self._first_keys.put(turn.key ^ lane, (turn.form, all_keys))

    def _differs(self, key: int, order: int) -> bool:
        return order != (self._first.get(key) or self._first.put(key, order))

    def _tool(self, item: Json) -> _Tool:
        raw = raw_bytes(item)
        return self._tools.get(hash(raw)) or self._tools.put(hash(raw), _analyse(raw))


def _holds_json(block: Block) -> bool:
    """Results are text, except on Gemini."""
    return block.kind is Kind.CALL or (block.kind is Kind.RESULT and block.path[:1] == ("parts",))


def _analyse(raw: bytes) -> _Tool:
    value = without_markers(decode(raw))
    edits = list(_enum_edits(value, ()))
    document = Document(raw)
    for edit in edits:
        edit.apply(document)
    result = document.encode()
    loose = without_markers(decode(result))
    function = value.get("function") if isinstance(value.get("function"), dict) else value
    # Hosted tools have no name, and several may have one type.
    rank = f"{function.get('name', '')} {value.get('type', '')} {sha256(_encode_sorted(loose)).hexdigest()}"
    digests = digest(_encode_sorted(value)), digest(_encode_sorted(loose)), digest(encode(loose))
    return _Tool(rank, *digests, _keys(value), Raw(result), edits)


def _enum_edits(value: Json, path: Path) -> Iterator[Permute]:
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        if key == "enum" and isinstance(item, list):
            order = sorted(range(len(item)), key=[encode(each) for each in item].__getitem__)
            if order != list(range(len(item))):
                yield Permute((*path, key), order)
        elif isinstance(item, dict | list) and (key not in _LITERALS or path[-1:] == ("properties",)):
            yield from _enum_edits(item, (*path, key))


class _Arguments(NamedTuple):
    """A call's arguments where they travel as a JSON string."""

    keys: Json
    digest: int


def _keys(value: Json, name: str = "") -> Json:
    """Return checksums of the keys of a value in their order, nested like the value."""
    if isinstance(value, dict):
        return {checksum(key): _keys(item, key) for key, item in value.items()}
    if isinstance(value, list):
        items = [_keys(item) for item in value]
        return items if any(items) else None
    if name == "arguments" and isinstance(value, str):
        try:
            return {_SPELT: _Arguments(_keys(decode(value)), checksum(value))}
        except ValueError:
            return None
    return None


def _reorder(draft: Draft, path: Path, keys: Json) -> None:
    node = draft.at(path) if keys else None
    if isinstance(keys, dict) and _SPELT in keys and isinstance(node, str):
        _respell(draft, path, node, _Arguments(*keys[_SPELT]))
    elif isinstance(keys, dict) and isinstance(node, dict):
        order = _order_of(list(node), list(keys))
        if order != list(range(len(node))):
            draft.make(Permute(path, order))
        for key in list(node):
            _reorder(draft, (*path, key), keys.get(checksum(key)))
    elif isinstance(keys, list) and isinstance(node, list):
        for index, inner in enumerate(keys[: len(node)]):
            _reorder(draft, (*path, index), inner)


def _order_of(keys: Sequence[str], wanted: Sequence[int]) -> list[int]:
    rank = {key: index for index, key in enumerate(wanted)}
    return sorted(range(len(keys)), key=lambda index: rank.get(checksum(keys[index]), len(rank)))


def _respell(draft: Draft, path: Path, arguments: str, first: _Arguments) -> None:
    """Rebuild the first spelling from this request's own values; its digest says whether we have."""
    if checksum(arguments) == first.digest:
        return
    value = _in_order(decode(arguments), first.keys)
    for separators, ascii_only in _SPELLINGS:
        spelt = json.dumps(value, separators=separators, ensure_ascii=ascii_only)
        if checksum(spelt) == first.digest and _exactly(spelt) == _exactly(arguments):
            draft.put(path, spelt)
            return


def _exactly(arguments: str) -> Json:
    """Two long decimals can be one float."""
    return json.loads(arguments, parse_float=Decimal)


def _in_order(value: Json, keys: Json) -> Json:
    if isinstance(value, dict) and isinstance(keys, dict):
        names = list(value)
        ordered = [names[at] for at in _order_of(names, list(keys))]
        return {name: _in_order(value[name], keys.get(checksum(name))) for name in ordered}
    if isinstance(value, list) and isinstance(keys, list) and len(value) == len(keys):
        return [_in_order(item, inner) for item, inner in zip(value, keys, strict=True)]
    return value
