"""The only ways in which a body is changed. Each edit can be undone, and prompt text is moved, never copied or held."""

import copy
from collections.abc import Iterable, Sequence

from msgspec import UNSET, Raw, Struct

from rehit.prompt import Json, Path
from rehit.wire.document import Document


class Put(Struct, frozen=True):
    """Set a field, such as a marker. `UNSET` stands for its absence."""

    path: Path
    old: Json
    new: Json

    def apply(self, document: Document) -> None:
        parent = document.at(self.path[:-1])
        if self.new is UNSET:
            del parent[self.path[-1]]
        else:
            parent[self.path[-1]] = copy.copy(self.new)

    def undo(self, document: Document) -> None:
        Put(self.path, self.new, self.old).apply(document)


class Insert(Struct, frozen=True):
    """Add an empty block or message to a list."""

    path: Path
    empty: Json

    def apply(self, document: Document) -> None:
        document.at(self.path[:-1]).insert(self.path[-1], _fresh(self.empty))

    def undo(self, document: Document) -> None:
        del document.at(self.path[:-1])[self.path[-1]]


class Remove(Struct, frozen=True):
    """Take a block or message that has been emptied out of its list."""

    path: Path
    empty: Json

    def apply(self, document: Document) -> None:
        Insert(self.path, self.empty).undo(document)

    def undo(self, document: Document) -> None:
        Insert(self.path, self.empty).apply(document)


class Nest(Struct, frozen=True):
    """Turn a string into the one-item list that it stands for: `[shell | {field: string}]`."""

    path: Path
    shell: dict[str, str]
    field: str

    def apply(self, document: Document) -> None:
        document.at(self.path[:-1])[self.path[-1]] = [{**self.shell, self.field: document.at(self.path)}]

    def undo(self, document: Document) -> None:
        document.at(self.path[:-1])[self.path[-1]] = document.at((*self.path, 0, self.field))


class Write(Struct, frozen=True):
    """Put words of our own, such as a placeholder, into a string."""

    path: Path
    offset: int
    words: str

    def apply(self, document: Document) -> None:
        _splice(document, self.path, self.offset, 0, self.words)

    def undo(self, document: Document) -> None:
        _splice(document, self.path, self.offset, len(self.words), "")


class Erase(Struct, frozen=True):
    """Take out the white space around a value that has moved."""

    path: Path
    offset: int
    space: str

    def apply(self, document: Document) -> None:
        Write(self.path, self.offset, self.space).undo(document)

    def undo(self, document: Document) -> None:
        Write(self.path, self.offset, self.space).apply(document)


class Carry(Struct, frozen=True):
    """Move a span from one string to another."""

    source: Path
    start: int
    length: int
    target: Path
    offset: int

    def apply(self, document: Document) -> None:
        _splice(document, self.target, self.offset, 0, _splice(document, self.source, self.start, self.length, ""))

    def undo(self, document: Document) -> None:
        Carry(self.target, self.offset, self.length, self.source, self.start).apply(document)


class Permute(Struct, frozen=True):
    """Reorder a list, or the keys of an object: position `i` gets what was at `order[i]`."""

    path: Path
    order: Sequence[int]

    def apply(self, document: Document) -> None:
        node = document.at(self.path)
        if isinstance(node, list):
            node[:] = [node[index] for index in self.order]
            return
        items = list(node.items())
        node.clear()
        node.update(items[index] for index in self.order)

    def undo(self, document: Document) -> None:
        Permute(self.path, sorted(range(len(self.order)), key=self.order.__getitem__)).apply(document)


Edit = Put | Insert | Remove | Nest | Write | Erase | Carry | Permute


class Draft(Document):
    """A body on its way upstream, with the edits made so far."""

    def __init__(self, body: bytes) -> None:
        super().__init__(body)
        self.edits: list[Edit] = []

    def make(self, edit: Edit) -> None:
        edit.apply(self)
        self.edits.append(edit)

    def put(self, path: Path, value: Json) -> None:
        old = self.at(path) if path[-1] in self.at(path[:-1]) else UNSET
        self.make(Put(path, old, value))

    def substitute(self, path: Path, edited: Raw, edits: Iterable[Permute]) -> None:
        """Put in a value that the same edits, relative to `path`, gave on an earlier request."""
        self.at(path[:-1])[path[-1]] = edited
        self.edits += [Permute((*path, *edit.path), edit.order) for edit in edits]


def restore(rewritten: bytes, edits: Iterable[Edit]) -> bytes:
    """Return the JSON that the caller sent, rebuilt from the text of what went upstream."""
    document = Document(rewritten)
    for edit in reversed(list(edits)):
        edit.undo(document)
    return document.encode()


def _splice(document: Document, path: Path, start: int, length: int, new: str) -> str:
    text: str = document.at(path)
    document.at(path[:-1])[path[-1]] = text[:start] + new + text[start + length :]
    return text[start : start + length]


def _fresh(value: Json) -> Json:
    """Copy the containers, so that later edits do not change an earlier edit's record."""
    if isinstance(value, dict):
        return {key: _fresh(item) for key, item in value.items()}
    return [_fresh(item) for item in value] if isinstance(value, list) else value
