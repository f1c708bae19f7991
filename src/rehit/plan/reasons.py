"""Why a request was changed, or was not. The ledger stores these values and reports print their meaning."""

from enum import StrEnum


class Change(StrEnum):
    MOVED_DECLARED = "moved-declared"
    MOVED_RECOGNISED = "moved-recognised"
    MOVED_LEARNED = "moved-learned"
    KEPT_LAYOUT = "kept-layout"
    SPLIT = "split"
    SORTED_TOOLS = "sorted-tools"
    KEY_ORDER = "key-order"
    MARKED = "marked"
    LENGTHENED = "lengthened"
    UNMARKED = "unmarked"
    CARRIED_SYSTEM = "carried-system"
    SHARED = "shared"
    POOLED_KEY = "pooled-key"
    EXPLICIT_CACHE = "explicit-cache"
    OMITTED_SYSTEM = "omitted-system"


class Restraint(StrEnum):
    NONE = ""
    UNREADABLE = "unreadable"
    MODE = "mode"
    HOLDOUT = "holdout"
    SUBSCRIPTION = "subscription"
    PROVIDER_HISTORY = "provider-history"
    MAY_BE_STORED = "may-be-stored"
    STATEFUL = "stateful"
    NO_CACHE = "no-cache"
    TOO_SHORT = "too-short"
    CLAUDE_CODE = "claude-code"
    BOUND_REASONING = "bound-reasoning"
    SIGNED_UNSEEN = "signed-unseen"
    SHARE_BOUND = "share-needs-rewrite-signed"
    SHARE_LATE = "began-unshared"
    SHARE_COMPACTED = "share-compacted"
    HOLDS_TAG = "holds-tag"
    PROSE = "prose"
    TOOL_LOOP = "tool-loop"
    BUDGET = "budget"
    REFUSED = "refused"
    STORE = "store"
    FAILED = "failed"


MEANINGS: dict[str, str] = {
    Change.MOVED_DECLARED: "moved a declared slot out of the shared system prompt",
    Change.MOVED_RECOGNISED: "moved a clock or machine item out of the shared system prompt",
    Change.MOVED_LEARNED: "moved text that was seen to vary out of the shared system prompt",
    Change.KEPT_LAYOUT: "repeated the layout of an earlier request, which this one extends",
    Change.SPLIT: "split a block where prompts branch, so that its shared start can be marked",
    Change.SORTED_TOOLS: "sorted tools and enum values, whose order was seen to change",
    Change.KEY_ORDER: "restored the key order first seen in a tool or a past call",
    Change.MARKED: "added a marker where a later request is likely to read",
    Change.LENGTHENED: "chose the long lifetime, since such prefixes come back after pauses",
    Change.UNMARKED: "dropped a cache write that would not have been read",
    Change.CARRIED_SYSTEM: "carried a system message that this model would refuse as context in a user turn",
    Change.OMITTED_SYSTEM: "left out an unchanged system prompt, which this upstream is declared to keep",
    Change.EXPLICIT_CACHE: "read the system prompt and tools from an explicit cache",
    Change.SHARED: "separated this machine's text from the prefix that a team has in common",
    Change.POOLED_KEY: "replaced a per-session prompt_cache_key with one that a team has in common",
    Restraint.UNREADABLE: "the body could not be read, so it went out as it came",
    Restraint.MODE: "--mode does not allow more",
    Restraint.HOLDOUT: "--holdout drew this conversation, so it went out as it came",
    Restraint.SUBSCRIPTION: "subscription logins are only observed",
    Restraint.PROVIDER_HISTORY: "the provider keeps this conversation's history",
    Restraint.MAY_BE_STORED: "a value moved into `input` could stay in stored history; send store: false",
    Restraint.STATEFUL: "the upstream is declared stateful, where a moved value would stay for good",
    Restraint.NO_CACHE: "this model has no prompt cache",
    Restraint.TOO_SHORT: "the prompt is below the model's minimum for caching",
    Restraint.CLAUDE_CODE: "Claude Code's text is left unchanged",
    Restraint.BOUND_REASONING: "this model binds reasoning to its text, or is unknown and may; see --rewrite-signed",
    Restraint.SIGNED_UNSEEN: "a signed conversation that began elsewhere gets markers only",
    Restraint.SHARE_BOUND: "not shared, because this model binds reasoning to the text before it; add --rewrite-signed",
    Restraint.SHARE_LATE: "not shared, because this signed conversation began without sharing",
    Restraint.SHARE_COMPACTED: "not shared, because the provider's compaction would drop the machine's details",
    Restraint.HOLDS_TAG: "the request has a <context> tag of its own, so nothing moved into its turns",
    Restraint.PROSE: "instructions change from turn to turn and must stay in the system prompt",
    Restraint.TOOL_LOOP: "a changing value cannot safely follow these tool results",
    Restraint.BUDGET: "the loss budget is spent",
    Restraint.REFUSED: "the upstream refused a change, so the original went out",
    Restraint.STORE: "the layout store could not be used",
    Restraint.FAILED: "rehit failed while planning, so the original went out",
}
