"""Reads usage and signed reasoning from a response as it passes. It never raises and never changes a byte."""

import json
import re
from collections.abc import Callable

from rehit.prompt import Json, Usage, WireName
from rehit.wire.framing import AwsFrames, Document, Elements, Events
from rehit.wire.usage import field, objects, usage_of

# Most events of a stream are text deltas, which are not worth parsing.
_WORTH_PARSING = re.compile(rb'"usage(?:Metadata)?"\s*:\s*\{|"timings"|ignature"|encrypted|redacted_thinking')


class Watcher:
    def __init__(self, wire: WireName, content_type: str) -> None:
        self._wire = wire
        self._framing: Document | None = Events() if "event-stream" in content_type.lower() else None
        if "vnd.amazon.eventstream" in content_type:
            self._framing = AwsFrames()
        self._counts: dict[str, Json] = {}
        self.signed = False

    @property
    def usage(self) -> Usage | None:
        return usage_of(self._wire, self._counts)

    def feed(self, data: bytes) -> None:
        if self._framing is None and (data := data.lstrip()):
            # The content type cannot tell Gemini's array from one document, and some back ends send none.
            self._framing = {b"{": Document, b"[": Elements}.get(data[:1], Events)()
        if self._framing is not None and data:
            self._read(self._framing.feed(data))

    def close(self) -> None:
        if self._framing is not None:
            self._read(self._framing.close())

    def _read(self, documents: list[bytes]) -> None:
        for document in filter(_WORTH_PARSING.search, documents):
            try:
                event = json.loads(document.decode(errors="replace"))  # Unlike msgspec, it takes half an emoji.
            except (ValueError, RecursionError):
                continue
            counts, signed = _READERS[self._wire](event)
            self.signed |= signed
            if isinstance(counts, dict):
                self._take(counts)

    def _take(self, counts: dict[str, Json]) -> None:
        """Counts in a stream are cumulative: overwrite, never add. Some gateways fill an event with zeros."""
        is_blank = self._counts and not (usage_of(self._wire, counts) or Usage()).input_tokens
        self._counts.update((name, count) for name, count in counts.items() if count or (count == 0 and not is_blank))


def _is_signed_block(block: Json) -> bool:
    kind = field(block, "type")
    return kind == "redacted_thinking" or (kind in ("thinking", "signature_delta") and bool(block.get("signature")))


def _anthropic(event: Json) -> tuple[Json, bool]:
    message = field(event, "message") or event
    blocks = [*objects(message, "content"), field(event, "content_block"), field(event, "delta")]
    return field(message, "usage"), any(map(_is_signed_block, blocks))


def _chat(event: Json) -> tuple[Json, bool]:
    counts = field(event, "usage")
    counts = {**(counts if isinstance(counts, dict) else {}), "timings": field(event, "timings")}
    messages = (choice.get("message") or choice.get("delta") for choice in objects(event, "choices"))
    return counts, any(map(_is_signed_message, messages))


def _is_signed_message(message: Json) -> bool:
    """Chat has no signed reasoning of its own. These are the fields that LiteLLM, OpenRouter and Gemini add."""
    return (
        any(map(_is_signed_block, objects(message, "thinking_blocks")))
        or any(
            detail.get("signature") or detail.get("type") == "reasoning.encrypted"
            for detail in objects(message, "reasoning_details")
        )
        or any(
            field(part, "extra_content", "google", "thought_signature")
            or field(part, "provider_specific_fields", "thought_signature")
            for part in (message, *objects(message, "tool_calls"))
        )
    )


def _responses(event: Json) -> tuple[Json, bool]:
    response = field(event, "response") or event
    items = [*objects(response, "output"), field(event, "item")]
    signed = any(field(item, "type") == "reasoning" and item.get("encrypted_content") for item in items)
    return field(response, "usage"), signed


def _gemini(event: Json) -> tuple[Json, bool]:
    parts = (part for candidate in objects(event, "candidates") for part in objects(candidate, "content", "parts"))
    return field(event, "usageMetadata"), any(part.get("thoughtSignature") for part in parts)


_READERS: dict[WireName, Callable[[Json], tuple[Json, bool]]] = {
    "anthropic": _anthropic,
    "chat": _chat,
    "responses": _responses,
    "gemini": _gemini,
}


def usage_in(wire: WireName, body: bytes) -> Usage | None:
    """Return the usage of a whole reply that was not streamed."""
    watcher = Watcher(wire, "application/json")
    watcher.feed(body)
    watcher.close()
    return watcher.usage
