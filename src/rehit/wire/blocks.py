"""Turns pieces of a request into blocks. Each wire format says what the pieces are; they are measured here."""

from collections.abc import Sequence
from hashlib import sha256
from itertools import accumulate, count
from operator import xor
from struct import unpack_from

import msgspec
from xxhash import xxh32_intdigest

from rehit.digests import digest, shortened
from rehit.prompt import CONTEXT_TAG, Block, Json, Kind, Path, Role, Turn
from rehit.providers import tokens
from rehit.wire.document import decode, encode
from rehit.wire.markers import FIELDS, lifetime_on

_PIECE_BYTES = 256
_STRUCTURED = frozenset((Kind.TOOL, Kind.CALL, Kind.RESULT))
_MEDIA_TOKENS = 800  # Images and files are not opened; this is about one mid-sized image.
_HOLDERS = ("content", "source", "function")
"""Fields whose values may have markers of their own. In any other, such as a call's input, a marker is mere data."""
_encode_sorted = msgspec.json.Encoder(order="sorted").encode


class TurnBuilder:
    def __init__(self, role: Role, tokenizer: str, *, is_message: bool = True) -> None:
        self.role = role
        self.results_only = False
        self._tokenizer = tokenizer
        self._overhead = tokens.turn_overhead(tokenizer) if is_message else 0
        self._blocks: list[Block] = []
        self._identity = sha256(role.encode())
        self._signature = b""
        self._holds_tag = False

    def text(self, text: str, path: Path, part: Json = None, *, markable: bool = True) -> None:
        data = text.encode()
        self._identity.update(framed := b"%d:%b" % (len(text), data))
        # For a turn's first block these are the same, and the long text of a system prompt is hashed only once.
        content = self._digest(framed) if self._blocks else shortened(self._identity.digest())
        markable = markable and bool(text) and not text.isspace()
        self._add(Kind.TEXT, content, self._count(text), path, markable, part, pieces=_pieces(data))

    def tool(self, definition: Json, path: Path, *, markable: bool = False) -> None:
        if not isinstance(definition, dict):
            raise TypeError("a tool is not an object")
        bare = without_markers(definition)
        size = tokens.estimate_tool(encode(bare).decode(), self._tokenizer)
        self._structure(Kind.TOOL, bare, size, path, markable, definition)

    def call(self, call: Json, words: str, path: Path, *, markable: bool = False, part: Json = None) -> None:
        size = tokens.call_overhead(self._tokenizer) + self._count(words)
        self._structure(Kind.CALL, without_markers(call), size, path, markable, part)

    def result(self, call_id: Json, content: Json, path: Path, *, markable: bool = False, part: Json = None) -> None:
        """`content` is a string, a list of parts or any other JSON; a string and one text part are the same."""
        parts = content if isinstance(content, list) else [content]
        bare = [_text_of(item) or without_markers(item) for item in parts]
        size = tokens.call_overhead(self._tokenizer) + sum(map(self._size, bare))
        inner = _lifetimes_in(content, but=part) if isinstance(content, list) else []
        self._structure(Kind.RESULT, [call_id, bare], size, path, markable, part, inner)

    def reasoning(self, signature: Json, words: str, path: Path) -> None:
        self.sign(signature)
        content = self._digest(encode([words, str(signature)]))
        self._add(Kind.REASONING, content, tokens.estimate(words, self._tokenizer), path, False, None)

    def other(self, part: Json, path: Path, *, markable: bool = False) -> None:
        bare = without_markers(part)
        kind = Kind.MEDIA if _is_media(part) else Kind.OTHER
        self._structure(kind, bare, self._size(bare), path, markable, part, _lifetimes_in(part, but=part))

    def sign(self, signature: Json, *, is_billed: bool = False) -> None:
        """A billed signature stands for reasoning that counts as input, with the next block."""
        if is_billed:
            self._overhead += tokens.estimate_signature(signature, self._tokenizer)
        if signature:
            self._signature = sha256(self._signature + encode(signature)).digest()[:16]

    def pin_marker(self, holder: Json) -> None:
        """Note a marker on the message itself, which gateways apply to its last block."""
        if self._blocks and (lifetime := lifetime_on(holder)):
            last = self._blocks[-1]
            pinned = (last.pinned_markers or bool(last.marker)) + 1
            self._blocks[-1] = msgspec.structs.replace(last, marker=max(lifetime, last.marker), pinned_markers=pinned)

    def build(self) -> Turn:
        kinds, structured, size = set(), [], 0
        for block in self._blocks:
            kinds.add(block.kind)
            size += block.tokens
            if block.kind in _STRUCTURED:
                structured.append(block.digest)
        role = Role.TOOL if Kind.RESULT in kinds and self.role is Role.USER else self.role
        return Turn(
            role,
            tuple(self._blocks),
            identity := self._identity.digest()[:16],
            size,
            self._signature,
            hash(tuple(structured)) if structured else 0,
            self._holds_tag,
            Kind.MEDIA in kinds,
            role is Role.USER and bool(kinds),
            self.results_only,
            shortened(identity),
        )

    def _digest(self, content: bytes) -> int:
        return digest(self.role.encode() + content)

    def _count(self, text: str) -> int:
        self._holds_tag = self._holds_tag or holds_tag(text)
        estimate = tokens.estimate_recurring if self.role is Role.SYSTEM else tokens.estimate
        return estimate(text, self._tokenizer)

    def _size(self, value: Json) -> int:
        if isinstance(value, str):
            return self._count(value)
        return _MEDIA_TOKENS if _is_media(value) else self._count(encode(value).decode())

    def _structure(
        self, kind: Kind, bare: Json, size: int, path: Path, markable: bool, part: Json, inner: Sequence[int] = ()
    ) -> None:
        self._identity.update(_encode_sorted(_with_parsed_arguments(bare) if kind is Kind.CALL else bare))
        self._add(kind, self._digest(encode(bare)), size, path, markable, part, inner)

    def _add(
        self,
        kind: Kind,
        content: int,
        size: int,
        path: Path,
        markable: bool,
        part: Json,
        inner: Sequence[int] = (),
        pieces: tuple[int, ...] = (),
    ) -> None:
        own = lifetime_on(part) if part else 0
        pinned = len(inner) + bool(own) if inner else 0
        if kind is not Kind.REASONING:
            size, self._overhead = size + self._overhead, 0
        self._blocks.append(Block(kind, content, size, path, markable, max(own, *inner, 0), pinned, pieces))


