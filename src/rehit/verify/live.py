"""Probes a live turn: one question about a moved value, put to the caller's request and to the one that was sent."""

from collections.abc import Generator

from msgspec import structs

from rehit.engine.spending import Spend
from rehit.prompt import Usage
from rehit.providers.prices import cost_of
from rehit.providers.rules import CacheRules
from rehit.steps import Ask, Reply, Request
from rehit.verify.probes import Probe
from rehit.verify.turns import answer_in, for_probing
from rehit.wire.asking import unstreamed
from rehit.wire.watch import usage_in

_TIMEOUT = 300.0


def probe_turn(
    request: Request, arranged: bytes, probe: Probe, rules: CacheRules, now: float, spends: list[Spend]
) -> Generator[Ask, Reply, None]:
    """Add what each request cost to `spends` as it ends. They get their verdicts only if both were answered."""
    unstored = {"store": False} if request.wire == "responses" else {}
    verdicts = []
    for side, body in (("original", request.body), ("rewritten", arranged)):
        asking = for_probing(request.wire, body, probe.question, **unstored)
        reply = yield Ask("POST", unstreamed(request.path), asking, timeout=_TIMEOUT)
        if reply.status != 200:
            return
        usage = usage_in(request.wire, reply.body)
        cost = cost_of(usage, rules, now) if usage else None
        spends.append(Spend("probe", now, cost.input + cost.output if cost else None, usage or Usage()))
        verdicts.append(f"{side}-{'right' if probe.is_answered_by(answer_in(request.wire, reply.body)) else 'wrong'}")
    spends[-2:] = [structs.replace(spend, verdict=each) for spend, each in zip(spends[-2:], verdicts, strict=True)]
