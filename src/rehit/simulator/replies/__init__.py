"""Replies in each wire format. Every module has `whole(draft)` and `stream(draft)`."""

from collections.abc import Callable, Iterator

from rehit.prompt import Json, WireName
from rehit.simulator.replies import anthropic, chat, gemini, responses
from rehit.simulator.replies.draft import Draft

WRITERS: dict[WireName, tuple[Callable[[Draft], Json], Callable[[Draft], Iterator[bytes]]]] = {
    "anthropic": (anthropic.whole, anthropic.stream),
    "chat": (chat.whole, chat.stream),
    "responses": (responses.whole, responses.stream),
    "gemini": (gemini.whole, gemini.stream),
}
