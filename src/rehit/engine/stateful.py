"""Sends to an upstream that is declared to keep the system prompt."""

from dataclasses import replace

from rehit.dedup.stateful import KeptPrompts, without_system
from rehit.engine.layouts import Doing
from rehit.engine.sending import Sending
from rehit.plan.reasons import Change

# What a back end may answer once it has lost a conversation's prompt.
_REFUSALS = (400, 404, 409, 410, 412, 422)


def send_to_stateful(sending: Sending, kept: KeptPrompts) -> Doing[None]:
    job, whole = sending.job, sending.plan
    if whole and kept.take(job.scope, job.prompt):
        sending.plan = replace(whole, body=without_system(job.body, job.prompt), changes=(Change.OMITTED_SYSTEM,))
    reply = yield from sending.send()
    if reply.status in _REFUSALS and sending.plan is not whole:
        sending.plan = whole
        reply = yield from sending.send()
    if reply.status < 300:
        kept.succeeded(job.scope, job.prompt)
