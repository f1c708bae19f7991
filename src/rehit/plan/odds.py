"""How likely a prefix is to be sent again while its entry lives, learned from prefixes of the same kind."""

from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass

from rehit.providers.rules import CacheRules
from rehit.recent import Recent

_MEMORY = 400
_MOST_OFFERS = 12_000


def break_even(rules: CacheRules) -> float:
    """A write costs its premium, and if it is read saves the next request from writing."""
    return (rules.short.write - 1) / (rules.short.write - rules.read)


@dataclass(slots=True)
class Odds:
    """Outcomes are counted whether or not the prefix was marked, so a kind that we gave up on can win us back."""

    kind: object = None
    in_time: float = 0
    too_late: float = 0
    """Not sent again within the short lifetime."""
    waiting: int = 0

    def chance(self, *, proven: bool) -> float:
        """Until a kind is proven, prefixes still waiting count as lost: one-off prompts must not be bet on for long."""
        return (self.in_time + 1) / (self.in_time + self.too_late + (0 if proven else self.waiting) + 1)

    def resolve(self, *, in_time: bool) -> None:
        self.waiting -= 1
        self.in_time += in_time
        self.too_late += not in_time
        if self.in_time + self.too_late > _MEMORY + 8 * self.waiting:
            self.in_time /= 2
            self.too_late /= 2


@dataclass(slots=True)
class Offer:
    odds: Odds
    time: float
    is_end: bool


class Offers:
    """The prefixes that we could have marked, waiting to be sent again."""

    def __init__(self) -> None:
        self._odds: Recent[int, Odds] = Recent(20_000)
        self._by_lifetime: dict[int, OrderedDict[int, Offer]] = {}

    def odds(self, kind: object) -> Odds:
        return self._odds.get(hash(kind)) or self._odds.put(hash(kind), Odds(kind))

    def meet(self, keys: Sequence[int], rules: CacheRules, now: float) -> dict[int, Offer]:
        """Settle and return the offers that a request takes up."""
        waiting = self._by_lifetime.setdefault(rules.short.seconds, OrderedDict())
        while waiting and (
            len(waiting) > _MOST_OFFERS or next(iter(waiting.values())).time + rules.short.seconds <= now
        ):
            waiting.popitem(last=False)[1].odds.resolve(in_time=False)
        met = {key: waiting.pop(key) for key in list(filter(waiting.__contains__, keys))}
        for offer in met.values():
            offer.odds.resolve(in_time=True)
        return met

    def add(self, key: int, offer: Offer, rules: CacheRules) -> None:
        offer.odds.waiting += 1
        self._by_lifetime[rules.short.seconds][key] = offer
