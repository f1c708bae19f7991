"""A planner's memory that lists each change made to it, and can repeat the changes that another replica has listed."""

import secrets
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar, cast

import msgspec

from rehit.plan.budget import Budget
from rehit.plan.memory import Memory
from rehit.plan.odds import Offer, Offers
from rehit.plan.pauses import Keeping, Pauses
from rehit.plan.replicas import notes
from rehit.plan.replicas.notes import Event
from rehit.providers.rules import CacheRules
from rehit.recent import Recent

V = TypeVar("V")

_MOST_KEYS = 4096
"""Of one row of prefixes. Those that others may share come first."""


class SharedMemory(Memory):
    def __init__(self, *, pings: bool) -> None:
        super().__init__()
        self._events: list[Event] = []
        self._maps: dict[str, tuple[Recent[Any, Any], Any]] = {}
        self.offers, self.pauses = _Offers(self._events), _Pauses(self._events, pings=pings)

    def map(self, name: str, capacity: int, value_type: type[V]) -> Recent[Any, V]:
        self._maps[name] = _Map(self._events, name, capacity), value_type
        return self._maps[name][0]

    def family_number(self) -> int:
        return secrets.randbits(60) + 1

    def take_events(self) -> list[Event]:
        events = self._events.copy()
        self._events.clear()
        return events

    def repeat(self, events: Iterable[Event], scope: str, rules: CacheRules) -> None:
        untold = len(self._events)
        try:
            for event in events:
                self._repeat(event, scope, rules)
        finally:
            del self._events[untold:]

    def _repeat(self, event: Event, scope: str, rules: CacheRules) -> None:
        # Requests that crossed may both have begun a wait on one prefix, so a start also ends the one before it.
        match event:
            case notes.Put(name, keys, value):
                held, value_type = self._maps[name]
                held.put_all(keys, msgspec.convert(value, value_type))
            case notes.OffersMet(keys, time):
                self.offers.meet(keys, rules, time)
            case notes.Offered(key, kind, time, is_end):
                self.offers.meet([key], rules, time)
                self.offers.add(key, Offer(self.offers.odds(kind), time, is_end), rules)
            case notes.WaitsEnded(keys, time, reused):
                self.pauses.meet(keys, time, reused)
            case notes.WaitBegan(key, tokens, kind, longest_gap, time, burden):
                self.pauses.meet([key], time)
                self.pauses.keep(key, tokens, kind, longest_gap, rules, time, burden)
            case notes.Guessed():
                self.budget(scope).guesses += 1
            case notes.Billed(prompt, direct, billed):
                self.budget(scope).settle(0, prompt=prompt, direct=direct, billed=billed)
            case notes.Reserved(key, amount, until):
                self.budget(scope).release([key], 0)
                self.budget(scope).reserve(key, amount, until=until)
            case notes.Released(keys, time):
                self.budget(scope).release(keys, time)

    def _new_budget(self) -> Budget:
        return _Budget(self._events)


class _Map(Recent[Any, Any]):
    def __init__(self, events: list[Event], name: str, capacity: int) -> None:
        super().__init__(capacity)
        self._events, self._name = events, name

    def get(self, key: Any) -> Any:
        untold, value = len(self._events), super().get(key)
        del self._events[untold:]  # A look may put an old key again, which is no news.
        return value

    def put(self, key: Any, value: Any) -> Any:
        self._events.append(notes.Put(self._name, [key], value))
        return super().put(key, value)

    def put_all(self, keys: Iterable[Any], value: Any) -> None:
        if listed := list(keys):
            self._events.append(notes.Put(self._name, listed[:_MOST_KEYS], value))
            super().put_all(listed, value)


class _Offers(Offers):
    def __init__(self, events: list[Event]) -> None:
        super().__init__()
        self._events = events

    def meet(self, keys: Sequence[int], rules: CacheRules, now: float) -> dict[int, Offer]:
        if met := super().meet(keys, rules, now):
            self._events.append(notes.OffersMet(list(met), now))
        return met

    def add(self, key: int, offer: Offer, rules: CacheRules) -> None:
        self._events.append(notes.Offered(key, cast(tuple[Any, ...], offer.odds.kind), offer.time, offer.is_end))
        super().add(key, offer, rules)


class _Pauses(Pauses):
    def __init__(self, events: list[Event], *, pings: bool) -> None:
        super().__init__(pings=pings)
        self._events = events

    def meet(self, keys: Iterable[int], now: float, reused: int | None = None) -> dict[int, float]:
        if met := super().meet(keys, now, reused):
            self._events.append(notes.WaitsEnded(list(met), now, reused))
        return met

    def keep(
        self,
        key: int,
        tokens: int,
        kind: object,
        longest_gap: float | None,
        rules: CacheRules,
        now: float,
        burden: float = 1,
    ) -> Keeping:
        self._events.append(notes.WaitBegan(key, tokens, cast(tuple[Any, ...], kind), longest_gap, now, burden))
        return super().keep(key, tokens, kind, longest_gap, rules, now, burden)


class _Budget(Budget):
    """A stake is not told: it would stay staked for good if its replica died before the bill came."""

    def __init__(self, events: list[Event]) -> None:
        super().__init__()
        self._events = events

    def stake(self, amount: float, *, speculative: bool) -> None:
        if speculative and amount > 0:
            self._events.append(notes.Guessed())
        super().stake(amount, speculative=speculative)

    def reserve(self, key: int, amount: float, *, until: float) -> None:
        self._events.append(notes.Reserved(key, amount, until))
        super().reserve(key, amount, until=until)

    def release(self, keys: Iterable[int], now: float) -> None:
        held = list(self.reserves.keys() & keys) if self.reserves else []
        if held:
            self._events.append(notes.Released(held, now))
        super().release(held, now)

    def settle(self, stake: float, *, prompt: float = 0.0, direct: float = 0.0, billed: float = 0.0) -> None:
        self._events.append(notes.Billed(prompt, direct, billed))
        super().settle(stake, prompt=prompt, direct=direct, billed=billed)
