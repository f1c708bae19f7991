"""A bounded map. Everything that rehit learns or memoises lives in one, so memory stays flat."""

from collections.abc import Callable, Iterable
from typing import Generic, TypeVar

K = TypeVar("K")
V = TypeVar("V")


class Recent(Generic[K, V]):
    """Keeps at least the `capacity` most recently used keys, and about twice as many at most.

    Two plain dicts take turns, which unlike an exact LRU lets a thousand keys be stored in one C call.
    """

    __slots__ = ("_capacity", "_new", "_old", "_weigh", "_weight")

    def __init__(self, capacity: int, weigh: Callable[[V], int] | None = None) -> None:
        """With `weigh`, the capacity is a total weight and not a count."""
        self._capacity = capacity
        self._weigh = weigh
        self._weight = 0
        self._new: dict[K, V] = {}
        self._old: dict[K, V] = {}

    def get(self, key: K) -> V | None:
        value = self._new.get(key)
        if value is None:
            value = self._old.get(key)
            if value is not None:
                self.put(key, value)
        return value

    def get_all(self, keys: Iterable[K]) -> list[V | None]:
        """A quick first look: where it gives None, `get` may still find the key."""
        return list(map(self._new.get, keys))

    def put(self, key: K, value: V) -> V:
        self._make_room()
        if self._weigh and key not in self._new:
            self._weight += self._weigh(value)
        self._new[key] = value
        return value

    def put_all(self, keys: Iterable[K], value: V) -> None:
        self._make_room()
        self._new.update(dict.fromkeys(keys, value))

    def _make_room(self) -> None:
        if len(self._new) + self._weight >= self._capacity:
            self._old, self._new, self._weight = self._new, {}, 0
