"""Money that rehit spends of its own accord, which counts against its savings."""

from msgspec import Struct, structs

from rehit.prompt import Record, RecordKind, Usage


class Spend(Struct, frozen=True):
    kind: RecordKind
    time: float
    cost: float | None
    """USD; None where the price is unknown."""
    usage: Usage = Usage()
    status: int = 200
    verdict: str = ""

    def record(self, served: Record) -> Record:
        """Return its row for the ledger, under the model, scope and conversation of the request that it served."""
        return structs.replace(
            served,
            kind=self.kind,
            time=self.time,
            duration=0.0,
            status=self.status,
            usage=self.usage,
            cost=self.cost,
            input_cost=self.cost,
            direct_input_cost=None if self.cost is None else 0.0,
            head=None,
            miss_cause="",
            miss_path="",
            miss_tokens=0,
            miss_cost=None,
            miss_at=0,
            changes=(),
            restraint="",
            pings_saved=0.0,
            pings_would_save=0.0,
            verdict=self.verdict,
        )
