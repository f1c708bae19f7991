"""Reads a timing trace, and puts its requests on one clock."""

import csv
import gzip
import re
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from rehit.errors import UserError

COLUMNS = ("session", "time", "input_tokens", "reusable_prefix_tokens")
_BETWEEN_TRACES = 86_400
_SUM = re.compile(r"(?:grand |sub)?totals?:?|sum|합계|총계", re.IGNORECASE)


class Call(NamedTuple):
    time: float
    session: str
    tokens: int
    reusable: int


def read_trace(path: Path) -> list[Call]:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig", newline="") as file:
            calls = sorted(_calls(path, file.readlines()), key=lambda call: call.time)
    except UnicodeDecodeError:
        raise UserError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except (OSError, EOFError, zlib.error, csv.Error) as error:
        raise UserError(f"{path}: {getattr(error, 'strerror', None) or error}") from None
    if not calls:
        raise UserError(f"{path}: the trace holds no requests")
    return calls


def one_after_another(calls: Sequence[Call]) -> list[Call]:
    """If every trace starts at time zero, their overlap is not real. `NAME/subN` belongs to the trace `NAME`."""
    traces: dict[str, list[Call]] = {}
    for call in calls:
        traces.setdefault(call.session.partition("/")[0], []).append(call)
    if any(trace[0].time for trace in traces.values()):
        return list(calls)
    ordered: list[Call] = []
    for trace in traces.values():
        start = ordered[-1].time + _BETWEEN_TRACES if ordered else 0
        ordered += [call._replace(time=call.time + start) for call in trace]
    return ordered


def _calls(path: Path, lines: Sequence[str]) -> Iterator[Call]:
    start = next((index for index, line in enumerate(lines) if "tokens" in line.lower() and "time" in line.lower()), 0)
    header = lines[start] if lines else ""
    rows = csv.reader(lines[start:], delimiter=max(",;\t|", key=header.count), skipinitialspace=True)
    names = ["_".join(name.lower().split()) for name in next(rows, [])]
    if missing := [name for name in COLUMNS if name not in names]:
        raise UserError(f"{path}: line {start + 1}: a timing trace needs the column {missing[0]}")
    for row in rows:
        if any(cell.strip() for cell in row):
            try:
                yield _call(dict(zip(names, map(str.strip, row), strict=False)))
            except ValueError as error:
                raise UserError(f"{path}: line {start + rows.line_num}: {error}") from None


def _call(row: Mapping[str, str]) -> Call:
    time = _number(row, "time", r"\d+(\.\d+)?([eE][+-]?\d\d?)?")
    tokens, reusable = (int(_number(row, name, r"\d+(\.00?)?")) for name in COLUMNS[2:])
    if not row.get("session"):
        raise ValueError("session is empty")
    if _SUM.fullmatch(row["session"]):
        raise ValueError(f"{row['session']!r} looks like a sum of the rows; delete that row, or rename the session")
    if reusable > tokens:
        raise ValueError("token counts disagree: reusable_prefix_tokens is more than input_tokens")
    return Call(time, row["session"], tokens, reusable)


def _number(row: Mapping[str, str], name: str, pattern: str) -> float:
    """Separators are refused, since 12.500 may be twelve thousand or twelve and a half."""
    cell = row.get(name, "")
    if len(cell) > 30 or not re.fullmatch(pattern, cell):
        raise ValueError(f"{name} is {cell[:40]!r}; write a plain number, such as 1234")
    return float(cell)
