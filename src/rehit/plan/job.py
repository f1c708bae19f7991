"""What goes into planning one request, and what comes out."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from rehit.cache import Marking, Prefixes
from rehit.digests import named
from rehit.plan.layout import UNTOUCHED, Layout
from rehit.plan.reasons import Change, Restraint
from rehit.prompt import Prompt, Usage
from rehit.providers.rules import CacheRules
from rehit.wire import FORMATS
from rehit.wire.edits import Draft, Edit


class Lane(NamedTuple):
    key: int
    scope: str
    rules: CacheRules

    @classmethod
    def of(cls, job: "Job") -> "Lane":
        return cls(job.lane, job.scope, job.rules)


@dataclass(slots=True)
class Job:
    body: bytes
    headers: Mapping[str, str]
    prompt: Prompt
    rules: CacheRules
    scope: str
    now: float
    unused_draft: Draft | None = None
    repairs: tuple[Edit, ...] = ()
    """Edits that made `body` of a request that would have been refused. No fallback undoes them."""
    tags_are_ours: bool = False
    """The repairs wrote every tag of ours that the turns hold."""
    lane: int = field(init=False)
    """Stands for the scope, format and model. All that is learned is keyed by it."""
    tools_digest: int = field(init=False)
    _prefixes: Prefixes | None = None

    def __post_init__(self) -> None:
        self.lane = named((self.scope, self.prompt.wire, self.prompt.model))
        self.tools_digest = hash(tuple([tool.form for tool in self.prompt.tools]))

    @property
    def prefixes(self) -> Prefixes:
        """The caller's own request, as the cache would see it."""
        if self._prefixes is None:
            self._prefixes = Prefixes(self.prompt, self.rules, self.scope)
        return self._prefixes

    def peek(self) -> Draft:
        """Return the caller's body, to read."""
        if self.unused_draft is None:
            self.unused_draft = Draft(self.body)
        return self.unused_draft

    def take_draft(self) -> Draft:
        """Return the caller's body, to edit."""
        draft, self.unused_draft = self.peek(), None
        return draft

    def reread(self, draft: Draft) -> Prompt:
        return FORMATS[self.prompt.wire].read(draft, self.headers, self.rules)


@dataclass(slots=True)
class Choice:
    layout: Layout = UNTOUCHED
    causes: set[Change] = field(default_factory=set)
    restraint: Restraint = Restraint.NONE
    reorders_keys: bool = False
    may_split: bool = False
    is_held: bool = False
    """A signature may depend on this layout, so it is kept whatever it costs."""
    marking: Marking | None = None
    """Markers that are settled already: those of an earlier attempt, or of a team."""


@dataclass(slots=True)
class Plan:
    prefixes: Prefixes
    marking: Marking
    body: bytes | None = None
    """None for the caller's own bytes."""
    layout: Layout = UNTOUCHED
    edits: list[Edit] = field(default_factory=list)
    changes: tuple[Change, ...] = ()
    restraint: Restraint = Restraint.NONE

    @classmethod
    def original(cls, job: Job, restraint: Restraint) -> "Plan":
        return cls(job.prefixes, Marking.of(job.prefixes), restraint=restraint)


class Outcome(NamedTuple):
    succeeded: bool
    answered_at: float
    usage: Usage | None
    signed: bool
    price: float | None
    """USD an uncached token."""
    waited: float = 0.0
    """Seconds for which we held the request back."""
