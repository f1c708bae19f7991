"""What happens after the upstream answers with an error that a change of ours may have caused."""

from rehit.engine.layouts import Doing
from rehit.engine.sending import Sending
from rehit.plan.job import Plan
from rehit.plan.layout import UNTOUCHED
from rehit.plan.reasons import Restraint
from rehit.plan.refusals import is_binding_error, may_be_ours, names_layout
from rehit.prompt import WireName
from rehit.steps import Reply
from rehit.wire.failures import error_body

STORE_UNREADABLE = "rehit cannot read its layout store, which this conversation may depend on"


def recover(sending: Sending, refused: Plan, reply: Reply) -> Doing[Reply | None]:
    """Return None if the last response is to be relayed, or else an error of our own."""
    job = sending.job
    is_bound = job.prompt.signed and job.rules.binds_reasoning
    if is_bound and is_binding_error(reply):
        return (yield from _try_rivals(sending, refused, reply))
    if refused.body is None or not may_be_ours(job, reply):
        return None
    if is_bound and refused.layout != UNTOUCHED:
        return (yield from _drop_markers(sending, refused, reply))
    yield from _send_original(sending, refused, reply)
    return None


def retryable(wire: WireName, why: str, reply: Reply | None = None) -> Reply:
    message = f"{why}. Sending the original request could invalidate its signed reasoning; try again."
    if reply:
        message += f" The upstream answered {reply.status}: {reply.body[:1000].decode(errors='replace')}"
    return Reply(503, error_body(wire, 503, message))


def _send_original(sending: Sending, refused: Plan, reply: Reply) -> Doing[None]:
    sending.keep_only(UNTOUCHED, Restraint.REFUSED)
    if (yield from sending.send()).status >= 400:
        if sending.planned:  # The fault is not ours, so the conversation goes on as it was.
            sending.planned.sighting.visit.layout = refused.layout
        return
    sending.remember_refusal(refused, reply)
    if refused.layout != UNTOUCHED:
        yield from sending.layouts.correct(UNTOUCHED)


def _drop_markers(sending: Sending, refused: Plan, reply: Reply) -> Doing[Reply | None]:
    """The original would break this conversation, so only our markers can go."""
    bare, last = sending.keep_only(refused.layout, Restraint.REFUSED), reply
    if bare.body != refused.body:
        last = yield from sending.send()
    if last.status < 400:
        sending.remember_refusal(refused, reply, markers_only=True)
    elif is_binding_error(last):
        return (yield from _try_rivals(sending, bare, last))
    elif may_be_ours(sending.job, last) and names_layout(refused.layout, last):
        why = "the upstream refused the layout that this conversation's reasoning is bound to"
        return retryable(sending.job.prompt.wire, why, last)
    return None


def _try_rivals(sending: Sending, refused: Plan, reply: Reply) -> Doing[Reply | None]:
    """It may only have opened like the conversation whose layout it got. The signature check tells which it is."""
    layouts = sending.layouts
    untried = [layout for layout in (yield from layouts.rivals()) if layout not in (UNTOUCHED, refused.layout)]
    # The original goes last, so that an error of the caller's own is about the caller's own request.
    if untried or refused.layout != UNTOUCHED:
        untried.append(UNTOUCHED)
    for layout in untried:
        sending.keep_only(layout, Restraint.SIGNED_UNSEEN if layout == UNTOUCHED else Restraint.NONE)
        reply = yield from sending.send()
        if reply.status < 400:
            yield from layouts.correct(layout)
        if not is_binding_error(reply):
            return None
    return retryable(sending.job.prompt.wire, STORE_UNREADABLE, reply) if layouts.earlier.store_failed else None
