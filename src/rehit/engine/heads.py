"""The tools and system prompt that open a request, named so that a report can find them in other scopes."""

from msgspec import structs

from rehit.cache import Prefixes
from rehit.digests import label_of
from rehit.prompt import Head, Usage
from rehit.providers.prices import cost_of
from rehit.providers.rules import CacheRules


def head_of(sent: Prefixes, usage: Usage, rules: CacheRules, secret: bytes, now: float) -> Head | None:
    """Return None unless the provider's cache holds the head once this request has been answered."""
    tokens = min(sent.through(sent.head - 1), usage.input_tokens)
    # The size is our estimate, so a read of most of it is taken for a read of all of it.
    was_read = usage.cache_read_tokens > tokens / 2
    unread = 0 if was_read else tokens - usage.cache_read_tokens
    written = unread if rules.matching == "prefix" else min(unread, usage.cache_write_tokens)
    if not rules.caches or tokens < max(rules.min_tokens, 1) or not (was_read or written):
        return None
    is_long = rules.long and (usage.long_write_tokens or rules.long.seconds in sent.markers().values())
    lifetime = rules.long if is_long and rules.long else rules.short
    premium = _premium(usage, written, rules, now) if written else 0.0
    return Head(_label(sent, rules, secret), now + lifetime.seconds, written, premium)


def _premium(usage: Usage, tokens: int, rules: CacheRules, now: float) -> float | None:
    """Return how much less the request would have cost had it read that many more tokens."""
    as_read = structs.replace(
        usage,
        cache_read_tokens=usage.cache_read_tokens + tokens,
        cache_write_tokens=max(usage.cache_write_tokens - tokens, 0),
        long_write_tokens=max(usage.long_write_tokens - tokens, 0),
    )
    paid, if_read = cost_of(usage, rules, now), cost_of(as_read, rules, now)
    return paid.input - if_read.input if paid and if_read else None


def _label(sent: Prefixes, rules: CacheRules, secret: bytes) -> str:
    """The cache's own keys would not do: they hold the scope."""
    prompt = sent.prompt
    system = [sent.blocks[position].digest for position in sent.system]
    head = prompt.wire, rules.model, [tool.key for tool in prompt.tools], system
    return label_of(secret, ascii(head).encode())
