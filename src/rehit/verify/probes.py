"""A question with a known answer, and how one is made from a line of a prompt."""

import re
import unicodedata
from collections.abc import Iterable

from msgspec import Struct

from rehit.plan.text.spans import BLOCK_END

_MARKUP = re.compile(rf"</?[A-Za-z][^<>\n]{{0,80}}>|{BLOCK_END}")
_LABELLED = re.compile(r"([^\W\d][^:：\n]{1,40}?)(?:: |：)\s*(.+)")
_TIME_OF_DAY = re.compile(r"(?<![\d:])\d\d?:\d\d")
_WORD = re.compile(r"\w+(?:[-./@]\w+)*")
_LONGEST_LINE = 300
_SHORT_VALUE_WORDS = 3


class Probe(Struct, frozen=True):
    question: str
    expected: tuple[str, ...]
    """An answer is right if it holds any of these."""
    source: str = "file"

    def is_answered_by(self, answer: str) -> bool:
        text = _folded(answer)
        return any(re.search(_as_whole_words(_folded(each)), text) for each in self.expected)


def probes_from(texts: Iterable[str], source: str, most: int) -> list[Probe]:
    """Labelled values come first, since they make the plainest questions."""
    lines = [
        line.replace("**", "").strip(" \t-*•#")[:_LONGEST_LINE]
        for text in texts
        for line in _MARKUP.sub("\n", text).splitlines()
    ]
    made = [_about_label(line, source) for line in lines] + [
        _with_gap(line, source) for line in lines if not _LABELLED.fullmatch(line)
    ]
    fair = {probe.question: probe for probe in made if probe and not probe.is_answered_by(probe.question)}
    return list(fair.values())[:most]


def _about_label(line: str, source: str) -> Probe | None:
    if not (found := _LABELLED.fullmatch(line)):
        return None
    label, value = found[1].strip(), found[2]
    if not _TIME_OF_DAY.search(value) and len(value.split()) > _SHORT_VALUE_WORDS:
        return _with_gap(line, source, start=found.start(2))
    key = _key_part(value)
    return Probe(f"What is the {label.lower()}?", (key[0],), source) if key else None


def _with_gap(line: str, source: str, start: int = 0) -> Probe | None:
    key = _key_part(line, start)
    if key is None or len(line) - len(key[0]) < 8:
        return None
    quoted = f"{line[: key.start()]}___{line[key.end() :]}"
    return Probe(f'Fill in the gap, exactly as you were told it: "{quoted}"', (key[0],), source)


def _key_part(text: str, start: int = 0) -> re.Match[str] | None:
    """The part that is hardest to guess, and least likely to be reworded."""
    words = list(_WORD.finditer(text, start))
    return _TIME_OF_DAY.search(text, start) or max(
        words,
        key=lambda word: (any(map(str.isdigit, word[0])), word.start() > 0 and word[0][0].isupper(), len(word[0])),
        default=None,
    )


def _folded(text: str) -> str:
    text = " ".join(unicodedata.normalize("NFKC", text).casefold().replace("’", "'").split())
    text = re.sub(r"(?<=\d),(?=\d{3}(?!\d))", "", text)
    return re.sub(r"(?<![\d:])0(?=\d:\d\d)", "", text)


def _as_whole_words(expected: str) -> str:
    """So that 12 is not found in 3127. Scripts without spaces, and Korean particles, must still match."""
    before = r"(?<!\d)(?<!\d\.)" if expected[:1].isdigit() else "(?<![a-z])" if expected[:1].isascii() else ""
    after = r"(?!\d|\.\d*[1-9])" if expected[-1:].isdigit() else "(?![a-z])" if expected[-1:].isascii() else ""
    return before + re.escape(expected) + after
