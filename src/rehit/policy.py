"""What the user has chosen: where requests go, and how far rehit may change them."""

from typing import Literal

from msgspec import Struct

Mode = Literal["optimize", "mark", "observe", "drain"]
Carrier = Literal["auto", "user"]
Profile = Literal[
    "anthropic",
    "openai",
    "gemini",
    "vertex",
    "bedrock",
    "azure",
    "openrouter",
    "litellm",
    "deepseek",
    "ollama",
    "llamacpp",
    "vllm",
    "generic",
]


class Upstream(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    name: str
    profile: Profile
    url: str = ""
    aliases: dict[str, str] = {}
    """From the name in the request, such as an Azure deployment, to the model's own name."""
    scope: str = "credential"
    """Who shares a cache: `credential`, `project`, `upstream`, or `header:NAME` for a trusted header."""
    credentials: dict[str, tuple[str, ...]] = {}
    """Named sets of credentials that share a cache, as SHA-256 digests."""
    stateful: bool = False
    """It keeps each conversation's system prompt itself, so an unchanged one is left out."""


class Policy(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    mode: Mode = "optimize"
    carrier: Carrier = "auto"
    rewrite_signed: bool = False
    share: bool = False
    share_paths: bool = False
    """Implies `share`."""
    keep_warm: bool = False
    """Renew entries with pings of our own while that is expected to pay."""
    keep_warm_budget: float = 1.0
    """USD a day for those pings."""
    coalesce: bool = False
    """Hold parallel requests on one cold prefix until the first one's response starts."""
    coalesce_seconds: float = 10.0
    gemini_cache: bool = False
    """Keep the system prompt and tools in a `cachedContents` object where that pays."""
    holdout: float = 0.0
    """The share of conversations that go out untouched, to compare bills with."""
    slots: tuple[str, ...] = ()
    """Spans of the system prompt that vary, each `tag:NAME`, `heading:TEXT` or `regex:PATTERN`."""
    keep: tuple[str, ...] = ()
    """Spans that never move, in the same forms."""
