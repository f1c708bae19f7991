"""Writes, ahead of real traffic, the prefix that it will read."""

from collections.abc import Sequence
from hashlib import sha256
from typing import Literal

from msgspec import Struct, structs

from rehit.engine.core import Engine
from rehit.engine.layouts import Doing
from rehit.engine.leases import take_lease
from rehit.engine.priming import CannotPrimeError, Primer, primer_for, whole_cost
from rehit.errors import UnreadableError, UserError
from rehit.plan.candidates import nearest_markable, shared_head
from rehit.plan.job import Job, Plan
from rehit.plan.reasons import MEANINGS, Restraint
from rehit.plan.text.recognise import has_time_of_day, is_clock
from rehit.prompt import Record, Usage
from rehit.providers.rules import CacheRules
from rehit.scopes import set_of
from rehit.steps import Reply, Request
from rehit.wire.watch import usage_in

State = Literal["planned", "written", "renewed", "unconfirmed", "not-cached", "elsewhere"]

_ESTIMATE_MARGIN = 0.85
_NEVER_WARMED = (Restraint.SUBSCRIPTION, Restraint.PROVIDER_HISTORY, Restraint.STATEFUL, Restraint.NO_CACHE)


class RefusedError(UserError):
    def __init__(self, upstream: str, reply: Reply) -> None:
        self.for_log = f"upstream {upstream} answered {reply.status}"
        """The provider's own words may quote the prompt or the key."""
        super().__init__(f"{self.for_log}: {' '.join(reply.body[:400].decode(errors='replace').split())}")


class Sample(Struct, frozen=True):
    """A request that opens a conversation, and the time that its clock shows."""

    time: float
    request: Request

    def clock(self) -> float:
        return self.time


class Order(Struct, frozen=True):
    dry_run: bool = False
    long: bool = False
    """Use the model's long lifetime, whatever the sample asks for."""
    occasion: float | None = None
    """A scheduled time. Of those who warm one sample in one scope for it, only the first does."""


class Warmed(Struct, frozen=True, kw_only=True):
    state: State
    """`planned` in a dry run. Usage shows `written`, `renewed` or `not-cached`, or leaves it `unconfirmed`."""
    model: str
    tokens: int
    """Estimated length of the shared prefix."""
    changes: tuple[str, ...]
    lifetime: int
    """Seconds."""
    estimated_cost: float | None
    cost: float | None = None
    usage: Usage | None = None
    expires_at: float | None = None
    """Unix seconds, unless a request renews the entry first."""
    proxy: str = ""
    """The running proxy that arranged and sent it, if one did."""


def warm(engine: Engine, samples: Sequence[Sample], order: Order, now: float, records: list[Record]) -> Doing[Warmed]:
    """Learn from the samples, and write the shared prefix of the last. Raises `UserError` if it cannot."""
    request = samples[-1].request
    try:
        if engine.replicas:
            yield from engine.replicas.listen(engine.exchange(request, samples[-1].clock).lane(), now)
        job, plan = [engine.exchange(each.request, each.clock).rehearse() for each in samples][-1]
        position = _shared_end(job, plan, now)
        lifetime = _lifetime(plan, position, job.rules, order)
        primer = primer_for(
            structs.replace(request, body=plan.body or job.body), job.rules, job.scope, position, lifetime
        )
    except (CannotPrimeError, UnreadableError) as error:
        raise UserError(f"cannot warm: {error}") from None
    tokens = plan.prefixes.tokens[position]
    planned = Warmed(
        state="planned",
        model=job.rules.model,
        tokens=tokens,
        changes=tuple(change.value for change in plan.changes),
        lifetime=lifetime,
        estimated_cost=primer.price(_as_written(primer, tokens, lifetime, job.rules), job.rules, now),
    )
    if order.dry_run:
        return planned
    if order.occasion is not None:
        name = f"warm {job.scope} {sha256(request.body).hexdigest()} {order.occasion}"
        if (lease := (yield from take_lease(engine.label(name), now))) is None:
            raise UserError("cannot warm: the store cannot be used, so another replica may be doing it")
        if not lease[0]:
            return structs.replace(planned, state="elsewhere")
    usage = _usage_of(request, (yield primer.ask))
    with engine.lock:
        engine.planner.accounts.sent.serve(primer.prefixes, primer.marking, job.rules, now, now)
        if engine.replicas:
            engine.replicas.tell(job.lane)
    state, cost = _state_of(usage, job.rules), whole_cost(usage, job.rules, now)
    records.append(_record(request, job, usage, cost, now))
    expires_at = None if state == "not-cached" else now + (lifetime if _is_as_asked(usage) else job.rules.short.seconds)
    return structs.replace(planned, state=state, cost=cost, usage=usage, expires_at=expires_at)


