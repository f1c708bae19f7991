"""Why a provider would answer 400. The checks read plain JSON, so that they share no mistake with the rewriter."""

from collections.abc import Iterator

from rehit.prompt import Json, WireName
from rehit.providers.rules import CacheRules
from rehit.simulator.checks import anthropic, chat, gemini, responses
from rehit.simulator.checks.fault import Fault

__all__ = ["Fault", "faults_of"]

_CHECKS = {"anthropic": anthropic.faults, "chat": chat.faults, "responses": responses.faults, "gemini": gemini.faults}


def faults_of(wire: WireName, body: Json, rules: CacheRules) -> Iterator[Fault]:
    """Yield every rule that the body breaks. A provider reports the first."""
    try:
        yield from _CHECKS[wire](body, rules)
    except (AttributeError, LookupError, TypeError):
        yield Fault("body", "a field is missing or has the wrong type")
