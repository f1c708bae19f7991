"""Estimates what the caller's own request would have been billed, had nothing stood in between."""

from rehit.prompt import Usage
from rehit.providers.rules import CacheRules


def direct_usage(billed: Usage, sent: Usage, direct: Usage, rules: CacheRules) -> Usage:
    """Shift the real bill by the difference between two simulated ones: of what was `sent`, and of going `direct`.

    Starting from the bill keeps the model's errors out of the saving. A miss that only the provider had would have
    hit the caller too, and a hit that we did not foresee is credited to the caller.
    """
    if sent == direct or not sent.input_tokens:
        return billed
    scale = billed.input_tokens / sent.input_tokens
    total = round(direct.input_tokens * scale)
    cached = total
    if rules.matching != "prefix":
        shift = round((_cached(direct) - _cached(sent)) * scale)
        cached = min(max(_cached(billed) + shift, 0), total) if _cached(direct) else 0

    shifted = billed.cache_read_tokens + round((direct.cache_read_tokens - sent.cache_read_tokens) * scale)
    read = min(max(shifted, min(round(direct.cache_read_tokens * scale), billed.cache_read_tokens)), cached)
    if sent.cache_read_tokens and not direct.cache_read_tokens:
        read = 0
    written = cached - read if rules.matching != "prefix" else 0
    long_share = direct.long_write_tokens / direct.cache_write_tokens if direct.cache_write_tokens else 0
    return Usage(total, read, written, round(written * long_share), billed.output_tokens)


def _cached(usage: Usage) -> int:
    return usage.cache_read_tokens + usage.cache_write_tokens
