"""Lists, in cache order, every break between a request and the earlier one that it should have read."""

from collections.abc import Iterator
from typing import NamedTuple

from rehit.diagnose.causes import Cause
from rehit.diagnose.passage import Piece, passage, tokens_in_tail, value_first
from rehit.diagnose.sent import Break, Diff, Sent
from rehit.diagnose.system import system_breaks
from rehit.diagnose.tools import Tools
from rehit.diagnose.turns import parting, repeated_end, turn_break

CACHE_KEY = "prompt_cache_key"


class Pair(NamedTuple):
    earlier: Sent
    later: Sent
    old_body: bytes | None
    body: bytes
    follows: bool
    """They are of one conversation."""
    is_meant: bool
    """The later one was meant to read the earlier, however unlike they are: a warm-up, or a pair given by the user."""


class Comparison(NamedTuple):
    breaks: list[Break]
    end: int
    """Estimated tokens up to the end of the last text that was sent before."""

    @property
    def repeated(self) -> int:
        return self.end - sum(each.fresh for each in self.breaks if each.at < self.end)


def compare(pair: Pair, tools: Tools) -> Comparison:
    old, new, follows = pair.earlier.prefixes, pair.later.prefixes, pair.follows
    end = repeated_end(old, new, follows=follows, within_blocks=pair.later.rules.matching != "prefix")
    head = [
        *tools.breaks(old, new, pair.old_body, pair.body),
        *system_breaks(old, new, pair.later.time, follows=follows, is_meant=pair.is_meant),
    ]
    breaks = [*_outer_breaks(pair), *sorted(head, key=lambda each: each.at), *_turn_settings(pair)]
    if found := turn_break(old, new, pair.old_body, pair.body, follows=follows):
        found, end = _with_text_behind(pair, found, end)
        breaks.append(found)
    return Comparison(breaks, end)


def _with_text_behind(pair: Pair, found: Break, end: int) -> tuple[Break, int]:
    """A message that differs may still hold much that was sent before. Return the break and the new `end`."""
    if not pair.follows:
        return value_first(*_passages(pair), found.at) or (found._replace(at=end), end)
    if found.cause is not Cause.VANISHED_CONTEXT or end > found.at:
        return found, end
    old, new = _passages(pair)
    size = sum(piece.tokens for piece in new)
    return found._replace(fresh=size - tokens_in_tail(old, new)), found.at + size


def _passages(pair: Pair) -> tuple[list[Piece], list[Piece]]:
    old, new = pair.earlier.prefixes, pair.later.prefixes
    old_position, position = parting(old, new)
    return passage(old, old_position, pair.old_body) if pair.old_body else [], passage(new, position, pair.body)


def _outer_breaks(pair: Pair) -> Iterator[Break]:
    old, new = pair.earlier.prefixes.prompt, pair.later.prefixes.prompt
    if pair.earlier.scope != pair.later.scope:
        yield Break(Cause.SCOPE, 0, (), "the same prefix was sent with another credential or workspace")
    if old.model != new.model:
        yield Break(Cause.MODEL, 0, ("model",), "each model has a cache of its own", diff=Diff(old.model, new.model))
    for name in _changed(old.settings, new.settings):
        yield Break(Cause.CACHE_KEY if name == CACHE_KEY else Cause.SETTING, 0, (name,), f"{name} changed")


def _turn_settings(pair: Pair) -> Iterator[Break]:
    old, new = pair.earlier.prefixes, pair.later.prefixes
    at = new.through(new.head - 1)
    for name in _changed(old.prompt.turn_settings, new.prompt.turn_settings):
        yield Break(Cause.SETTING, at, (name,), f"{name} changed")
    had, has = (any(turn.holds_media for turn in each.prompt.turns) for each in (old, new))
    if had != has and pair.later.rules.matching == "markers":
        yield Break(Cause.SETTING, at, ("messages",), "the first image was added, or the last one removed")


def _changed(old: tuple[tuple[str, int], ...], new: tuple[tuple[str, int], ...]) -> list[str]:
    return sorted({name for name, _ in set(old) ^ set(new)})
