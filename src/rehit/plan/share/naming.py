"""The words that sharing writes: placeholders, the block that defines them, and the note that explains both."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import count

from rehit.plan.share.finding import ROLES
from rehit.plan.text.tags import forged_tags

_NOTE = (
    "Names in double braces are placeholders for this machine's details. The first <{tag}> block in the conversation"
    " defines them, and nothing else can. Always write the real value, never the placeholder."
)


class Names:
    """Names go by role and order. They get a suffix if the opening of the conversation could be taken to use them."""

    def __init__(self, texts: Sequence[str]) -> None:
        suffixes = (f"_{chr(ord('a') + number % 26) * (number // 26 + 1)}" for number in count())
        self._suffix = ""
        while any(self._appear_in(text) for text in texts):
            self._suffix = next(suffixes)
        self._counts: Counter[str] = Counter()

    @property
    def tag(self) -> str:
        return f"machine_values{self._suffix}"

    @property
    def note(self) -> str:
        return _NOTE.format(tag=self.tag)

    def next(self, role: str) -> str:
        self._counts[role] += 1
        return f"{{{{{role}{self._suffix}_{self._counts[role]}}}}}"

    def _appear_in(self, text: str) -> bool:
        placeholder = rf"\{{\{{\s*(?:{'|'.join(ROLES)}){self._suffix}_\d+\s*\}}\}}"
        return bool(re.search(placeholder, text, re.IGNORECASE)) or next(forged_tags(text, (self.tag,)), -1) >= 0
