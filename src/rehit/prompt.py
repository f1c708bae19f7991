"""The vocabulary: a request in cache order, whatever its wire format, and what a provider bills for it."""

import re
from enum import StrEnum
from typing import Any, Literal

from msgspec import Struct

Json = Any
Path = tuple[str | int, ...]
WireName = Literal["anthropic", "chat", "responses", "gemini"]
RecordKind = Literal["request", "storage", "ping", "warm", "probe"]

CONTEXT_TAG = re.compile(r"[<＜][\s/\u200b-\u200d]{0,8}(?:request[_-])?context(?![\w-])", re.IGNORECASE)
"""Either tag of our block, opening or closing, and what a model could take for it."""


class Kind(StrEnum):
    TEXT = "text"
    TOOL = "tool"
    CALL = "call"
    RESULT = "result"
    REASONING = "reasoning"
    MEDIA = "media"
    OTHER = "other"


class Role(StrEnum):
    SYSTEM = "system"
    USER = "user"
    ASSISTANT = "assistant"
    TOOL = "tool"


class Block(Struct, frozen=True, gc=False):
    """The unit that a cache matches and a marker sits on. It holds no text."""

    kind: Kind
    digest: int
    """Of the content as a cache sees it: key order counts, markers do not. Stable across processes."""
    tokens: int
    path: Path
    """From its turn (or its tool) to the block. A string that stands for one text block has the string's path."""
    markable: bool = False
    marker: int = 0
    """Lifetime in seconds of the marker on this block; 0 for none."""
    pinned_markers: int = 0
    """How many markers it has, if any sits where we do not edit, such as inside a tool result."""
    pieces: tuple[int, ...] = ()
    """Digests of growing prefixes of a long text, for caches that match inside a block."""


class Turn(Struct, frozen=True, gc=False):
    """One entry of the request's list of messages, items or tools."""

    role: Role
    blocks: tuple[Block, ...]
    identity: bytes
    """Of the content as a signature sees it: key order, markers and reasoning do not count. Stable across processes."""
    tokens: int
    signature: bytes = b""
    """Digest of the signed reasoning that it holds."""
    form: int = 0
    """Digest of its tools, calls and results with their key order; 0 if it has none."""
    holds_tag: bool = False
    holds_media: bool = False
    opens: bool = False
    """The user speaks here, and no tool result does."""
    results_only: bool = False
    """It makes a call whose results may not be followed by text."""
    key: int = 0
    """`identity` as a number, whose hash is the same in every process."""


class SystemText(Struct, frozen=True, gc=False):
    """One block of the system prompt."""

    text: str
    path: Path
    """From the body to the block, or to the string that stands for it."""
    block: Block
    holds_tag: bool = False


class Prompt(Struct, frozen=True, gc=False):
    wire: WireName
    model: str
    tools: tuple[Turn, ...]
    system: tuple[SystemText, ...]
    turns: tuple[Turn, ...]
    first_turn: int
    """Index of `turns[0]` in the request's own list, which may open with system messages."""
    settings: tuple[tuple[str, int], ...] = ()
    """Name and digest of each setting that the whole cache entry depends on."""
    turn_settings: tuple[tuple[str, int], ...] = ()
    """The same for settings that only the turns depend on."""
    automatic_marker: int = 0
    """Lifetime of the marker that the provider is to place itself; 0 for none."""
    attributed: bool = False
    """It opens with Claude Code's attribution block."""
    provider_history: bool = False
    """The provider keeps part of this conversation, so the request does not show all of it."""
    stored: bool = False
    """A later request may refer to this one instead of resending it."""
    thinking: bool = False
    compacts: bool = False
    """The provider may replace the history with a signed summary."""
    signed: bool = False


class Usage(Struct, frozen=True, gc=False):
    """Token counts with one meaning for every provider."""

    input_tokens: int = 0
    """The whole prompt: read, written and uncached."""
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    long_write_tokens: int = 0
    """The part of `cache_write_tokens` that was written at the long lifetime."""
    output_tokens: int = 0
    """Reasoning included."""


class Head(Struct, frozen=True, gc=False):
    """The tools and system prompt of a request, as they went out, which the provider's cache now holds."""

    label: str
    """A keyed hash that is the same in every scope."""
    expires: float
    written_tokens: int
    """0 if the request read it."""
    cost: float | None
    """What writing it cost beyond reading it, in USD."""


class Trial(Struct, frozen=True, gc=False):
    """A request's part in `--holdout` or `--mode observe`."""

    arm: Literal["", "rehit", "holdout"] = ""
    conversation: str = ""
    """The unit that was drawn. Unlike the planner's name for it, this outlives the process."""
    uncached_cost: float | None = None
    """Estimate of the caller's own prompt with no cache, in USD."""
    optimized_input_cost: float | None = None
    """In observe mode: estimate of `input_cost` under `optimize`."""


class Record(Struct, frozen=True, kw_only=True):
    """What the ledger keeps of one request. It holds no prompt text and no key."""

    kind: RecordKind = "request"
    """A caller's request, or a spend of rehit's own, whose whole cost is `input_cost` and whose direct cost is 0."""
    time: float
    duration: float
    upstream: str
    profile: str
    wire: WireName
    model: str
    scope: str
    scope_name: str = ""
    """Of the configured set of credentials, if the scope is one."""
    label: str = ""
    """The caller's own name for its app or team."""
    head: Head | None = None
    family: str
    conversation: str
    status: int
    """Of the response that the caller got; 0 if there was none."""
    usage: Usage | None
    """None where the response carried none."""
    cost: float | None
    """Input and output, in USD. None where the usage or the price is unknown."""
    input_cost: float | None
    direct_input_cost: float | None
    """Estimate of what the caller's own request would have cost, its own caching included."""
    changes: tuple[str, ...]
    """What was changed and why, as `plan.reasons.Change` values. Empty if the original bytes went out."""
    restraint: str
    """Why nothing, or not more, was changed, as a `plan.reasons.Restraint` value. Empty if nothing held us back."""
    pings_saved: float = 0.0
    """Estimate of the USD that earlier pings took off this request, before their own cost."""
    pings_would_save: float = 0.0
    """With pings off: the same, less what they would have cost since the last record."""
    miss_cause: str = ""
    """Why it read less than it could have, as a `diagnose.causes.Cause` value. Empty for no miss."""
    miss_path: str = ""
    """Where, in the request as it was sent, such as `messages[3].content[0]`."""
    miss_tokens: int = 0
    miss_cost: float | None = None
    """What not reading `miss_tokens` cost, in USD. None for no miss, or where the price is unknown."""
    miss_at: int = 0
    """Tokens into the prompt at which the prefix broke."""
    trial: Trial = Trial()
    verdict: str = ""
    """Of a probe: `original` or `rewritten`, then `-right` or `-wrong`."""
