"""Reads the user's questions and expected answers, from a table or from JSON."""

import csv
import io
import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from rehit.errors import UserError
from rehit.prompt import Json
from rehit.replay.records import RecordFile
from rehit.verify.probes import Probe

_QUESTION = ("question", "questions", "q")
_EXPECTED = ("expected", "expectedanswer", "expectedanswers", "answer", "answers", "a")
_OPENS_AS_JSON = re.compile(r"\s*(?:(?:#|//|```).*\n\s*)*(?:\[\s*)?[{\]]")
_DELIMITERS = ",;\t|"

_Row = tuple[int, Json, Json]
"""The line, the question and the expected answer."""


def read_questions(path: Path) -> list[Probe]:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise UserError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None
    rows = _json_rows(path) if _OPENS_AS_JSON.match(text) else _table_rows(path, text)
    probes = [_probe(path, *row) for row in rows]
    if not probes:
        raise UserError(f"{path}: it holds no questions")
    return probes


def _probe(path: Path, line: int, question: Json, expected: Json) -> Probe:
    if not isinstance(question, str) or not question.strip():
        raise UserError(f"{path}, line {line}: there is no question")
    given = expected if isinstance(expected, list) else [expected]
    answers = tuple(text for each in given if isinstance(each, str | int) and (text := str(each).strip()))
    if not answers:
        raise UserError(f"{path}, line {line}: there is no expected answer")
    return Probe(" ".join(question.split()), answers)


def _json_rows(path: Path) -> Iterator[_Row]:
    for line, fields in RecordFile(path):
        # A number is kept as it was written, since it is looked for as text.
        record = {name: json.loads(bytes(value), parse_float=str) for name, value in fields.items()}
        inner = _named(record, _QUESTION)
        for each in inner if isinstance(inner, list) else [record]:
            fields = each if isinstance(each, dict) else {}
            yield line, _named(fields, _QUESTION), _named(fields, _EXPECTED)


def _named(record: Mapping[str, Json], names: tuple[str, ...]) -> Json:
    return next((value for name, value in record.items() if _bare(name) in names), None)


def _table_rows(path: Path, text: str) -> Iterator[_Row]:
    """The header gives the delimiter, and whatever stands above it is a title."""
    lines = io.StringIO(text).readlines()
    start, delimiter, header = _find_header(path, lines)
    reader = csv.reader(lines[start + 1 :], delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            line, filled = start + 1 + reader.line_num, [cell for cell in cells if cell.strip()]
            if not filled or [_bare(cell) for cell in cells] == header or lines[line - 1].startswith(("#", "```")):
                continue
            if any(cell.strip() for cell in cells[len(header) :]):
                raise UserError(f"{path}, line {line}: too many columns; put text that holds {delimiter!r} in quotes")
            row = dict(zip(header, cells, strict=False))
            yield line, _named(row, _QUESTION), (_named(row, _EXPECTED) or "").split("|")
    except csv.Error as error:
        raise UserError(f"{path}, line {start + 1 + reader.line_num}: check its quotes ({error})") from None


def _find_header(path: Path, lines: list[str]) -> tuple[int, str, list[str]]:
    for number, line in enumerate(lines):
        for delimiter in _DELIMITERS:
            header = [_bare(cell) for cell in line.split(delimiter)]
            if set(header) & set(_QUESTION) and set(header) & set(_EXPECTED):
                return number, delimiter, header
    raise UserError(
        f"{path}: expected a header row with the columns `question` and `expected`, or JSON with those keys"
    )


def _bare(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()
