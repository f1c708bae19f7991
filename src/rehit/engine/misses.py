"""Diagnoses what was really sent, with the provider's bill as the truth."""

from msgspec import structs

from rehit.diagnose.causes import Cause
from rehit.diagnose.diagnoser import Diagnoser
from rehit.diagnose.sent import Miss, Sent
from rehit.engine.sending import Sending
from rehit.plan.candidates import horizon_of
from rehit.plan.render import PLACEHOLDER_START
from rehit.prompt import Record, Usage


def misses_of(diagnoser: Diagnoser, sending: Sending, usage: Usage, waited: float) -> list[Miss]:
    job, plan = sending.job, sending.plan
    if plan is None:
        return []
    sent = Sent(plan.prefixes, plan.marking, job.rules, job.scope, job.now + waited, sending.answered_at, usage)
    if plan.layout.newest.turn == len(job.prompt.turns) - 1:
        sent.passing = plan.prefixes.total - plan.prefixes.through(horizon_of(plan.prefixes, plan.layout))
    misses = diagnoser.diagnose(sent, plan.body or job.body)
    return list(map(_as_the_caller_sent_it, misses)) if plan.layout.moves else misses


def _as_the_caller_sent_it(miss: Miss) -> Miss:
    """A placeholder that is new reads as changed prose, but it stands for a value that has just been learned."""
    if miss.cause is Cause.INSTRUCTIONS and miss.diff and PLACEHOLDER_START in miss.diff.after:
        return structs.replace(miss, cause=Cause.LIVE_STATE)
    return miss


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
