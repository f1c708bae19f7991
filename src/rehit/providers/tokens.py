"""Token counts without a tokenizer: a weighted sum of what a few passes at C speed can count.

Most ASCII tokens are one word, number or run of punctuation, so runs say far more than length does. Other scripts
are counted by the character. docs/calibration.md says where the weights come from and how close they get.
"""

import string
from typing import NamedTuple

from rehit.recent import Recent

# A bit for each kind of run. A capital has two, so that `camelCase` is more than one run.
_LETTER, _DIGIT, _PUNCTUATION, _NEWLINE, _CAPITAL = 1, 2, 4, 8, 16
_KINDS = {
    string.ascii_lowercase: _LETTER,
    string.ascii_uppercase: _LETTER | _CAPITAL,
    string.digits: _DIGIT,
    string.punctuation: _PUNCTUATION,
    "\n": _NEWLINE,
}
_KIND_OF_BYTE = bytes(next((bits for chars, bits in _KINDS.items() if chr(b) in chars), 0) for b in range(256))
_ASCII_AND_TRAILING_BYTES = bytes(range(0xC0))
# The passes are quicker over a slice that stays in the processor's cache than over a megabyte.
_SLICE = 16_384
_PASSAGE = 1500
_passages: Recent[int, float] = Recent(8_000)


class _Ascii(NamedTuple):
    """Tokens for each run, and on top of that for each character, digit and punctuation mark."""

    run: float
    character: float
    digit: float
    punctuation: float


class _Scripts(NamedTuple):
    """Tokens for each character outside ASCII."""

    accented_latin: float
    greek: float
    cyrillic: float
    hebrew_arabic: float
    indic_thai: float
    vietnamese: float
    kana: float
    han: float
    hangul: float
    symbol: float = 1.0
    emoji: float = 2.0


# The first byte of a character in UTF-8 tells its script well enough.
_FIRST_BYTES = {
    "accented_latin": range(0xC2, 0xCD),
    "greek": range(0xCD, 0xD0),
    "cyrillic": range(0xD0, 0xD5),
    "hebrew_arabic": range(0xD5, 0xE0),
    "indic_thai": range(0xE0, 0xE1),
    "vietnamese": range(0xE1, 0xE2),
    "kana": range(0xE3, 0xE4),
    "han": range(0xE4, 0xEA),
    "hangul": range(0xEA, 0xEE),
    "emoji": range(0xF0, 0xF5),
}
_SCRIPT_OF_BYTE = bytes(
    _Scripts._fields.index(next((script for script, first in _FIRST_BYTES.items() if b in first), "symbol"))
    for b in range(256)
)


class _Weights(NamedTuple):
    text: _Ascii
    tool: _Ascii
    """Providers render a tool's schema in a form of their own, which is longer or shorter than the JSON."""
    scripts: _Scripts
    turn: int
    call: int
    scale: float = 1.0
    """Applies to ASCII only."""
    signature: float = 0.0
    """Tokens for each character of a signature, where the reasoning inside it is billed as input."""


_CLAUDE = _Weights(
    text=_Ascii(run=0.895, character=0.015, digit=0.236, punctuation=0.187),
    tool=_Ascii(run=0.735, character=0.015, digit=0.236, punctuation=1.0),
    scripts=_Scripts(1.9, 1.3, 0.54, 1.1, 1.5, 1.6, kana=0.92, han=0.85, hangul=1.23),
    turn=4,
    call=27,
)
_OPENAI = _Weights(
    text=_Ascii(run=0.757, character=0.028, digit=0.341, punctuation=0.082),
    tool=_Ascii(run=0.853, character=0.015, digit=0.342, punctuation=-0.078),
    scripts=_Scripts(0.5, 0.39, 0.25, 0.37, 0.37, 0.0, kana=0.63, han=0.67, hangul=0.63),
    turn=3,
    call=3,
)
_GEMINI = _Weights(
    text=_Ascii(run=0.842, character=0.017, digit=0.608, punctuation=0.081),
    tool=_Ascii(run=0.66, character=0.015, digit=0.608, punctuation=0.519),
    scripts=_OPENAI.scripts,
    turn=0,
    call=0,
)
TOKENIZERS = {
    "claude": _CLAUDE,
    "claude-4.7": _CLAUDE._replace(scale=1.3),
    "openai": _OPENAI,
    "gemini": _GEMINI,
    "gemini-3": _GEMINI._replace(signature=0.2),
    # Chat templates show a tool as its JSON.
    "generic": _Weights(
        text=_GEMINI.text,
        tool=_GEMINI.text,
        scripts=_Scripts(1.4, 0.52, 0.29, 0.48, 0.5, 0.35, kana=0.6, han=0.57, hangul=0.77),
        turn=4,
        call=10,
    ),
}


def estimate(text: str, tokenizer: str) -> int:
    weights = TOKENIZERS[tokenizer]
    return _rounded(_count(text, weights.text, weights))


def estimate_recurring(text: str, tokenizer: str) -> int:
    """The same for a text that comes again with a few lines changed, so that only those are counted again."""
    weights, start, total = TOKENIZERS[tokenizer], 0, 0.0
    while start < len(text):
        # Cutting at a line's end finds the same passages again when the text ahead of them has grown.
        end = text.find("\n", start + _PASSAGE) + 1 or len(text)
        passage, start = text[start:end], end
        key = hash((passage, tokenizer))
        total += _passages.get(key) or _passages.put(key, _count(passage, weights.text, weights))
    return _rounded(total)


def estimate_tool(definition_json: str, tokenizer: str) -> int:
    weights = TOKENIZERS[tokenizer]
    return _rounded(_count(definition_json, weights.tool, weights))


def estimate_signature(signature: str, tokenizer: str) -> int:
    """Tokens of the hidden reasoning that a thought signature brings back into the prompt."""
    return round(len(signature) * TOKENIZERS[tokenizer].signature)


def turn_overhead(tokenizer: str) -> int:
    """Tokens that frame a message."""
    return TOKENIZERS[tokenizer].turn


def call_overhead(tokenizer: str) -> int:
    """Tokens that frame a tool call or a tool result."""
    return TOKENIZERS[tokenizer].call


def _rounded(count: float) -> int:
    return max(1, round(count)) if count else 0


def _count(text: str, each: _Ascii, weights: _Weights) -> float:
    if len(text) > _SLICE:
        return sum(_count(text[start : start + _SLICE], each, weights) for start in range(0, len(text), _SLICE))
    data = text.encode("utf-8", "surrogatepass")
    scripts = b"" if text.isascii() else data.translate(_SCRIPT_OF_BYTE, _ASCII_AND_TRAILING_BYTES)
    kinds = data.translate(_KIND_OF_BYTE)
    in_ascii = (
        each.run * _count_runs(kinds)
        + each.character * (len(text) - len(scripts))
        + each.digit * kinds.count(_DIGIT)
        + each.punctuation * kinds.count(_PUNCTUATION)
    )
    return in_ascii * weights.scale + (_count_scripts(scripts, weights.scripts) if scripts else 0)


def _count_runs(kinds: bytes) -> int:
    """A kind's bit differs from the same bit of the byte before it twice a run: at its start and after its end."""
    bits = int.from_bytes(kinds, "little")
    return (bits ^ (bits << 8)).bit_count() // 2


def _count_scripts(scripts: bytes, weights: _Scripts) -> float:
    # Finding that a script is absent is many times quicker than counting it.
    return sum([weight * scripts.count(script) for script, weight in enumerate(weights) if script in scripts])
