"""Running totals, under the names that `rehit report --json` uses."""

from msgspec import Struct

from rehit.plan.reasons import MEANINGS
from rehit.prompt import Record, Usage


class Stats(Struct, frozen=True, kw_only=True):
    requests: int = 0
    input_tokens: int = 0
    """The whole prompt: read, written and uncached."""
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None
    """Input and output in USD, of the requests whose usage and price are known. None if there are none."""
    saved: float | None = None
    """An estimate in USD, against the caller's own requests with their own caching."""
    own_cost: float = 0.0
    """The part of `cost` that rehit spent of its own accord, which `saved` is net of."""
    last: Record | None = None
    """The request that ended last."""

    @property
    def hit_rate(self) -> float | None:
        """The share of input tokens that was read from the cache."""
        return self.cache_read_tokens / self.input_tokens if self.input_tokens else None

    @property
    def last_changes(self) -> tuple[str, ...]:
        """What was changed in the last request, in words."""
        return tuple(MEANINGS[change] for change in self.last.changes) if self.last else ()

    @property
    def last_restraint(self) -> str:
        """Why nothing, or not more, was changed in the last request, in words."""
        return MEANINGS.get(self.last.restraint, "") if self.last else ""

    def __add__(self, other: "Stats") -> "Stats":
        lasts = [record for record in (other.last, self.last) if record]
        return Stats(
            requests=self.requests + other.requests,
            input_tokens=self.input_tokens + other.input_tokens,
            cache_read_tokens=self.cache_read_tokens + other.cache_read_tokens,
            cache_write_tokens=self.cache_write_tokens + other.cache_write_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            cost=_sum_known(self.cost, other.cost),
            saved=_sum_known(self.saved, other.saved),
            own_cost=self.own_cost + other.own_cost,
            last=max(lasts, key=lambda record: record.time + record.duration, default=None),
        )


def stats_of(record: Record) -> Stats:
    if record.kind != "request":
        return Stats() if record.cost is None else Stats(cost=record.cost, saved=-record.cost, own_cost=record.cost)
    usage, direct, paid = record.usage or Usage(), record.direct_input_cost, record.input_cost
    return Stats(
        requests=1,
        input_tokens=usage.input_tokens,
        cache_read_tokens=usage.cache_read_tokens,
        cache_write_tokens=usage.cache_write_tokens,
        output_tokens=usage.output_tokens,
        cost=record.cost,
        saved=None if direct is None or paid is None else direct - paid,
        last=record,
    )


def _sum_known(first: float | None, second: float | None) -> float | None:
    return second if first is None else first + (second or 0.0)
