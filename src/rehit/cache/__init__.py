"""The one model of a provider's cache, shared by the planner, the savings estimate and the simulator."""

from rehit.cache.model import Marking, ProviderCache
from rehit.cache.prefixes import Prefixes

__all__ = ["Marking", "Prefixes", "ProviderCache"]
