"""Why text that had not changed was not read."""

from rehit.cache import ProviderCache
from rehit.cache.model import written
from rehit.diagnose.causes import Cause
from rehit.diagnose.comparison import Pair
from rehit.diagnose.places import path_at
from rehit.diagnose.sent import Break, Sent, common_length


def entries_of(sent: Sent) -> dict[int, int]:
    """Return the lifetime at each position where a request left an entry. An implicit cache counts as its last."""
    prefixes, rules = sent.prefixes, sent.rules
    if rules.matching != "prefix":
        return written(prefixes, sent.marking, rules)
    return {len(prefixes.blocks) - 1: rules.short.seconds} if prefixes.total >= rules.min_tokens else {}


def is_stale(pair: Pair, cache: ProviderCache) -> bool:
    """Whether the earlier request's last entry would have been gone, had nothing changed."""
    earlier, now = pair.earlier, pair.later.time
    if now - earlier.time < earlier.rules.short.seconds:
        return False
    last = max(entries_of(earlier), default=None)
    return last is None or not cache.lifetime_of(earlier.prefixes.keys[last], now)


def could_match(pair: Pair) -> bool:
    """Whether the earlier request left an entry inside what the two share."""
    same = common_length(pair.earlier.prefixes.keys, pair.later.prefixes.keys)
    return pair.later.rules.matching == "prefix" or any(at < same for at in entries_of(pair.earlier))


def expiry(pair: Pair, read: int) -> Break:
    earlier, later = pair.earlier, pair.later
    entries = entries_of(earlier)
    last, pause = max(entries), later.time - earlier.time
    detail = f"the prefix came back after {_duration(pause)}, and its entry lasts {_duration(entries[last])}"
    return Break(Cause.EXPIRED, read, path_at(later.prefixes, _shared(pair, last), pair.body), detail)


def too_short(pair: Pair, tokens: int) -> Break:
    least = pair.later.rules.min_tokens
    detail = f"about {tokens:,} tokens repeat, which is {least - tokens:,} short of the minimum of {least:,}"
    return Break(Cause.TOO_SHORT, 0, path_at(pair.later.prefixes, _position_of(pair, tokens), pair.body), detail)


def unmarked(pair: Pair, read: int, end: int, found: Break | None) -> Break:
    """`found` is where the text that differs begins, if that is known."""
    prefixes, rules = pair.later.prefixes, pair.later.rules
    position = _position_of(pair, end)
    marked = max(map(pair.earlier.prefixes.through, pair.earlier.marking.explicit), default=0)
    if 0 < marked < rules.min_tokens and not entries_of(pair.earlier):
        return too_short(pair, marked)
    if found and prefixes.through(position) > end:
        detail = f"no marker ends the repeated text, and {found.detail}"
        return Break(Cause.NO_MARKER, read, found.path, detail, diff=found.diff)
    return Break(Cause.NO_MARKER, read, path_at(prefixes, position, pair.body), "the repeated text ends here, unmarked")


def entry_unread(pair: Pair, cache: ProviderCache, read: int, end: int) -> Break | None:
    """Explain an entry that the earlier request left, between `read` and `end` tokens in, which this one matches."""
    earlier, later = pair.earlier, pair.later
    prefixes, is_implicit = later.prefixes, later.rules.matching == "prefix"
    same = common_length(earlier.prefixes.keys, prefixes.keys)
    if is_implicit:
        position = _position_of(pair, end) if end >= later.rules.min_tokens else -1
    else:
        position = max((at for at in entries_of(earlier) if at < same and prefixes.through(at) > read), default=-1)
    if position < 0:
        return None
    path = path_at(prefixes, position, pair.body)
    if later.time < earlier.answered_at:
        return Break(Cause.PARALLEL, read, path, "it was sent before the request that wrote the prefix was answered")
    if is_implicit or not cache.lifetime_of(prefixes.keys[position], later.time):
        return None
    behind = [at for at in entries_of(later) if at >= position]
    if not behind:
        return Break(Cause.NO_MARKER, read, path, "an entry ends here, and no marker at or behind it looks for it")
    detail = (
        f"the next marker is {min(behind) - position} blocks on, and the provider looks back {later.rules.look_back}"
    )
    return Break(Cause.LOOK_BACK, read, path, detail)


def _position_of(pair: Pair, tokens: int) -> int:
    """Return the block in which that many tokens end."""
    counts = pair.later.prefixes.tokens
    return next((at for at, count in enumerate(counts) if count >= tokens), len(counts) - 1)


def _shared(pair: Pair, position: int) -> int:
    """An earlier request's entry may lie beyond what a new conversation shares with it."""
    same = common_length(pair.earlier.prefixes.keys, pair.later.prefixes.keys)
    return position if pair.follows else max(min(position, same - 1), 0)


def _duration(seconds: float) -> str:
    if seconds < 7200:
        minutes, rest = divmod(round(seconds), 60)
        return f"{minutes} min" + f" {rest} s" * bool(rest)
    return f"{seconds / 3600:.1f} h"
