"""Applies what is known of pauses to one request: which markers get the long lifetime, and which pings would pay."""

from collections.abc import Iterator
from typing import NamedTuple

from rehit.cache import Marking, Prefixes, ProviderCache
from rehit.cache.model import automatic_position, written
from rehit.plan.candidates import Candidate, Outlook
from rehit.plan.gaps import ping_interval
from rehit.plan.job import Job
from rehit.plan.pauses import Keeping, Pauses

_SHARED_KINDS = ("tools", "system", "split")


class Upkeep(NamedTuple):
    """Until a request contains the prefix `key`, send up to `pings` pings that read it, one every `interval`."""

    key: int
    position: int
    tokens: int
    interval: float
    pings: int


class Lifetimes:
    def __init__(
        self, job: Job, prefixes: Prefixes, outlook: Outlook, family: int, pauses: Pauses, cache: ProviderCache
    ) -> None:
        self._job, self._prefixes, self._cache = job, prefixes, cache
        met = pauses.meet(prefixes.keys, job.now)
        shared = [each for each in outlook.candidates if _is_shared(each)]
        head = prefixes.through(shared[0].position) if shared else 0
        head_keys = set(prefixes.keys[: shared[-1].position + 1 if shared else prefixes.head])
        continued = max((gap for key, gap in met.items() if key not in head_keys), default=None)

        self._kept: list[tuple[Candidate, Keeping]] = []
        before = 0
        for candidate in outlook.candidates:
            key, tokens = prefixes.keys[candidate.position], prefixes.tokens[candidate.position]
            # A ping pays to read what lies ahead too, which has an upkeep of its own.
            if _is_shared(candidate):
                kind, gap, ahead = candidate.kind, met.get(key), before
                before = tokens if candidate.kind != "tools" else 0
            else:
                kind, gap, ahead = "history" if candidate.kind == "history" else "turns", continued, head
            burden = tokens / max(tokens - ahead, 1)
            keeping = pauses.keep(key, tokens, (family, kind), gap, job.rules, job.now, burden)
            self._kept.append((candidate, keeping))
        self._horizon = outlook.horizon

    def outlook(self, *, if_long: bool) -> Outlook:
        """Return the candidates, with their chances corrected for what pauses have shown."""
        is_late = bool(self._kept) and self._kept[0][1].is_always_late
        candidates = []
        for candidate, keeping in self._kept:
            if keeping.pays_with_pings or (if_long and keeping.is_long):
                candidate = candidate._replace(chance=1.0, proven=True)
            elif is_late and not candidate.proven:
                candidate = candidate._replace(chance=0.0)
            candidates.append(candidate)
        return Outlook(candidates, self._horizon)

    @property
    def wants_long(self) -> bool:
        return any(keeping.is_long for _, keeping in self._kept)

    def lengthened(self, marking: Marking) -> Iterator[Marking]:
        """Yield the markings with long lifetimes that should pay, the one that reaches furthest first."""
        rules, prefixes = self._job.rules, self._prefixes
        wanted = [candidate.position for candidate, keeping in reversed(self._kept) if keeping.is_long]
        if rules.long is None or not wanted:
            return
        writes, long = written(prefixes, marking, rules), rules.long.seconds
        automatic = automatic_position(prefixes, rules) if marking.automatic else -1
        for through in dict.fromkeys(max((at for at in writes if at <= end), default=-1) for end in wanted):
            inside = {at: long for at in marking.explicit if at <= through}
            longer = Marking({**marking.explicit, **inside}, long if 0 <= automatic <= through else marking.automatic)
            if through >= 0 and longer != marking and self._builds_on_long(through) and all(map(self._is_ours, inside)):
                yield longer

    def upkeep(self, marking: Marking) -> tuple[Upkeep | None, Upkeep | None]:
        """Return the pings that would pay for this conversation's history, and for the shared head."""
        writes = written(self._prefixes, marking, self._job.rules)
        upkeeps: dict[bool, Upkeep] = {}
        for candidate, keeping in self._kept:
            if (position := candidate.position) in writes:
                is_long = writes[position] > self._job.rules.short.seconds and self._builds_on_long(position)
                lifetime = writes[position] if is_long else self._job.rules.short.seconds
                if pings := keeping.long_pings if is_long else keeping.short_pings:
                    key, tokens = self._prefixes.keys[position], self._prefixes.tokens[position]
                    upkeeps[_is_shared(candidate)] = Upkeep(key, position, tokens, ping_interval(lifetime), pings)
        return upkeeps.get(False), upkeeps.get(True)

    def _builds_on_long(self, position: int) -> bool:
        """A long write is not known to lengthen the short-lived text that it reads."""
        now, keys = self._job.now, self._prefixes.keys
        live = self._cache.longest_live(self._prefixes, now)
        return live < 0 or self._cache.lifetime_of(keys[min(live, position)], now) > self._job.rules.short.seconds

    def _is_ours(self, position: int) -> bool:
        block = self._prefixes.blocks[position]
        return block.markable and not block.pinned_markers


def _is_shared(candidate: Candidate) -> bool:
    return candidate.kind.startswith(_SHARED_KINDS)
