"""One exchange's part in a trial: its arm under `--holdout`, or its shadow under `--mode observe`."""

from msgspec import structs

from rehit.engine.holdout import Enrolment
from rehit.engine.layouts import Doing
from rehit.engine.sending import Sending
from rehit.engine.shadow import Shadow
from rehit.plan.layout import UNTOUCHED
from rehit.plan.reasons import Restraint
from rehit.prompt import Record, Trial, Usage
from rehit.providers.prices import cost_of
from rehit.scopes import scope_of
from rehit.steps import Request


def enrol(request: Request, sending: Sending, secret: bytes, share: float) -> Doing[Trial]:
    """Draw the request's arm. If that is the holdout, its plan is settled too. Call this once its layout is found."""
    enrolment = Enrolment(secret, scope_of(request), sending.job)
    member = yield from enrolment.find(share)
    if not member.is_held_out:
        return Trial("rehit", member.conversation)
    if _may_need_layout(sending, enrolment.was_known):
        return Trial()
    sending.observe(Restraint.HOLDOUT)
    # On record, so that its text also stays as it is once the trial has ended.
    granted = yield from sending.layouts.claim(UNTOUCHED, may_adopt=sending.job.rules.binds_reasoning)
    if granted in (None, UNTOUCHED):
        return Trial("holdout", member.conversation)
    sending.keep_only(granted or UNTOUCHED, Restraint.NONE)
    return Trial()


def with_size(trial: Trial, sending: Sending) -> Trial:
    """Both arms are measured by the same estimate of the caller's own prompt, whatever was sent."""
    job = sending.job
    cost = cost_of(Usage(job.prefixes.total), job.rules, job.now)
    return structs.replace(trial, uncached_cost=cost.input if cost else None)


def shadowed(shadow: Shadow, request: Request, sending: Sending, record: Record, signed: bool) -> Trial:
    if record.usage is None or not 200 <= record.status < 300:
        return Trial()
    usage = shadow.optimized_usage(request, record.time, sending.answered_at, record.usage, signed)
    cost = cost_of(usage, sending.job.rules, record.time)
    return Trial(optimized_input_cost=cost.input if cost else None)


def _may_need_layout(sending: Sending, was_known: bool) -> bool:
    """A signed conversation that rehit has arranged goes on as it began, outside the trial."""
    job, earlier = sending.job, sending.layouts.earlier
    if earlier.layout in (None, UNTOUCHED):
        return False
    if job.rules.binds_reasoning:
        return job.prompt.signed or earlier.is_same_request
    return job.prompt.signed and not was_known
