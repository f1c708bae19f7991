"""System messages in mid-conversation, converted before a LangChain model merges or drops them."""

from collections import defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from rehit.plan.late_system import CLOSE, OPEN, Host, find_hosts
from rehit.plan.text.tags import disarmed
from rehit.prompt import Json, Role

if TYPE_CHECKING:
    from langchain_core.messages import BaseMessage

_ROLES = {
    "system": Role.SYSTEM,
    "developer": Role.SYSTEM,
    "human": Role.USER,
    "user": Role.USER,
    "tool": Role.TOOL,
    "function": Role.TOOL,
}


def carry_system_messages(messages: Iterable[Any]) -> "list[BaseMessage]":
    """Return the messages with each system message but the opening ones carried as context in a user turn.

    Takes anything that LangChain takes as a list of messages, and changes none of them.
    """
    from langchain_core.messages import HumanMessage, convert_to_messages

    given = convert_to_messages(messages)
    roles = [_role(message) for message in given]
    opening = next((index for index, role in enumerate(roles) if role is not Role.SYSTEM), len(roles))
    turns, roles = given[opening:], roles[opening:]
    context: defaultdict[Host, list[Json]] = defaultdict(list)
    for index, host in find_hosts(roles).items():
        context[host] += _as_context(turns[index].content)

    carried = given[:opening]
    for index, (message, role) in enumerate(zip(turns, roles, strict=True)):
        ahead, behind = context[Host(index, ahead=True)], context[Host(index)]
        if role is Role.USER and (ahead or behind):
            carried.append(message.model_copy(update={"content": _joined([*ahead, *_parts(message.content), *behind])}))
            continue
        if role is not Role.SYSTEM:
            carried.append(message)
        if behind:
            carried.append(HumanMessage(_joined(behind)))
    return carried


def _role(message: "BaseMessage") -> Role:
    name = getattr(message, "role", message.type)
    return _ROLES.get(name.removesuffix("MessageChunk").lower(), Role.ASSISTANT)


def _parts(content: Json) -> list[Json]:
    return [part for part in ([content] if isinstance(content, str) else content) if part]


def _as_context(content: Json) -> list[Json]:
    """Parts that are not text, such as images, travel as they are."""
    parts: list[Json] = []
    for part in _parts(content):
        text = part if isinstance(part, str) else part.get("text") if part.get("type") == "text" else None
        if text is None:
            parts.append(part)
        elif text.strip():
            framed = OPEN + disarmed(text) + CLOSE
            parts.append(framed if isinstance(part, str) else {**part, "text": framed})
    return parts


def _joined(parts: list[Json]) -> Json:
    if all(isinstance(part, str) for part in parts):
        return "\n\n".join(parts)
    return [{"type": "text", "text": part} if isinstance(part, str) else part for part in parts]
