"""Keeps requests away from a store that is dead or slow."""

import logging
import math
import time

_SLOW_SECONDS = 0.1
_SLOW_CALLS = 5
_REMINDER_SECONDS = 600

_log = logging.getLogger("rehit")


class Breaker:
    """Once it is open, only a quick probe closes it, so no request waits to find out."""

    def __init__(self) -> None:
        self.fault = ""
        """Why it is open. Empty while it is closed."""
        self._slow_calls = 0
        self._reminded_at = -math.inf

    def open(self, fault: str) -> None:
        if not self.fault:
            _log.warning("the shared store %s. Traffic goes on, and may save less until it is back", fault)
        self.fault = fault

    def note_full(self) -> None:
        if time.monotonic() - self._reminded_at > _REMINDER_SECONDS:
            self._reminded_at = time.monotonic()
            _log.warning("the shared store is full. Traffic goes on, and may save less until it has room")

    def note_call(self, seconds: float) -> None:
        self._slow_calls = self._slow_calls + 1 if seconds > _SLOW_SECONDS else 0
        if self._slow_calls >= _SLOW_CALLS:
            self.open("is too slow")

    def note_probe(self, seconds: float) -> None:
        if self.fault and seconds <= _SLOW_SECONDS:
            self.fault, self._slow_calls = "", 0
            _log.info("the shared store is back")