def holds_tag(text: str) -> bool:
    return ("<" in text or "＜" in text) and CONTEXT_TAG.search(text) is not None


def without_markers(part: Json) -> Json:
    if isinstance(part, list):
        return [without_markers(item) for item in part]
    if not isinstance(part, dict):
        return part
    unmarked = ((key, value) for key, value in part.items() if key not in FIELDS)
    return {key: without_markers(value) if key in _HOLDERS else value for key, value in unmarked}


def _lifetimes_in(part: Json, *, but: Json) -> list[int]:
    """Return the lifetime of each marker on or inside a part, leaving out the one on `but` itself."""
    if isinstance(part, list):
        return [lifetime for item in part for lifetime in _lifetimes_in(item, but=but)]
    if not isinstance(part, dict):
        return []
    own = [lifetime] if part is not but and (lifetime := lifetime_on(part)) else []
    return own + _lifetimes_in([part[key] for key in _HOLDERS if key in part], but=but)


def _pieces(data: bytes) -> tuple[int, ...]:
    """Each chunk's hash is seeded with its position, so that the same chunks in another order differ."""
    if len(data) < _PIECE_BYTES:
        return ()
    chunks = unpack_from(f"{_PIECE_BYTES}s" * (len(data) // _PIECE_BYTES), data)
    return tuple(accumulate(map(xxh32_intdigest, chunks, count()), xor))


def _text_of(part: Json) -> str | None:
    if isinstance(part, dict) and part.get("type") in ("text", "input_text"):
        part = part.get("text")
    return part if isinstance(part, str) else None


def _is_media(part: Json) -> bool:
    if not isinstance(part, dict):
        return False
    if part.get("type") == "document":
        return isinstance(source := part.get("source"), dict) and source.get("type") not in ("text", "content")
    names = ("image", "image_url", "input_image", "input_audio", "file", "input_file")
    return part.get("type") in names or not {"inlineData", "inline_data", "fileData", "file_data"}.isdisjoint(part)


def _with_parsed_arguments(call: Json) -> Json:
    """Arguments that travel as a JSON string are the same call whatever their key order."""
    try:
        return {**call, "arguments": decode(call["arguments"])}
    except (KeyError, TypeError, ValueError):
        return call
