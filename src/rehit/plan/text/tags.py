"""Finds and disarms what a model could take for one of our tags. Other angle brackets are left alone."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

OUR_TAGS = ("context", "user_message")
ESCAPED_BRACKET = "&lt;"

_OPENERS = "<＜﹤‹〈\u2329⟨˂ᐸ❮"
_BRACKET = re.compile(f"[{_OPENERS}]([^{_OPENERS}]*)")
# Cyrillic and Greek letters, closing brackets and slashes.
_LOOK_ALIKES = str.maketrans("асеорхѕмтгіοντεχ›〉⟩˃ᐳ❯∕⁄\\", "aceopxsmtriontex>>>>>>///")
_INVISIBLE = ("Cf", "Mn")


def forged_tags(text: str, names: tuple[str, ...] = OUR_TAGS) -> Iterator[int]:
    """Yield the position of the bracket that starts each such tag, opening or closing."""
    tag = _after_bracket(names)
    return (found.start() for found in _BRACKET.finditer(text) if tag.match(_as_it_looks(found[1])))


def disarmed(text: str, names: tuple[str, ...] = OUR_TAGS) -> str:
    forged = set(forged_tags(text, names))
    return _BRACKET.sub(lambda found: ESCAPED_BRACKET + found[1] if found.start() in forged else found[0], text)


@lru_cache(maxsize=64)
def _after_bracket(names: tuple[str, ...]) -> re.Pattern[str]:
    """`i < context.length` and `<Context.Provider>` are code, and match none of the three forms."""
    name = "|".join(r"[\s_-]*".join(map(re.escape, re.split("[_-]", _as_it_looks(each)))) for each in names)
    closing = rf"\s*/[\s/]*(?:{name})(?![\w-]|\.\w)"
    opening = rf"\s*(?:{name})(?:\s[^>]*|/)?>"
    unfinished = rf"(?:{name})(?:\s|$)"
    return re.compile(f"{closing}|{opening}|{unfinished}")


def _as_it_looks(text: str) -> str:
    if not text.isascii():
        letters = unicodedata.normalize("NFKD", text)
        text = "".join(letter for letter in letters if unicodedata.category(letter) not in _INVISIBLE)
    return text.lower().translate(_LOOK_ALIKES)
