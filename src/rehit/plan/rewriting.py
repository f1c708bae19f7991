"""Builds the body that goes upstream, step by step, and notes which steps changed anything."""

from collections.abc import Iterable

from rehit.cache import Marking, Prefixes
from rehit.plan import render
from rehit.plan.job import Job, Plan
from rehit.plan.layout import Layout, Share, Split
from rehit.plan.markers import write_markers
from rehit.plan.order import Orderer
from rehit.plan.reasons import Change, Restraint
from rehit.plan.share import pool
from rehit.plan.share.arrangement import arrangement_for
from rehit.plan.share.sources import Point
from rehit.prompt import Prompt
from rehit.providers.rules import CacheRules


class Rewrite:
    def __init__(self, job: Job, orderer: Orderer) -> None:
        self._job, self._orderer = job, orderer
        self.draft = job.take_draft()
        self._changes: dict[Change, None] = {}
        self._noted = 0
        self._read = 0, job.prompt
        self._prefixes: Prefixes | None = None

    @property
    def is_edited(self) -> bool:
        return bool(self.draft.edits)

    @property
    def prompt(self) -> Prompt:
        """The prompt as it reads after the edits so far."""
        if self._read[0] != len(self.draft.edits):
            self._read = len(self.draft.edits), self._job.reread(self.draft)
        return self._read[1]

    @property
    def prefixes(self) -> Prefixes:
        """To be asked for only once the text is final."""
        if self._prefixes is None:
            job = self._job
            self._prefixes = Prefixes(self.prompt, job.rules, job.scope) if self.is_edited else job.prefixes
        return self._prefixes

    def restore_key_order(self) -> None:
        self._orderer.restore_key_order(self._job.lane, self.draft, self._job.prompt, self._job.tools_digest)
        self._note(Change.KEY_ORDER)

    def move(self, layout: Layout, causes: Iterable[Change]) -> None:
        self._orderer.sort(self.draft, self._job.prompt, layout)
        self._note(Change.SORTED_TOOLS)
        render.Renderer(self.draft, self._job.prompt, layout).move()
        self._note(*sorted(causes) if layout.moves else [Change.MARKED])

    def share(self, share: Share) -> Point | None:
        """Return where the shared prefix ends. Only moves to the newest turn may come first."""
        job = self._job
        if self.is_edited:
            job = Job(self.draft.encode(), job.headers, self.prompt, job.rules, job.scope, job.now)
        edits, own = arrangement_for(job, share)
        for edit in edits:
            self.draft.make(edit)
        self._note(Change.SHARED)
        self.pool_key()
        return own

    def pool_key(self) -> None:
        if session := pool.session_key(self._job, self.draft):
            self.draft.put((pool.FIELD,), pool.pool_key(self._job, self.prompt, session))
            self._note(Change.POOLED_KEY)

    def split(self, splits: tuple[Split, ...]) -> None:
        if splits:
            render.split(self.draft, self.prompt, splits)
            self._note(Change.SPLIT)

    def asked(self) -> Marking:
        """Return the caller's markers. One on a tool means "up to here", so it stays put when tools are sorted."""
        present, tools = Marking.of(self.prefixes), self.prefixes.system.start
        if Change.SORTED_TOOLS not in self._changes or not any(at < tools for at in present.explicit):
            return present
        blocks = self.prefixes.blocks
        if any(blocks[at].pinned_markers or not blocks[at].markable for at in present.explicit if at < tools):
            return present
        on_tools = {at: lifetime for at, lifetime in self._job.prefixes.markers().items() if at < tools}
        others = {at: lifetime for at, lifetime in present.explicit.items() if at >= tools}
        return Marking(on_tools | others, present.automatic)

    def finish(self, layout: Layout, marking: Marking, restraint: Restraint) -> Plan:
        asked = self.asked()
        if marking.explicit.keys() - asked.explicit.keys():
            self._changes[Change.MARKED] = None
        if _long_lived(marking, self._job.rules) > _long_lived(asked, self._job.rules):
            self._changes[Change.LENGTHENED] = None
        if asked.explicit.keys() - marking.explicit.keys() or (asked.automatic and not marking.automatic):
            self._changes[Change.UNMARKED] = None
        write_markers(self.draft, self.prefixes, marking, self._job.rules)
        body = self.draft.encode() if self.is_edited else None
        return Plan(self.prefixes, marking, body, layout, self.draft.edits, tuple(self._changes), restraint)

    def _note(self, *changes: Change) -> None:
        """Name the edits made since the last call, if there are any."""
        if len(self.draft.edits) > self._noted:
            self._noted = len(self.draft.edits)
            self._changes.update(dict.fromkeys(changes))


def _long_lived(marking: Marking, rules: CacheRules) -> float:
    """Return how far into the prompt the long lifetime reaches."""
    if marking.automatic > rules.short.seconds:
        return float("inf")
    return max([-1, *[at for at, lifetime in marking.explicit.items() if lifetime > rules.short.seconds]])
