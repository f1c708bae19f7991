"""A broken rule, and the walk over a message's parts that all checks share."""

from collections.abc import Iterator
from typing import NamedTuple

from rehit.prompt import Json

Placed = tuple[str, Json]
"""A part of a request, after its path."""


class Fault(NamedTuple):
    path: str
    cause: str
    """The same for every breach of one rule, and free of prompt text."""

    def __str__(self) -> str:
        return f"{self.path}: {self.cause}"


def parts_of(content: Json) -> list[Json]:
    """A string stands for one text part."""
    if isinstance(content, str):
        return [{"type": "text", "text": content}] if content else []
    return content or []


def placed(path: str, content: Json) -> Iterator[Placed]:
    for index, part in enumerate(parts_of(content)):
        yield f"{path}.{index}", part
