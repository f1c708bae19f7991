"""How markers are spelt. Claude's spelling and OpenAI's each travel in more than one wire format."""

from rehit.prompt import Json

CLAUDE_FIELD = "cache_control"
OPENAI_FIELD = "prompt_cache_breakpoint"
OPENAI_OPTIONS = "prompt_cache_options"
FIELDS = frozenset((CLAUDE_FIELD, OPENAI_FIELD))

_SECONDS = {"5m": 300, "1h": 3600, "30m": 1800, "12h": 43200}
_NAMES = {seconds: name for name, seconds in _SECONDS.items()}
_DEFAULT_SECONDS = {CLAUDE_FIELD: 300, OPENAI_FIELD: 1800}


def lifetime_on(part: Json) -> int:
    """Return the lifetime in seconds of the marker on a part, or 0."""
    if isinstance(part, dict):
        for field, default in _DEFAULT_SECONDS.items():
            if isinstance(marker := part.get(field), dict):
                return _SECONDS.get(marker.get("ttl", ""), default)
    return 0


def implicit_lifetime(options: Json) -> int:
    """Return the lifetime of the entry that OpenAI writes unasked, given `prompt_cache_options`; 0 for none."""
    options = options or {}
    return 0 if options.get("mode") == "explicit" else lifetime_on({OPENAI_FIELD: options})


def marker(field: str, seconds: int) -> dict[str, str]:
    value = {"type": "ephemeral"} if field == CLAUDE_FIELD else {"mode": "explicit"}
    if seconds != _DEFAULT_SECONDS[field] and seconds in _NAMES:
        value["ttl"] = _NAMES[seconds]
    return value
