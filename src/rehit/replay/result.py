"""What a replay found. Every figure is simulated, and every cost is of input, in USD."""

from collections import Counter
from collections.abc import Sequence

from msgspec import Struct, structs

from rehit.prompt import Usage


class Bill(Struct, frozen=True, gc=False):
    input_tokens: int = 0
    """The whole prompt: read, written and uncached."""
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    cost: float | None = None
    """None where it is unknown."""

    @classmethod
    def of(cls, usage: Usage, cost: float | None) -> "Bill":
        return cls(usage.input_tokens, usage.cache_read_tokens, usage.cache_write_tokens, cost)


class Total(Struct, frozen=True):
    input_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int
    hit_rate: float
    """The share of input tokens that was read from the cache."""
    cost: float | None
    """None if any request has no price."""
    priced_cost: float | None
    """Of the requests that have a price; None if there are none."""

    @classmethod
    def of(cls, bills: Sequence[Bill], own_cost: float = 0.0) -> "Total":
        tokens, read = sum(bill.input_tokens for bill in bills), sum(bill.cache_read_tokens for bill in bills)
        costs = [bill.cost for bill in bills if bill.cost is not None]
        priced = sum(costs) + own_cost if costs else None
        written = sum(bill.cache_write_tokens for bill in bills)
        return cls(tokens, read, written, read / (tokens or 1), priced if len(costs) == len(bills) else None, priced)


class Row(Struct, frozen=True, kw_only=True):
    time: float
    session: str
    model: str = ""
    original: Bill = Bill()
    optimized: Bill = Bill()
    changes: tuple[str, ...] = ()
    restraint: str = ""
    refused: str = ""
    """Why the provider would have refused rehit's version of the request, though not the original."""
    skipped: str = ""
    """`other-path` or `unreadable` for a request that is passed through and has no bill."""


class Merged(Struct, frozen=True):
    """The same log with one scope for each upstream and organisation."""

    original: Total
    optimized: Total
    saved: float | None
    """By merging, with rehit in both cases."""


class Result(Struct, frozen=True, kw_only=True):
    simulated: bool = True
    requests: int
    original: Total
    optimized: Total
    saved: float | None
    own_cost: float
    """The part of the optimized cost that rehit spent of its own accord, and that is in no row."""
    pings: int | None = None
    """None where they were not counted."""
    other_paths: int
    unreadable: int
    refused: int
    unpriced: dict[str, int]
    """Requests by model, for models whose price is unknown."""
    changes: dict[str, int]
    restraints: dict[str, int]
    merged: Merged | None = None
    rows: Sequence[Row]

    def beside(self, merged: "Result") -> "Result":
        apart, together = self.optimized.cost, merged.optimized.cost
        saved = None if apart is None or together is None else apart - together
        return structs.replace(self, merged=Merged(merged.original, merged.optimized, saved))

    @classmethod
    def of(cls, rows: Sequence[Row], own_cost: float = 0.0) -> "Result":
        billed = [row for row in rows if not row.skipped]
        original = Total.of([row.original for row in billed])
        optimized = Total.of([row.optimized for row in billed], own_cost)
        return cls(
            requests=len(rows),
            original=original,
            optimized=optimized,
            saved=None if original.cost is None or optimized.cost is None else original.cost - optimized.cost,
            own_cost=own_cost,
            other_paths=sum(row.skipped == "other-path" for row in rows),
            unreadable=sum(row.skipped == "unreadable" for row in rows),
            refused=sum(bool(row.refused) for row in rows),
            unpriced=_counted([row.model for row in billed if row.original.cost is None]),
            changes=_counted([change for row in billed for change in row.changes]),
            restraints=_counted([row.restraint for row in billed if row.restraint]),
            rows=rows,
        )


def _counted(names: Sequence[str]) -> dict[str, int]:
    return dict(Counter(map(str, names)).most_common())
