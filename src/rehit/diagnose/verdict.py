"""Shares the tokens that a request could have read, and did not, among their causes."""

from rehit.cache import ProviderCache
from rehit.diagnose import unread
from rehit.diagnose.causes import Cause
from rehit.diagnose.comparison import Comparison, Pair
from rehit.diagnose.sent import Break

LEAST_TOKENS = 100
"""A smaller loss is within the error of our token counts."""

_WARM_ENOUGH = 3600
"""Seconds. A new conversation after a longer silence is a cold start."""
_NEAR_ENOUGH = 0.25
"""Share of the minimum. A prompt that repeats less than this was never meant to be cached."""
_FEW_VALUES = 0.25
_SAME_TEMPLATE = 0.5
_SAME_INSTRUCTIONS = 0.8
_NEVER_OWN_TEXT = (Cause.CLOCK, Cause.HEADER_LINE)

Loss = tuple[Break, int]


def losses(pair: Pair, comparison: Comparison, cache: ProviderCache, read: int) -> list[Loss]:
    """Each cause is charged the repeated tokens from its break to the next, so that the charges add up."""
    breaks, end, own = _without_own_text(comparison)
    repeated, rules = Comparison(breaks, end).repeated, pair.later.rules
    if repeated - read < LEAST_TOKENS + rules.step_tokens or _is_another_prompt(pair, comparison):
        return []
    if unread.is_stale(pair, cache):
        is_recent = pair.later.time - pair.earlier.time <= _WARM_ENOUGH
        is_pause = pair.follows or (is_recent and not breaks and unread.could_match(pair))
        if repeated < rules.min_tokens or not is_pause:
            return []
        if unread.entries_of(pair.earlier):
            return [(unread.expiry(pair, read), repeated - read)]
        if not (is_recent and rules.long):  # Otherwise a marker with the long lifetime would have held it.
            return []
    if (size := round(repeated * pair.later.scale)) < rules.min_tokens:
        return [(unread.too_short(pair, size), repeated - read)] if size >= rules.min_tokens * _NEAR_ENOUGH else []
    first = _ahead_of_breaks(pair, cache, read, breaks, end, own)
    if not first and not breaks:
        return []
    if not pair.follows and end - repeated > repeated * _FEW_VALUES and breaks:
        # Among so much text of its own, only the first break means anything.
        breaks = [breaks[0]._replace(fresh=end - repeated)]
    return _charged([first, *breaks] if first else breaks, read, end)


def differences(pair: Pair, comparison: Comparison) -> list[Loss]:
    """For two requests that share too little to cache: whoever compares them still wants to know what differs."""
    repeated = max(comparison.repeated, 0)
    found = slight(comparison, 0)
    return [*found, (unread.too_short(pair, repeated), 0 if found else repeated)]


def slight(comparison: Comparison, read: int) -> list[Loss]:
    """What differs between two requests, however little it costs now: a longer history would lie behind it."""
    breaks = [each for each in comparison.breaks if each.cause is not Cause.NO_MARKER]
    return _charged(breaks, min(read, breaks[0].at), max(comparison.end, read + 1)) if breaks else []


def _without_own_text(comparison: Comparison) -> tuple[list[Break], int, Break | None]:
    """A difference with nothing repeated behind it is the request's own new text. Return the first such, too."""
    breaks, end, own = list(comparison.breaks), comparison.end, None
    while breaks and end - breaks[-1].at - breaks[-1].fresh < LEAST_TOKENS:
        own = breaks.pop()
        end = min(end, own.at)
    return breaks, end, own


def _is_another_prompt(pair: Pair, comparison: Comparison) -> bool:
    """A new conversation with instructions or settings of its own starts cold."""
    if pair.follows or pair.is_meant:
        return False
    prefixes = pair.later.prefixes
    head = prefixes.through(prefixes.head - 1)
    if any(each.cause is Cause.SETTING and each.at < comparison.end for each in comparison.breaks):
        return True
    system = sum(prefixes.blocks[position].tokens for position in prefixes.system)
    prose = sum(each.fresh for each in comparison.breaks if each.cause is Cause.INSTRUCTIONS)
    fresh = sum(each.fresh for each in comparison.breaks if each.at < head)
    is_unlike = fresh > head * _SAME_TEMPLATE and head - fresh < pair.later.rules.min_tokens
    return is_unlike or prose > max(system * (1 - _SAME_INSTRUCTIONS), LEAST_TOKENS)


def _ahead_of_breaks(
    pair: Pair, cache: ProviderCache, read: int, breaks: list[Break], end: int, own: Break | None
) -> Break | None:
    """Return why unchanged text ahead of the first break went unread, unless that break is the reason."""
    unchanged = breaks[0].at if breaks else end
    prefixes, is_marked = pair.later.prefixes, pair.later.rules.matching != "prefix"
    head = prefixes.through(prefixes.head - 1)
    has_bare_head = is_marked and read < pair.later.rules.min_tokens <= head and not pair.earlier.marking.explicit
    if breaks and breaks[0].cause is Cause.VARIES_FIRST and has_bare_head:
        return unread.unmarked(pair, read, head, None)
    if is_marked and not unread.entries_of(pair.earlier):
        return unread.unmarked(pair, read, end, own)
    if unchanged - read >= LEAST_TOKENS and (found := unread.entry_unread(pair, cache, read, unchanged)):
        return found
    if breaks or not is_marked:
        return None
    is_marked_behind = own and pair.earlier.prefixes.through(max(unread.entries_of(pair.earlier))) > own.at
    if own and is_marked_behind and (pair.follows or own.cause in _NEVER_OWN_TEXT):
        return own._replace(fresh=0)
    return unread.unmarked(pair, read, end, own)


def _charged(breaks: list[Break], read: int, end: int) -> list[Loss]:
    starts = [read, *(max(each.at, read) for each in breaks[1:])]
    charges: dict[Cause, Loss] = {}
    for each, start, stop in zip(breaks, starts, [*starts[1:], end], strict=True):
        if stop > read or not read:
            first, tokens = charges.get(each.cause, (each, 0))
            charges[each.cause] = first, tokens + max(stop - start - each.fresh * (each.at >= read), 0)
    return list(charges.values())
