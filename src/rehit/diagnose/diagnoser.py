"""Diagnoses one request after another, from a log or as they are served."""

from collections.abc import Callable

from msgspec import structs

from rehit.cache import ProviderCache
from rehit.diagnose.causes import Cause
from rehit.diagnose.comparison import Pair, compare
from rehit.diagnose.history import History, Match
from rehit.diagnose.passage import LEAST_FIXED, passage, text_of
from rehit.diagnose.sent import Break, Miss, Sent, spelled
from rehit.diagnose.tools import Tools
from rehit.diagnose.turns import goes_on
from rehit.diagnose.verdict import LEAST_TOKENS, Loss, differences, losses, slight
from rehit.prompt import Usage
from rehit.providers.prices import cost_of
from rehit.recent import Recent

_TRUSTED_SHARE = 0.7
"""Our token counts are estimates, so a bill for this much of the read that we expect is taken for all of it."""
_UNTIMELY = (Cause.EXPIRED, Cause.PARALLEL, Cause.TOO_SHORT, Cause.LOOK_BACK)


class Diagnoser:
    def __init__(self, cache: ProviderCache, is_warm_up: Callable[[bytes], bool], capacity: int = 6_000_000) -> None:
        """Its owner serves each request to `cache` after diagnosing it. `capacity` is in bytes, roughly."""
        self._cache, self._is_warm_up = cache, is_warm_up
        self._history, self._tools = History(capacity), Tools()
        self._bodies: Recent[int, bytes] = Recent(capacity // 2, len)
        self._reports_reads: Recent[tuple[str, str], bool] = Recent(1000)
        self._count = 0

    def diagnose(self, sent: Sent, body: bytes, earlier: Sent | None = None) -> list[Miss]:
        """Return its misses in cache order. With `earlier`, it is compared with that request only."""
        self._count = sent.number = self._count + 1
        prefixes, rules = sent.prefixes, sent.rules
        if not (rules.caches and prefixes.blocks and sent.usage.input_tokens) or prefixes.prompt.provider_history:
            return []
        if sent.usage.cache_read_tokens and not rules.price_provider:
            self._reports_reads.put((sent.scope, rules.model), True)
        match = self._history.nearest(sent)
        has_new_head = not match or not _has_same_head(match.sent, sent)
        if earlier:
            misses = self._against(earlier, sent, body)
        else:
            misses = [] if _is_hit(sent, match) else self._misses(sent, body, match)
            if not (match and match.follows):
                misses = max(misses, self._misses_in_opening(sent, body), key=_total)
        if has_new_head:
            self._tools.learn(prefixes, body)
        elif match and (system := match.sent.prefixes.prompt.system) == prefixes.prompt.system:
            prefixes.prompt, sent.shares_text = structs.replace(prefixes.prompt, system=system), True
        self._history.add(sent, has_new_head=has_new_head)
        self._bodies.put(sent.number, body)
        return misses

    def _against(self, earlier: Sent, sent: Sent, body: bytes) -> list[Miss]:
        follows = goes_on(earlier.prefixes, sent.prefixes)
        pair = Pair(earlier, sent, self._bodies.get(earlier.number), body, follows, is_meant=True)
        comparison, read = compare(pair, self._tools), sent.usage.cache_read_tokens
        if not read and comparison.repeated < sent.rules.min_tokens:
            return _priced(differences(pair, comparison), sent, earlier.number)
        return _priced(losses(pair, comparison, self._cache, read) or slight(comparison, read), sent, earlier.number)

    def _misses_in_opening(self, sent: Sent, body: bytes) -> list[Miss]:
        """A first message that begins with a value shares no prefix, so its like is found by its sentences."""
        prefixes = sent.prefixes
        if prefixes.total - max(prefixes.through(prefixes.head - 1), sent.read) < LEAST_FIXED:
            return []
        match = self._history.with_like_opening(sent, text_of(passage(prefixes, prefixes.head, body)))
        found = self._losses(sent, body, match, max(self._expected_read(sent), sent.read)) if match else []
        is_found = any(each.cause in (Cause.VARIES_FIRST, Cause.VANISHED_CONTEXT) for each, _ in found)
        return _priced(found, sent, match.sent.number) if match and is_found else []

    def _expected_read(self, sent: Sent) -> int:
        expected = self._cache.quote(sent.prefixes, sent.marking, sent.rules, sent.time).cache_read_tokens
        return 0 if expected * sent.scale < sent.rules.min_tokens else expected

    def _misses(self, sent: Sent, body: bytes, nearest: Match | None) -> list[Miss]:
        expected, billed = self._expected_read(sent), sent.read
        read = max(expected, billed)
        is_whole = nearest is not None and _finds_all(nearest, sent, read)
        match = nearest if is_whole else self._history.best(sent)
        found = self._losses(sent, body, match, read) if match and not is_whole else []
        if not found and not read and (other := self._history.elsewhere(sent)):
            found = [loss for loss in self._losses(sent, body, other, read) if loss[0].cause is Cause.SCOPE]
            match = other if found else match
        scale = min(sent.scale, match.sent.scale) if match else sent.scale
        falls_short = sent.usage.cache_read_tokens < expected * scale * _TRUSTED_SHARE - LEAST_TOKENS
        # Some servers never say what they read, which is no sign that they read nothing.
        if falls_short and (sent.rules.price_provider or self._reports_reads.get((sent.scope, sent.rules.model))):
            detail = f"about {round(expected * sent.scale):,} tokens were unchanged and should still have been cached"
            found.insert(0, (Break(Cause.PROVIDER, billed, (), detail), expected - billed))
        return _priced(found, sent, match.sent.number if match else 0)

    def _losses(self, sent: Sent, body: bytes, match: Match, read: int) -> list[Loss]:
        old_body = self._bodies.get(match.sent.number)
        after_warm_up = bool(old_body and self._is_warm_up(old_body) and not self._is_warm_up(body))
        pair = Pair(match.sent, sent, old_body, body, match.follows, after_warm_up)
        found = losses(pair, compare(pair, self._tools), self._cache, read)
        if found and after_warm_up and not match.follows and found[0][0].cause not in _UNTIMELY:
            return [(found[0][0]._replace(cause=Cause.WARM_UP), sum(tokens for _, tokens in found))]
        return found


def _total(misses: list[Miss]) -> int:
    return sum(miss.tokens for miss in misses)


def _has_same_head(earlier: Sent, later: Sent) -> bool:
    old, new = earlier.prefixes, later.prefixes
    return old.key_before(old.head) == new.key_before(new.head)


def _finds_all(match: Match, sent: Sent, read: int) -> bool:
    """Whether a conversation reads all that its last request left for it, so that there is nothing to compare."""
    earlier = match.sent
    left = earlier.prefixes.total - earlier.passing
    return (
        match.follows
        and read > 0
        and read + LEAST_TOKENS + sent.rules.step_tokens >= left
        and _has_same_head(earlier, sent)
    )


def _is_hit(sent: Sent, match: Match | None) -> bool:
    """Whether it read all that it shares with the nearest earlier request. Most requests end here."""
    usage, prefixes = sent.usage, sent.prefixes
    reach = usage.cache_read_tokens + LEAST_TOKENS + sent.rules.step_tokens
    if reach >= usage.input_tokens or not match:
        return reach >= usage.input_tokens
    if reach >= match.sent.usage.input_tokens and _has_same_head(match.sent, sent):
        return True
    old, head = match.sent.prefixes, prefixes.head
    if match.follows or not _has_same_head(match.sent, sent) or head >= min(len(old.blocks), len(prefixes.blocks)):
        return False
    theirs, ours = old.blocks[head], prefixes.blocks[head]
    opens_alike = theirs.digest == ours.digest or (bool(ours.pieces) and theirs.pieces[:1] == ours.pieces[:1])
    return not opens_alike and reach >= prefixes.through(head - 1) * sent.scale


def _priced(found: list[Loss], sent: Sent, earlier: int) -> list[Miss]:
    """Lost tokens come right behind those that were read, so they were billed as the first writes, if any."""
    misses, usage = [], sent.usage
    for each, estimate in found:
        tokens = max(min(round(estimate * sent.scale), usage.input_tokens - usage.cache_read_tokens), 0)
        better = _with_more_read(usage, tokens)
        paid, fair = cost_of(usage, sent.rules, sent.time), cost_of(better, sent.rules, sent.time)
        misses.append(
            Miss(
                cause=each.cause,
                path=spelled(each.path),
                detail=each.detail,
                tokens=tokens,
                cost=paid.input - fair.input if paid and fair else None,
                at=round(each.at * sent.scale),
                diff=each.diff,
                earlier=earlier,
            )
        )
        usage = better
    return misses


def _with_more_read(usage: Usage, tokens: int) -> Usage:
    return structs.replace(
        usage,
        cache_read_tokens=usage.cache_read_tokens + tokens,
        cache_write_tokens=max(usage.cache_write_tokens - tokens, 0),
        long_write_tokens=max(usage.long_write_tokens - tokens, 0),
    )
