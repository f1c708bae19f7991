"""Keeps objects that own a connection, a lock or a thread usable on both sides of a fork."""

import os
import threading
from functools import cache
from typing import Protocol
from weakref import WeakSet


class ForkAware(Protocol):
    def before_fork(self) -> None: ...

    def after_fork(self, in_child: bool) -> None: ...


class _Registry:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.members: WeakSet[ForkAware] = WeakSet()
        self._paused: list[ForkAware] = []

    def pause(self) -> None:
        self.lock.acquire()
        self._paused = list(self.members)
        for member in self._paused:
            member.before_fork()

    def resume(self, in_child: bool) -> None:
        while self._paused:
            self._paused.pop().after_fork(in_child)
        self.lock.release()


@cache
def _registry() -> _Registry:
    registry = _Registry()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(
            before=registry.pause,
            after_in_parent=lambda: registry.resume(in_child=False),
            after_in_child=lambda: registry.resume(in_child=True),
        )
    return registry


def watch_forks(member: ForkAware) -> None:
    registry = _registry()
    with registry.lock:
        registry.members.add(member)
