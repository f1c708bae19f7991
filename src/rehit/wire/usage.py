"""Each provider's token counts, brought to the one meaning of `Usage`."""

from rehit.prompt import Json, Usage, WireName


def usage_of(wire: WireName, counts: Json) -> Usage | None:
    """Read a provider's usage object. None if it does not say how large the prompt was."""
    return _READERS[wire](counts) if isinstance(counts, dict) else None


def field(value: Json, *path: str) -> Json:
    """Follow keys into JSON of any shape. None where they lead nowhere."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def objects(value: Json, *path: str) -> list[dict[str, Json]]:
    """The objects in the list at these keys."""
    items = field(value, *path)
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


def _is_count(value: Json) -> bool:
    return type(value) in (int, float) and 0 <= value < 2**48


def _count(counts: Json, *path: str) -> int:
    value = field(counts, *path)
    return int(value) if _is_count(value) else 0


def _anthropic(counts: Json) -> Usage | None:
    if not _is_count(counts.get("input_tokens")):
        return None
    # Compaction is billed, but left out of the top-level totals.
    calls = [counts, *(call for call in objects(counts, "iterations") if call.get("type") == "compaction")]

    def total(*path: str) -> int:
        return sum(_count(call, *path) for call in calls)

    read, written = total("cache_read_input_tokens"), total("cache_creation_input_tokens")
    long = total("cache_creation", "ephemeral_1h_input_tokens")
    return Usage(total("input_tokens") + read + written, read, written, min(long, written), total("output_tokens"))


def _chat(counts: Json) -> Usage | None:
    timings = counts.get("timings")  # llama.cpp, where `prompt_n` is the part that was not cached
    if _is_count(counts.get("prompt_tokens")):
        prompt, output = _count(counts, "prompt_tokens"), _count(counts, "completion_tokens")
    elif _is_count(field(timings, "prompt_n")):
        prompt, output = _count(timings, "prompt_n") + _count(timings, "cache_n"), _count(timings, "predicted_n")
    else:
        return None
    details = counts.get("prompt_tokens_details")
    read = (
        _count(details, "cached_tokens")
        or _count(counts, "prompt_cache_hit_tokens")  # DeepSeek
        or _count(counts, "cache_read_input_tokens")  # LiteLLM
        or _count(timings, "cache_n")
    )
    written = (
        _count(details, "cache_write_tokens")
        or _count(details, "cache_creation_tokens")  # LiteLLM
        or _count(counts, "cache_creation_input_tokens")
    )
    long = _long_writes(details) or _count(details, "cache_creation_token_details", "ephemeral_1h_input_tokens")
    return _whole(prompt, read, written, long, output)


def _whole(prompt: int, read: int, written: int, long: int, output: int) -> Usage:
    if read + written > prompt:  # Some gateways leave Claude's writes, or its reads too, out of the total.
        prompt += written + (read if read > prompt else 0)
    return Usage(prompt, read, written, min(long, written), output)


def _responses(counts: Json) -> Usage | None:
    if not _is_count(counts.get("input_tokens")):
        return None
    details = counts.get("input_tokens_details")
    read, written = _count(details, "cached_tokens"), _count(details, "cache_write_tokens")
    return _whole(_count(counts, "input_tokens"), read, written, _long_writes(details), _count(counts, "output_tokens"))


def _long_writes(details: Json) -> int:
    return _count(details, "cache_write_tokens_details", "ttl_12h_tokens")


def _gemini(counts: Json) -> Usage | None:
    if not _is_count(counts.get("promptTokenCount")):
        return None
    output = _count(counts, "candidatesTokenCount") + _count(counts, "thoughtsTokenCount")
    return _whole(_count(counts, "promptTokenCount"), _count(counts, "cachedContentTokenCount"), 0, 0, output)


_READERS = {"anthropic": _anthropic, "chat": _chat, "responses": _responses, "gemini": _gemini}
