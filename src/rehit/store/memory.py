"""A store of layouts that ends with the process, for replays and for running without a data folder."""

import threading
from collections import OrderedDict
from collections.abc import Mapping, Sequence

from rehit.store.forks import watch_forks


class MemoryStore:
    """A `steps.Store` that forgets the rows saved longest ago once it is full."""

    durable = False

    def __init__(self, max_rows: int = 200_000) -> None:
        self._max_rows = max_rows
        self._rows: OrderedDict[bytes, bytes] = OrderedDict()
        self._lock = threading.Lock()
        watch_forks(self)

    def load(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        with self._lock:
            return {key: self._rows[key] for key in keys if key in self._rows}

    def save(self, rows: Mapping[bytes, bytes], *, replace: bool = False, sync: bool = False) -> dict[bytes, bytes]:
        with self._lock:
            held = {key: value if replace else self._rows.get(key, value) for key, value in rows.items()}
            for key, value in held.items():
                self._rows[key] = value
                self._rows.move_to_end(key)
            while len(self._rows) > self._max_rows:
                self._rows.popitem(last=False)
            return held

    def close(self) -> None:
        with self._lock:
            self._rows.clear()

    def before_fork(self) -> None:
        self._lock.acquire()

    def after_fork(self, in_child: bool) -> None:
        self._lock.release()
