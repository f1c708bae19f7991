"""Remembers how gaps were divided into parts, since most differ from an earlier request's only in their digits."""

from collections.abc import Sequence

from rehit.plan.text.parts import Marked, Part, parts_of
from rehit.plan.text.spans import Span
from rehit.recent import Recent

_ANY_DIGIT = bytes.maketrans(b"123456789", b"0" * 9)


class Shapes:
    def __init__(self) -> None:
        self._parts: Recent[int, list[list[Part]]] = Recent(20_000, lambda gaps: sum(map(len, gaps)))

    def parts(self, template: int, text: str, gaps: Sequence[Span], marked: Marked, now: float) -> list[list[Part]]:
        """Return the parts of each gap. `template` stands for the family and the text around the gaps."""
        shapes = [text[start:end].encode().translate(_ANY_DIGIT) for start, end in gaps]
        key = hash((template, *shapes, *marked.declared, None, *marked.kept))
        return self._parts.get(key) or self._parts.put(key, [parts_of(text, gap, marked, now) for gap in gaps])
