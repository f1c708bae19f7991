"""Makes LLM prompt caches hit without changing what the model is told."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rehit.engine.warming import Warmed
    from rehit.errors import UserError
    from rehit.explain.gate import assert_hit_rate
    from rehit.kit.builder import PromptBuilder
    from rehit.kit.time_tool import TimeTool
    from rehit.prompt import Record
    from rehit.sdk.api import stats, wrap
    from rehit.sdk.figures import Stats
    from rehit.steps import Store, StoreError
    from rehit.warming.api import warm

__all__ = [
    "PromptBuilder",
    "Record",
    "Stats",
    "Store",
    "StoreError",
    "TimeTool",
    "UserError",
    "Warmed",
    "assert_hit_rate",
    "stats",
    "warm",
    "wrap",
]

_HOMES = {
    "PromptBuilder": "rehit.kit.builder",
    "Record": "rehit.prompt",
    "Stats": "rehit.sdk.figures",
    "Store": "rehit.steps",
    "StoreError": "rehit.steps",
    "TimeTool": "rehit.kit.time_tool",
    "UserError": "rehit.errors",
    "Warmed": "rehit.engine.warming",
    "assert_hit_rate": "rehit.explain.gate",
    "stats": "rehit.sdk.api",
    "warm": "rehit.warming.api",
    "wrap": "rehit.sdk.api",
}

if not TYPE_CHECKING:  # A type checker that saw this would accept any misspelt name.

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'rehit' has no attribute {name!r}")
        return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
