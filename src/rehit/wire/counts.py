"""`Usage` written back as each provider's own token counts, which is how a log holds them."""

from rehit.prompt import Json, Usage, WireName


def counts_of(wire: WireName, usage: Usage) -> Json:
    """The inverse of `usage_of`."""
    total, read, written = usage.input_tokens, usage.cache_read_tokens, usage.cache_write_tokens
    long, output = usage.long_write_tokens, usage.output_tokens
    if wire == "gemini":
        return {"promptTokenCount": total, "cachedContentTokenCount": read, "candidatesTokenCount": output}
    if wire == "anthropic":
        return {
            "input_tokens": total - read - written,
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": written,
            "cache_creation": {"ephemeral_5m_input_tokens": written - long, "ephemeral_1h_input_tokens": long},
            "output_tokens": output,
        }
    details: Json = {"cached_tokens": read, "cache_write_tokens": written}
    if long:
        details["cache_write_tokens_details"] = {"ttl_12h_tokens": long}
    if wire == "chat":
        return {"prompt_tokens": total, "prompt_tokens_details": details, "completion_tokens": output}
    return {"input_tokens": total, "input_tokens_details": details, "output_tokens": output}
