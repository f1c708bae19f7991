"""The daily budget for pings."""

import math

_DAY = 86_400


class Allowance:
    """USD for each day of UTC."""

    def __init__(self, daily: float) -> None:
        self._daily, self._day, self._spent = daily, -math.inf, 0.0

    def covers(self, cost: float, now: float) -> bool:
        if now // _DAY > self._day:
            self._day, self._spent = now // _DAY, 0.0
        return self._spent + cost <= self._daily

    def take(self, cost: float, now: float) -> bool:
        if is_covered := self.covers(cost, now):
            self._spent += cost
        return is_covered

    def charge_for(self, cost: float, time: float) -> None:
        self.covers(cost, time)
        self._spent += cost if time // _DAY == self._day else 0

    def correct(self, excess: float) -> None:
        self._spent += excess
