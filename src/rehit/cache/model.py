"""What a provider's cache reads, writes and bills. Undocumented behaviour takes its less favourable reading."""

import math
from collections.abc import Mapping
from itertools import islice
from typing import NamedTuple

from rehit.cache.prefixes import Prefixes
from rehit.prompt import Kind, Prompt, Usage
from rehit.providers.rules import CacheRules
from rehit.recent import Recent

_PARTLY_MATCHED_BLOCKS = 8
_RUNS = (Kind.CALL, Kind.RESULT)


class Entry(NamedTuple):
    readable_at: float
    expires_at: float
    lifetime: int


class Marking(NamedTuple):
    """The markers of one request, as lifetimes in seconds."""

    explicit: Mapping[int, int]
    automatic: int = 0

    @classmethod
    def of(cls, prefixes: Prefixes) -> "Marking":
        return cls(prefixes.markers(), prefixes.prompt.automatic_marker)


class ProviderCache:
    def __init__(self, capacity: int = 1_000_000, entries: Recent[int, Entry] | None = None) -> None:
        self._entries = entries or Recent(capacity)
        self.promised: dict[int, float] = {}
        """Entries that a request in flight is writing. Requests that begin from the time given will wait for them."""

    def send(self, scope: str, prompt: Prompt, rules: CacheRules, now: float, readable_at: float) -> Usage:
        """Serve one request at `now`. What it writes can be read from `readable_at`."""
        prefixes = Prefixes(prompt, rules, scope)
        return self.serve(prefixes, Marking.of(prefixes), rules, now, readable_at)

    def serve(self, prefixes: Prefixes, marking: Marking, rules: CacheRules, now: float, readable_at: float) -> Usage:
        if not _is_cacheable(prefixes, rules):
            return Usage(prefixes.total)
        if rules.matching == "prefix":
            usage = self.quote(prefixes, marking, rules, now)
            self._store_every_prefix(prefixes, rules, now, readable_at)
            return usage
        writes = written(prefixes, marking, rules)
        hit = self._hit(prefixes, marking, writes, rules, now)
        self._store_marked(prefixes.keys, hit, writes, rules, now, readable_at)
        return _bill(prefixes, hit, writes, rules)

    def quote(self, prefixes: Prefixes, marking: Marking, rules: CacheRules, now: float) -> Usage:
        """Return what a request would be billed, and leave the cache as it is."""
        if not _is_cacheable(prefixes, rules):
            return Usage(prefixes.total)
        if rules.matching == "prefix":
            return Usage(prefixes.total, self._longest_shared(prefixes, rules, now))
        writes = written(prefixes, marking, rules)
        return _bill(prefixes, self._hit(prefixes, marking, writes, rules, now), writes, rules)

    def longest_live(self, prefixes: Prefixes, now: float) -> int:
        """Return the last position that has a readable entry, whether or not a request would find it; or -1."""
        keys = prefixes.keys
        return next((at for at in range(len(keys) - 1, -1, -1) if self._is_live(keys[at], now)), -1)

    def lifetime_of(self, key: int, now: float) -> int:
        """Return the lifetime of a readable entry, or 0."""
        entry = self._entries.get(key)
        return entry.lifetime if entry and self._is_live(key, now) else 0

    def _is_live(self, key: int, now: float) -> bool:
        if self.promised and self.promised.get(key, math.inf) <= now:
            return True
        entry = self._entries.get(key)
        return entry is not None and entry.readable_at <= now < entry.expires_at

    def _hit(
        self, prefixes: Prefixes, marking: Marking, writes: Mapping[int, int], rules: CacheRules, now: float
    ) -> int:
        if not marking.explicit and not marking.automatic:
            return -1
        longest_first = sorted(lookups(prefixes, marking, rules), reverse=True)
        hits = (at for at in longest_first if self._is_live(prefixes.keys[at], now))
        if rules.matching == "markers" or not (long_ends := _long_ends(writes, rules)):
            return next(hits, -1)
        # Tokens that a marker lifts from the short lifetime to the long one are written again.
        live = list(hits)
        long = next((at for at in live if self._is_long(prefixes.keys[at], rules)), -1)
        return live[0] if long >= max(long_ends) else long

    def _is_long(self, key: int, rules: CacheRules) -> bool:
        entry = self._entries.get(key)
        return entry is not None and entry.lifetime > rules.short.seconds

    def _store_marked(
        self, keys: list[int], hit: int, writes: Mapping[int, int], rules: CacheRules, now: float, readable_at: float
    ) -> None:
        if hit >= 0:
            self._renew(keys[hit], rules, now)
            if not self._is_long(keys[hit], rules):  # A long write is not known to lengthen the text that it read.
                writes = dict.fromkeys(writes, rules.short.seconds)
        for position, lifetime in writes.items():
            known = self._entries.get(keys[position])
            if position > hit and known is not None and now < known.expires_at:
                self._entries.put(keys[position], Entry(min(known.readable_at, readable_at), now + lifetime, lifetime))
            elif position > hit:
                self._entries.put(keys[position], Entry(readable_at, now + lifetime, lifetime))
            elif self._is_live(keys[position], now):
                self._renew(keys[position], rules, now)
            else:
                # These tokens are billed as a read, so nobody has paid for a long lifetime.
                short = rules.short.seconds
                self._entries.put(keys[position], Entry(readable_at, now + short, short))

    def _renew(self, key: int, rules: CacheRules, now: float) -> None:
        if entry := self._entries.get(key):
            # Claude restarts an entry's own lifetime; OpenAI only keeps it for the short one more.
            lifetime = entry.lifetime if rules.matching == "markers" else rules.short.seconds
            self._entries.put(key, Entry(entry.readable_at, max(entry.expires_at, now + lifetime), entry.lifetime))

    def _longest_shared(self, prefixes: Prefixes, rules: CacheRules, now: float) -> int:
        whole = self._count_live(prefixes.keys, now)
        read = prefixes.through(whole - 1)
        if whole < len(prefixes.blocks):
            pieces = _piece_keys(prefixes, whole)
            read += int(prefixes.blocks[whole].tokens * self._count_live(pieces, now) / (len(pieces) + 0.5))
        read -= read % rules.step_tokens
        return read if read >= rules.min_tokens else 0

    def _store_every_prefix(self, prefixes: Prefixes, rules: CacheRules, now: float, readable_at: float) -> None:
        entry = Entry(readable_at, now + rules.short.seconds, rules.short.seconds)
        for position in _likely_to_branch(prefixes, self._count_live(prefixes.keys, now)):
            self._store_row(_piece_keys(prefixes, position), entry, now)
        self._store_row(prefixes.keys, entry, now)

    def _count_live(self, keys: list[int], now: float) -> int:
        """A row is stored whole, so its live keys come first and can be bisected."""
        low, high = 0, len(keys)
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if self._is_live(keys[middle], now) else (low, middle)
        return low

    def _store_row(self, keys: list[int], entry: Entry, now: float) -> None:
        """Store every key, without putting off the time from which an existing one can be read."""
        start = 0
        for moment in (now, entry.readable_at):
            end = max(start, self._count_live(keys, moment))
            if end > start and (known := self._entries.get(keys[end - 1])):
                self._entries.put_all(keys[start:end], entry._replace(readable_at=known.readable_at))
            start = end
        self._entries.put_all(keys[start:], entry)


