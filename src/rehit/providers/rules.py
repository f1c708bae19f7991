"""What a provider's cache does for one model, as the rest of rehit sees it."""

from typing import Literal

from msgspec import Struct

Matching = Literal["markers", "message_ends", "prefix"]


class Lifetime(Struct, frozen=True, forbid_unknown_fields=True):
    seconds: int
    write: float = 1.0
    """Price of writing a token at this lifetime, as a multiple of the input price."""


class Price(Struct, frozen=True, forbid_unknown_fields=True):
    """USD per million tokens."""

    input: float
    output: float


class CacheRules(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The defaults are what is safe everywhere: they describe an unknown model on an unknown host."""

    model: str = ""
    """The model's own name, after aliases. Prices are looked up by it."""
    known: bool = False
    source: str = ""
    date: str = ""

    matching: Matching = "prefix"
    """Where entries end: at marked blocks (Claude), at markers and message ends (GPT-5.6 on), or anywhere."""
    caches: bool = True
    min_tokens: int = 1024
    step_tokens: int = 1
    """Reads are rounded down to a multiple of this."""
    short: Lifetime = Lifetime(300)
    long: Lifetime | None = None
    read: float = 0.5
    """Price of reading a token, as a multiple of the input price. For planning; bills use the price table."""
    max_markers: int = 0
    """0 where this upstream, format and model together take no marker."""
    look_back: int = 20
    runs_count_once: bool = False
    """Adjacent tool calls, and adjacent results, are one position of the look-back."""
    tools_follow_system: bool = False
    drops_attribution: bool = False
    """The upstream removes Claude Code's attribution block before it caches."""
    storage_price: float | None = None
    """USD per million tokens and hour in a `cachedContents` object. None where the model has no such objects."""
    explicit_min_tokens: int = 4096

    system_messages: bool = False
    """A system or developer message may come in mid-conversation, and stays where it is put."""
    checks_roles: bool = False
    """The upstream refuses such a message if the model takes none. A gateway would lift it into the system prompt."""
    extra_system_block: bool = False
    """The system prompt may be given one more block or message."""
    signs_reasoning: Literal["never", "when_asked", "always"] = "always"
    """Whether replies can carry signed reasoning; `when_asked` means only if the request turns thinking on."""
    binds_reasoning: bool = False
    """A signature covers the exact text before it."""
    strips_thinking: bool = False
    """A user turn that is more than tool results removes earlier thinking from the prompt."""

    tokenizer: str = "generic"
    prompt_overhead: int = 0
    """Tokens that the provider adds to every prompt."""
    tools_overhead: int = 0
    """Tokens that it adds ahead of the tools, where there are any."""
    price_provider: str = ""
    """The provider's id in genai-prices; empty where there is no price."""
    price: Price | None = None
    """Used in place of genai-prices. Reads and writes then cost the multiples given above."""