def _shared_end(job: Job, plan: Plan, now: float) -> int:
    """Return the last block that other conversations will have too."""
    rules, prefixes = job.rules, plan.prefixes
    if plan.restraint in _NEVER_WARMED or not rules.caches:
        raise CannotPrimeError(MEANINGS[plan.restraint if rules.caches else Restraint.NO_CACHE])
    position = prefixes.head - 1 if rules.matching == "prefix" else _marked_end(plan, rules)
    tokens, why = prefixes.through(position), "the shared prefix is too short: it has"
    if (clock := _first_clock(job, plan, now)) and clock[0] <= position:
        why = f"a clock stays in the system prompt ({MEANINGS.get(plan.restraint, 'it is not moved')}), behind"
        position = position if rules.matching == "prefix" else nearest_markable(prefixes, rules, clock[0] - 1)
        tokens = clock[1] if rules.matching == "prefix" else prefixes.through(position)
    if position < 0 or tokens < rules.min_tokens * _ESTIMATE_MARGIN:
        least = f"{rules.model} caches no fewer than {rules.min_tokens:,}"
        raise CannotPrimeError(f"{why} about {tokens:,} tokens that could be cached, and {least}")
    return position


def _marked_end(plan: Plan, rules: CacheRules) -> int:
    prefixes, layout = plan.prefixes, plan.layout
    position = shared_head(prefixes, layout)
    # A caller's marker says where its shared text ends, unless it is on the newest words or behind a moved value.
    limit = position + 1 if layout.moves else len(prefixes.blocks) - 1
    marked = [at for at in plan.marking.explicit if prefixes.system.start <= at < limit]
    if marked and not layout.splits and prefixes.tokens[max(marked)] >= rules.min_tokens:
        position = max(marked)
    return nearest_markable(prefixes, rules, position) if rules.max_markers and not _is_unmarkable(plan) else position


def _first_clock(job: Job, plan: Plan, now: float) -> tuple[int, int] | None:
    """Return the position of the first clock that real requests will show differently, and the tokens ahead of it."""
    prefixes = plan.prefixes
    texts = prefixes.prompt.system[len(prefixes.prompt.system) - len(prefixes.system) :]
    for position, each in zip(prefixes.system, texts, strict=True):
        for line in each.text.splitlines():
            if is_clock(line, job.now) and (has_time_of_day(line) or not is_clock(line, now)):
                inside = each.block.tokens * each.text.index(line) // len(each.text)
                return position, prefixes.through(position - 1) + inside
    return None


def _is_unmarkable(plan: Plan) -> bool:
    """As with `instructions`, whose end the provider marks itself."""
    return bool(plan.prefixes.system) and not plan.prefixes.blocks[plan.prefixes.system[-1]].markable


def _lifetime(plan: Plan, position: int, rules: CacheRules, order: Order) -> int:
    if order.long and not (rules.long and rules.max_markers):
        raise CannotPrimeError(f"{rules.model} has no long lifetime here")
    asked = [lifetime for at, lifetime in plan.marking.explicit.items() if at >= position]
    long = rules.long.seconds if order.long and rules.long else 0
    return max(*asked, plan.marking.automatic, rules.short.seconds, long)


def _as_written(primer: Primer, tokens: int, lifetime: int, rules: CacheRules) -> Usage:
    written = 0 if rules.matching == "prefix" else tokens
    return Usage(primer.prefixes.total, 0, written, written if lifetime > rules.short.seconds else 0)


def _usage_of(request: Request, reply: Reply) -> Usage | None:
    if reply.status == 0:
        raise UserError(f"upstream {request.upstream.name} did not answer")
    if reply.status != 200:
        raise RefusedError(request.upstream.name, reply)
    return usage_in(request.wire, reply.body)


def _state_of(usage: Usage | None, rules: CacheRules) -> State:
    if usage and usage.cache_write_tokens:
        return "written"
    if usage and usage.cache_read_tokens > usage.input_tokens / 2:
        return "renewed"
    return "not-cached" if usage and rules.matching != "prefix" else "unconfirmed"


def _is_as_asked(usage: Usage | None) -> bool:
    """Reading an entry does not lengthen its lifetime, so only a fresh write is known to have the one asked for."""
    return usage is not None and not usage.cache_read_tokens


def _record(request: Request, job: Job, usage: Usage | None, cost: float | None, now: float) -> Record:
    return Record(
        kind="warm",
        time=now,
        duration=0.0,
        upstream=request.upstream.name,
        profile=request.upstream.profile,
        wire=request.wire,
        model=job.rules.model,
        scope=job.scope,
        scope_name=set_of(request),
        family="",
        conversation="",
        status=200,
        usage=usage,
        cost=cost,
        input_cost=cost,
        direct_input_cost=None if cost is None else 0.0,
        changes=(),
        restraint="",
    )