def cost_in_tokens(usage: Usage, rules: CacheRules) -> float:
    """Return the input cost, counted in uncached tokens."""
    long_write = (rules.long or rules.short).write
    return (
        usage.input_tokens
        + usage.cache_read_tokens * (rules.read - 1)
        + usage.cache_write_tokens * (rules.short.write - 1)
        + usage.long_write_tokens * (long_write - rules.short.write)
    )


def _bill(prefixes: Prefixes, hit: int, writes: Mapping[int, int], rules: CacheRules) -> Usage:
    read = prefixes.through(hit)
    end = prefixes.through(max(hit, *writes, -1))
    long_end = prefixes.through(max(hit, *_long_ends(writes, rules), -1))
    return Usage(prefixes.total, read, end - read, long_end - read)


def _long_ends(writes: Mapping[int, int], rules: CacheRules) -> list[int]:
    return [position for position, lifetime in writes.items() if lifetime > rules.short.seconds]


def _is_cacheable(prefixes: Prefixes, rules: CacheRules) -> bool:
    return rules.caches and bool(prefixes.blocks) and prefixes.total >= rules.min_tokens


def automatic_position(prefixes: Prefixes, rules: CacheRules) -> int:
    """Return where the provider puts its own marker, or -1."""
    if rules.matching == "message_ends":
        return next(prefixes.message_ends(), -1)
    return prefixes.last_markable(len(prefixes.blocks) - 1)


def written(prefixes: Prefixes, marking: Marking, rules: CacheRules) -> dict[int, int]:
    """Return the lifetime at each position where the request leaves an entry."""
    limit = (rules.max_markers or 4) - bool(marking.automatic)
    writes = dict(sorted(marking.explicit.items())[-limit:]) if limit else {}
    if marking.automatic and (position := automatic_position(prefixes, rules)) >= 0:
        writes[position] = max(marking.automatic, writes.get(position, 0))
    return {at: lifetime for at, lifetime in writes.items() if prefixes.tokens[at] >= rules.min_tokens}


def lookups(prefixes: Prefixes, marking: Marking, rules: CacheRules) -> set[int]:
    """Return the positions at which the provider looks for an entry."""
    if rules.matching == "message_ends":
        ends = [*islice(prefixes.message_ends(), rules.look_back + 1), *prefixes.system[-1:]]
        marked = sorted(marking.explicit)
        return {*marked[:2], *marked[-50:], *(ends if marking.automatic else ())}
    starts = [*marking.explicit, *([automatic_position(prefixes, rules)] if marking.automatic else ())]
    return {position for start in starts for position in range(_looks_back_to(prefixes, start, rules), start + 1)}


def _looks_back_to(prefixes: Prefixes, position: int, rules: CacheRules) -> int:
    if not rules.runs_count_once:
        return max(position - rules.look_back + 1, 0)
    blocks, steps = prefixes.blocks, rules.look_back
    while steps and position >= 0:
        kind = blocks[position].kind
        position, steps = position - 1, steps - 1
        while kind in _RUNS and position >= 0 and blocks[position].kind is kind:
            position -= 1
    return position + 1


def _piece_keys(prefixes: Prefixes, position: int) -> list[int]:
    before = prefixes.key_before(position)
    return [before ^ piece for piece in prefixes.blocks[position].pieces]


def _likely_to_branch(prefixes: Prefixes, first_new: int) -> set[int]:
    """Storing the pieces of every block of a long history would cost much and find nothing."""
    count = len(prefixes.blocks)
    near = [
        *prefixes.system,
        *range(prefixes.head, prefixes.head + _PARTLY_MATCHED_BLOCKS),
        first_new,
        *range(count - _PARTLY_MATCHED_BLOCKS, count),
    ]
    return {position for position in near if 0 <= position < count and prefixes.blocks[position].pieces}
