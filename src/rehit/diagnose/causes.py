"""Why a cache misses. The ledger stores these values, and reports print their advice."""

from enum import StrEnum
from typing import NamedTuple


class Cause(StrEnum):
    CLOCK = "clock"
    HEADER_LINE = "header-line"
    RETRIEVED = "retrieved-text"
    LIVE_STATE = "live-state"
    INSTRUCTIONS = "instructions-changed"
    LIFTED_SYSTEM = "lifted-system"
    TOOL_ORDER = "tool-order"
    TOOL_SET = "tools-changed"
    KEY_ORDER = "key-order"
    VARIES_FIRST = "varies-first"
    VANISHED_CONTEXT = "vanished-context"
    HISTORY = "history-edited"
    THINKING_DROPPED = "thinking-dropped"
    NO_MARKER = "no-marker"
    LOOK_BACK = "look-back"
    TOO_SHORT = "too-short"
    EXPIRED = "expired"
    PARALLEL = "parallel"
    SETTING = "setting-changed"
    MODEL = "model-changed"
    CACHE_KEY = "cache-key-changed"
    SCOPE = "other-scope"
    WARM_UP = "warm-up-mismatch"
    PROVIDER = "provider-missed"


class Advice(NamedTuple):
    title: str
    fix: str
    handled: bool = False
    """rehit deals with it by default, unless a restraint holds it back."""
    flag: str = ""
    """The flag with which it would."""

    @property
    def remedy(self) -> str:
        if self.handled:
            return "rehit handles this by default."
        return f"rehit handles this with {self.flag}." if self.flag else "rehit leaves this as it is."


ADVICE: dict[str, Advice] = {
    Cause.CLOCK: Advice(
        "A clock or date in the system prompt",
        "Send the time in the newest turn, or offer a tool that tells it. The end of the system prompt is too early.",
        handled=True,
    ),
    Cause.HEADER_LINE: Advice(
        "A header line that changes with each request",
        "Set CLAUDE_CODE_ATTRIBUTION_HEADER=0 when Claude Code talks to anything but Anthropic's own API.",
    ),
    Cause.RETRIEVED: Advice(
        "Memory or retrieved text in the system prompt",
        "Put the block in the turn that it was fetched for.",
        handled=True,
    ),
    Cause.LIVE_STATE: Advice(
        "Ids, counters or live state in the system prompt",
        "Put per-session values behind a marker on the shared text, and per-request values in the newest turn.",
        handled=True,
    ),
    Cause.INSTRUCTIONS: Advice(
        "The instructions changed",
        "Keep the system prompt fixed through a conversation, and put the text that varies last.",
        flag="--slot",
    ),
    Cause.LIFTED_SYSTEM: Advice(
        "Later system messages are lifted to the front",
        "Leave a later system message where it was said, or send it as user text. Check any gateway on the way.",
    ),
    Cause.TOOL_ORDER: Advice(
        "Tools or their enum values change order", "Sort the tools and their enum values.", handled=True
    ),
    Cause.TOOL_SET: Advice(
        "Tools are added, removed or redefined",
        "Send the same tools on every request: wait for tool servers to connect, and keep live values out of them.",
    ),
    Cause.KEY_ORDER: Advice(
        "JSON keys change order", "Store and resend tool schemas and calls as they were first sent.", handled=True
    ),
    Cause.VARIES_FIRST: Advice(
        "A message has what varies ahead of its fixed text",
        "Put the fixed text first, or in the system prompt, and the row, question or time behind it.",
    ),
    Cause.VANISHED_CONTEXT: Advice(
        "Context in the newest turn is gone from the next request",
        "Keep the added text in the history, or put a marker on the last block that will come back unchanged.",
        handled=True,
    ),
    Cause.HISTORY: Advice(
        "Old history is dropped or edited",
        "Only append. If you must trim, do it in large steps, or when the cache is already cold.",
    ),
    Cause.THINKING_DROPPED: Advice(
        "The model drops earlier thinking when the user speaks",
        "Keep a marker on the user turn that began the tool loop, or use a model that keeps its thinking.",
    ),
    Cause.NO_MARKER: Advice(
        "No marker at the end of the repeated text",
        "Add a cache marker where the repeated text ends, splitting the block if need be.",
        handled=True,
    ),
    Cause.LOOK_BACK: Advice(
        "One turn adds more blocks than the provider looks back",
        "Keep a second marker where the previous request ended.",
        handled=True,
    ),
    Cause.TOO_SHORT: Advice(
        "The prefix is below the model's minimum",
        "Move more of the fixed text ahead of what varies, or use a model with a lower minimum.",
    ),
    Cause.EXPIRED: Advice(
        "The entry expired during a pause",
        "Use the long lifetime where pauses fit in it, or renew the entry before it expires.",
        flag="--keep-warm",
    ),
    Cause.PARALLEL: Advice(
        "Parallel requests on a cold prefix",
        "Send one request first, and the rest when its response starts.",
        flag="--coalesce",
    ),
    Cause.SETTING: Advice(
        "A setting that the cache depends on changed",
        "Keep effort, thinking, tool choice and the like the same through a conversation.",
    ),
    Cause.MODEL: Advice("The model changed", "Keep one model through a conversation: each has a cache of its own."),
    Cause.CACHE_KEY: Advice(
        "The cache key changed", "Give requests that share a prefix the same prompt_cache_key.", flag="--share"
    ),
    Cause.SCOPE: Advice(
        "The prefix is cached in another workspace",
        "Send these requests through one workspace. If the keys already share one, list them as one scope.",
    ),
    Cause.WARM_UP: Advice(
        "The warm-up did not match",
        "Warm with a request that has the same tools, system prompt and settings as the real ones.",
    ),
    Cause.PROVIDER: Advice(
        "Nothing changed: the provider missed",
        "The request is not at fault. Providers evict entries and route to other machines, so expect a few of these.",
    ),
}
