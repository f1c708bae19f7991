"""The daily budget for pings."""

import math

_DAY = 86_400


class Allowance:
    """USD for each day of UTC."""

    def __init__(self, daily: float) -> None:
        self._daily, self._day, self._spent = daily, -math.inf, 0.0
        self.spent_until = -math.inf if daily else math.inf
        """The end of the last day on which it fell short."""

    def covers(self, cost: float, now: float) -> bool:
        if now // _DAY > self._day:
            self._day, self._spent = now // _DAY, 0.0
        if is_short := self._spent + cost > self._daily:
            self.spent_until = max(self.spent_until, (self._day + 1) * _DAY)
        return not is_short

    def take(self, cost: float, now: float) -> bool:
        if is_covered := self.covers(cost, now):
            self._spent += cost
        return is_covered

    def charge_for(self, cost: float, time: float) -> None:
        self.covers(cost, time)
        self._spent += cost if time // _DAY == self._day else 0

    def correct(self, excess: float) -> None:
        self._spent += excess
