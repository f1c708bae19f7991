"""What OpenAI's two formats share: the system prompt is a leading run of messages, and cache options are alike."""

from rehit.prompt import Role, SystemText
from rehit.providers.rules import CacheRules
from rehit.wire.document import Document
from rehit.wire.format import system_texts
from rehit.wire.markers import CLAUDE_FIELD, OPENAI_OPTIONS, implicit_lifetime, lifetime_on

ROLES = {
    "system": Role.SYSTEM,
    "developer": Role.SYSTEM,
    "user": Role.USER,
    "assistant": Role.ASSISTANT,
    "tool": Role.TOOL,
    "function": Role.TOOL,
}
SETTINGS = ("prompt_cache_key", "parallel_tool_calls", "service_tier")


def leading_system(document: Document, field: str, start: int, tokenizer: str) -> tuple[list[SystemText], int]:
    """Read the system messages from `start` on. Return their blocks, and the index of the first other message."""
    system: list[SystemText] = []
    index = start
    while index < len(document.at((field,))) and _is_system(document, field, index):
        system += system_texts(document, (field, index, "content"), tokenizer, holder=(field, index))
        index += 1
    return system, index


def automatic_marker(document: Document, rules: CacheRules) -> int:
    if rules.matching == "message_ends":
        return implicit_lifetime(document.plain(OPENAI_OPTIONS))
    return lifetime_on({CLAUDE_FIELD: document.plain(CLAUDE_FIELD)})


def _is_system(document: Document, field: str, index: int) -> bool:
    message = document.at((field, index))
    if "role" not in message or "content" not in message:
        return False
    return document.at((field, index, "role")) in ("system", "developer")
