"""Replies of Gemini's generateContent."""

from collections.abc import Iterator

from rehit.prompt import Json
from rehit.simulator.replies.draft import Draft, data_event, pieces


def whole(draft: Draft) -> Json:
    return _closing(draft, _parts(draft, [draft.answer.text]))


def stream(draft: Draft) -> Iterator[bytes]:
    *earlier, last = _parts(draft, pieces(draft.answer.text))
    for part in earlier:
        yield data_event(_response(draft, [part]))
    yield data_event(_closing(draft, [last]))


def _parts(draft: Draft, texts: list[str]) -> list[Json]:
    calls = [{"functionCall": {"name": call.name, "args": call.arguments}} for call in draft.answer.calls]
    parts: list[Json] = [*({"text": text} for text in texts if text), *calls] or [{"text": ""}]
    if draft.signed:
        # The first call carries the signature or, where there is none, the last part.
        parts[-max(len(calls), 1)]["thoughtSignature"] = draft.opaque_signature
    return parts


def _response(draft: Draft, parts: list[Json], **ending: str) -> Json:
    candidate = {"content": {"role": "model", "parts": parts}, "index": 0, **ending}
    return {"candidates": [candidate], "modelVersion": draft.model, "responseId": draft.id("response")}


def _closing(draft: Draft, parts: list[Json]) -> Json:
    usage = draft.usage
    counts = {
        "promptTokenCount": usage.input_tokens,
        "candidatesTokenCount": usage.output_tokens,
        "totalTokenCount": usage.input_tokens + usage.output_tokens,
    }
    if usage.cache_read_tokens:
        counts["cachedContentTokenCount"] = usage.cache_read_tokens
    return {**_response(draft, parts, finishReason="STOP"), "usageMetadata": counts}
