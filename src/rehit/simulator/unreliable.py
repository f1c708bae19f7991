"""A cache whose implicit hits are best effort, as Gemini's are."""

from random import Random

from rehit.cache import ProviderCache
from rehit.prompt import Prompt, Usage
from rehit.providers.rules import CacheRules


class UnreliableCache(ProviderCache):
    """Of the reads that need no marker, only the share `implicit_hits` happens. Two runs have the same luck."""

    def __init__(self, implicit_hits: float) -> None:
        super().__init__()
        self._share, self._luck = implicit_hits, Random(0)

    def send(self, scope: str, prompt: Prompt, rules: CacheRules, now: float, readable_at: float) -> Usage:
        usage = super().send(scope, prompt, rules, now, readable_at)
        return Usage(usage.input_tokens) if rules.matching == "prefix" and self._luck.random() >= self._share else usage
