"""Learns where prompts branch inside a block, such as between the rules of a job and its record."""

from bisect import bisect_left
from itertools import accumulate, compress
from zlib import crc32

from rehit.cache.prefixes import chained
from rehit.plan.memory import Memory
from rehit.plan.text.spans import units
from rehit.recent import Recent

_LONG_LINE = 400
_FIRST_GAIN_CHARS = 160
_FURTHER_GAIN_CHARS = 1000
_MOST_SPLITS = 3


class Branches:
    def __init__(self, memory: Memory) -> None:
        self._seen = memory.map("lines", 40_000, bool)
        self._forks = memory.map("forks", 4_000, bool)
        self._offsets: Recent[int, tuple[int, list[int]]] = Recent(4_000)
        self._last_fork = memory.map("last fork", 4_000, int)
        """By what precedes a block."""

    def offsets(self, before: int, text: str, least_chars: int) -> tuple[list[int], bool]:
        """Return where to split a block, and whether one of those places was found just now.

        `before` stands for all that precedes the block. A split, once found, is kept: one that wandered with each
        chance likeness of two records would never be read.
        """
        whole = hash((before, text))
        known, last_fork = self._offsets.get(whole), self._last_fork.get(before) or 0
        if known and known[0] == last_fork:
            return known[1], False
        lines = _lines(text)
        ends, keys = list(accumulate(map(len, lines))), chained(before, list(map(crc32, map(str.encode, lines))))
        # Each half must hold more than white space.
        usable = bisect_left(ends, len(text.rstrip()))
        offsets = list(compress(ends, map(self._forks.get, keys[:usable])))[:_MOST_SPLITS]
        shared = min(bisect_left(keys, True, key=lambda key: not self._seen.get(key)), usable + 1)
        is_new = False
        if not known and 0 < shared <= usable and len(offsets) < _MOST_SPLITS:
            start = offsets[-1] if offsets else 0
            gain = len(text[start : ends[shared - 1]].strip())
            is_new = gain >= (_FURTHER_GAIN_CHARS if offsets else _FIRST_GAIN_CHARS) and ends[shared - 1] >= least_chars
        if is_new:
            self._forks.put(keys[shared - 1], True)
            last_fork = self._last_fork.put(before, keys[shared - 1])
            offsets.append(ends[shared - 1])
        offsets = [end for start, end in zip([0, *offsets], offsets, strict=False) if text[start:end].strip()]
        self._seen.put_all(keys, True)
        self._offsets.put(whole, (last_fork, offsets))
        return offsets, is_new


def _lines(text: str) -> list[str]:
    lines = text.splitlines(keepends=True)
    if max(map(len, lines), default=0) <= _LONG_LINE:
        return lines
    return [
        piece
        for line in lines
        for piece in ([line] if len(line) <= _LONG_LINE else [line[start:end] for start, end in units(line)])
    ]
