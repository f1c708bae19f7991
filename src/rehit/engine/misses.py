"""Diagnoses what was really sent, with the provider's bill as the truth."""

from msgspec import structs

from rehit.diagnose.diagnoser import Diagnoser
from rehit.diagnose.sent import Miss, Sent
from rehit.engine.sending import Sending
from rehit.prompt import Record, Usage


def misses_of(diagnoser: Diagnoser, sending: Sending, usage: Usage, waited: float) -> list[Miss]:
    job, plan = sending.job, sending.plan
    if plan is None:
        return []
    sent = Sent(plan.prefixes, plan.marking, job.rules, job.scope, job.now + waited, sending.answered_at, usage)
    return diagnoser.diagnose(sent, plan.body or job.body)


def with_misses(record: Record, misses: list[Miss]) -> Record:
    """A row holds one cause: the dearest, with the whole loss. Its detail may quote the prompt, so that is left out."""
    if not misses:
        return record
    dearest = max(misses, key=lambda miss: miss.tokens)
    return structs.replace(
        record,
        miss_cause=dearest.cause.value,
        miss_path=dearest.path,
        miss_tokens=sum(miss.tokens for miss in misses),
        miss_cost=None if dearest.cost is None else sum(miss.cost or 0.0 for miss in misses),
        miss_at=misses[0].at,
    )
