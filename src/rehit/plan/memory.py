"""Makes the parts of a planner's memory that replicas would share. Here they are plain, and stay in the process."""

from itertools import count
from typing import Any, TypeVar

from rehit.plan.budget import Budget
from rehit.plan.odds import Offers
from rehit.plan.pauses import Pauses
from rehit.recent import Recent

V = TypeVar("V")


class Memory:
    def __init__(self, *, pings: bool = False) -> None:
        self.offers = Offers()
        self.pauses = Pauses(pings=pings)
        self._budgets: Recent[str, Budget] = Recent(20_000)
        self._numbers = count(1)

    def map(self, name: str, capacity: int, value_type: type[V]) -> Recent[Any, V]:
        """Keys and values must mean the same in every process, and hold no prompt text."""
        return Recent(capacity)

    def budget(self, scope: str) -> Budget:
        return self._budgets.get(scope) or self._budgets.put(scope, self._new_budget())

    def family_number(self) -> int:
        return next(self._numbers)

    def _new_budget(self) -> Budget:
        return Budget()
