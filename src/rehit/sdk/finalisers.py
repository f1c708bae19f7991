"""Keeps the garbage collector from settling a request in a thread that holds one of our locks.

An abandoned stream is closed whenever the collector runs, which may be in the middle of planning another request.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class _Thread(threading.local):
    def __init__(self) -> None:
        self.holding = False
        self.waiting: list[Callable[[], None]] = []


_thread = _Thread()


@contextmanager
def holding(on: bool = True) -> Iterator[None]:
    """Put `holding()` around code that takes locks, and `holding(False)` around each wait inside it."""
    before = _thread.holding
    _set(on)
    try:
        yield
    finally:
        _set(before)


def when_safe(work: Callable[[], None]) -> None:
    _thread.waiting.append(work)
    _set(_thread.holding)


def _set(on: bool) -> None:
    _thread.holding = on
    while not on and _thread.waiting:
        _thread.waiting.pop(0)()
