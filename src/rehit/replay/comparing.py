"""Replays one log under several policies."""

from collections.abc import Callable

from msgspec import Struct, structs

from rehit.policy import Policy
from rehit.replay.result import Result, Total


class Compared(Struct, frozen=True):
    policy: str
    """The flags that it adds to the others that were given."""
    optimized: Total
    own_cost: float
    ratio: float | None
    """Its cost over the original's, on the requests that have a price."""


def compare(run: Callable[[Policy], Result], given: Policy, result: Result, *, has_text: bool) -> list[Compared]:
    """`result` is that of the `given` policy. A timing trace has no text to move, and no shared prefix."""
    plain = structs.replace(given, keep_warm=False, coalesce=False)
    policies = {"default": plain, "--keep-warm": structs.replace(plain, keep_warm=True)}
    if has_text:
        policies["--coalesce"] = structs.replace(plain, coalesce=True)
        policies["--keep-warm --coalesce"] = structs.replace(plain, keep_warm=True, coalesce=True)
        policies["--mode mark"] = structs.replace(plain, mode="mark")
    return [_compared(name, result if policy == given else run(policy)) for name, policy in policies.items()]


def _compared(name: str, result: Result) -> Compared:
    before, after = result.original.priced_cost, result.optimized.priced_cost
    return Compared(name, result.optimized, result.own_cost, after / before if before and after is not None else None)
