"""A template without its text. Another replica fills it in from the requests that it has in hand."""

from collections.abc import Sequence
from functools import lru_cache

from rehit.digests import checksum
from rehit.plan.template import Template, Units
from rehit.plan.text.delimited import delimited
from rehit.plan.text.spans import Span, units

Sketch = tuple[int, ...]
"""For each unit of the shared text, its checksum and length in one number; 0 for a gap."""

UNKNOWN = "\0"
"""Stands for each character of a unit that has not been seen here."""
_LENGTH_BITS = 24


def sketch_of(fixed: Units) -> Sketch:
    return tuple([0 if unit is None else _print_of(unit) for unit in fixed])


def blank(sketch: Sketch) -> Units:
    return [UNKNOWN * (each % 2**_LENGTH_BITS) if each else None for each in sketch]


def filled_in(fixed: Units, sketch: Sketch, text: str, cuts: Sequence[Span]) -> Units:
    found = _units_by_print(text, tuple(cuts))
    return [found.get(each, unit) for each, unit in zip(sketch, fixed, strict=True)]


def is_complete(fixed: Units) -> bool:
    return not any(unit and unit[0] == UNKNOWN for unit in fixed)


def template_from(fixed: Units) -> Template:
    runs: list[list[str]] = [[]]
    for unit in fixed:
        if unit is None:
            runs.append([])
        else:
            runs[-1].append(unit)
    return Template(tuple(map("".join, runs)))


@lru_cache(2)
def _units_by_print(text: str, cuts: tuple[Span, ...]) -> dict[int, str]:
    """A gap may begin or end in mid-sentence, at the edge of a delimited block."""
    blocks = [block[:2] for block in delimited(text, 0, len(text))]
    spans = {*units(text, cuts), *(units(text, [*cuts, *blocks]) if blocks else ())}
    return {_print_of(text[start:end]): text[start:end] for start, end in spans}


def _print_of(unit: str) -> int:
    return checksum(unit) << _LENGTH_BITS | min(len(unit), 2**_LENGTH_BITS - 1)
