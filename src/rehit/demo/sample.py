"""A sample request, described once for every wire format."""

from typing import Literal

from msgspec import Struct

from rehit.prompt import Json

Caching = Literal["none", "usual", "careful"]
"""The author's markers: none; the end of the system prompt and of the request, on Claude; or only what comes back."""


class Tool(Struct, frozen=True):
    name: str
    description: str
    parameters: Json


class Call(Struct, frozen=True):
    id: str
    name: str
    arguments: Json
    result: str


class Said(Struct, frozen=True):
    """A user's turn, in one or more blocks."""

    texts: tuple[str, ...]


class Answer(Struct, frozen=True):
    """The model's turn, with the results of any calls that it made."""

    text: str = ""
    calls: tuple[Call, ...] = ()
    signature: str = ""
    """Of the reasoning that the app sends back with it, in the Anthropic format."""


class Sample(Struct, frozen=True, kw_only=True):
    time: float
    session: str
    system: tuple[str, ...]
    turns: tuple[Said | Answer, ...]
    tools: tuple[Tool, ...] = ()
    late: str = ""
    """Text that closes this request and is left out of the next."""
    caching: Caching = "none"
    continues: bool = True
    """A later request may extend this one."""
