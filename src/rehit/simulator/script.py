"""How tests and examples choose what the simulated model says."""

from collections.abc import Callable, Sequence

from msgspec import Struct

from rehit.prompt import Json


class ToolCall(Struct, frozen=True):
    name: str
    arguments: dict[str, Json] = {}


class Answer(Struct, frozen=True):
    text: str = ""
    calls: Sequence[ToolCall] = ()


Script = Callable[[Json], Answer | str]
"""Takes the decoded request body. A string stands for an answer of text alone."""
