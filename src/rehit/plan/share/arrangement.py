"""Works out the edits that share one opening. They are the same on every request of its conversation."""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from rehit.plan.job import Job
from rehit.plan.layout import Layout, Share, Split
from rehit.plan.render import Renderer, split, text_of, turn_path
from rehit.plan.share.finding import Origin, find
from rehit.plan.share.items import find_workspaces
from rehit.plan.share.naming import Names
from rehit.plan.share.sources import (
    SYSTEM,
    TOOLS,
    Point,
    Source,
    first_spoken,
    head_sources,
    opening,
    preamble,
    string_path,
)
from rehit.plan.share.writing import Definitions, Found, remove_if_empty
from rehit.prompt import Kind, Prompt
from rehit.recent import Recent
from rehit.wire.edits import Draft, Edit, Write
from rehit.wire.responses import INSTRUCTIONS


class Arrangement(NamedTuple):
    edits: tuple[Edit, ...] = ()
    own: Point | None = None
    """The first block that is not the same for the whole team. None if sharing changes nothing."""


_arrangements: Recent[int, Arrangement] = Recent(20_000, lambda arrangement: len(arrangement.edits))
_workspaces: Recent[int, tuple[str, ...]] = Recent(2_000)


def arrangement_for(job: Job, share: Share) -> Arrangement:
    prompt = job.prompt
    if first_spoken(prompt) is None:
        return Arrangement()
    system = [(text.block.digest, text.path) for text in prompt.system]
    turns = [(at, block.digest, block.path) for at in opening(prompt) for block in prompt.turns[at].blocks]
    is_bare = isinstance(job.peek().field("input"), str)
    key = hash((share, prompt.wire, prompt.first_turn, is_bare, _tools_key(prompt), *system, *turns))
    return _arrangements.get(key) or _arrangements.put(key, _arrange(job, share))


def _tools_key(prompt: Prompt) -> tuple[tuple[int, int], ...]:
    """A deferred tool that is added at the end changes no path."""
    return tuple((index, tool.form) for index, tool in enumerate(prompt.tools) if tool.blocks)


def _arrange(job: Job, share: Share) -> Arrangement:
    draft = Draft(job.body)
    prompt = _made_markable(job, draft, share)
    ahead, seat = preamble(draft, prompt)
    found = _find_all(prompt, head_sources(draft, prompt) + ahead, share)
    moves_attribution = share.moves_attribution and not _is_only_attribution(prompt)
    if not moves_attribution and not any(each.findings.is_machines for each in found):
        return Arrangement()

    source, own = _first_path_left(found)
    if moves_attribution or any(each.findings.values for each in found):
        names = Names([*(each.source.text for each in found), *_opening_texts(draft, prompt)])
        definitions = Definitions(draft, names)
        if moves_attribution:
            definitions.take_attribution(prompt.system[0])
        definitions.take_values(found)
        has_note = _add_note(draft, prompt, names.note, moves_attribution)
        own = own and source and own._replace(offset=definitions.moved(source.path, own.offset))
        begins = definitions.place(prompt, seat, with_note=not has_note, as_parts=share.as_parts)
        if moves_attribution and remove_if_empty(draft, prompt) and own and own.turn == SYSTEM:
            own = own._replace(block=own.block - 1)
        own = own or begins._replace(offset=0)
    if own and share.as_parts:
        own = _split_at(job, draft, own)
    return Arrangement(tuple(draft.edits), own) if draft.edits else Arrangement()


def _made_markable(job: Job, draft: Draft, share: Share) -> Prompt:
    prompt = job.prompt
    turn_path(draft, prompt, 0)
    if share.as_parts and prompt.system and prompt.system[0].path == INSTRUCTIONS:
        Renderer(draft, prompt, Layout(hoist_instructions=True)).move()
    return job.reread(draft) if draft.edits else prompt


def _is_only_attribution(prompt: Prompt) -> bool:
    return len(prompt.system) == 1 and not prompt.system[0].text.partition("\n")[2].strip()


def _find_all(prompt: Prompt, sources: Sequence[Source], share: Share) -> list[Found]:
    if prompt.attributed and not share.moves_attribution:  # The provider removes it only while it is unchanged.
        sources = [source for source in sources if source.at != (SYSTEM, 0, 0)]
    places = {path for source in sources if source.origin is not Origin.TOOL for path in _workspaces_in(source.text)}
    workspaces = tuple(sorted(places))
    starts = list(accumulate((len(text.text) + 1 for text in prompt.system), initial=0))
    found = []
    for source in sources:
        offset = starts[source.at.block] if source.origin is Origin.SYSTEM else None
        kept = () if offset is None else tuple((start - offset, end - offset) for start, end in share.kept)
        found.append(Found(source, find(source.text, source.origin, workspaces, kept, paths=share.paths)))
    return found


def _workspaces_in(text: str) -> tuple[str, ...]:
    known = _workspaces.get(hash(text))
    return _workspaces.put(hash(text), tuple(find_workspaces(text))) if known is None else known


def _first_path_left(found: Sequence[Found]) -> tuple[Source | None, Point | None]:
    """Return the start of the first line that keeps a machine path."""
    for source, findings in found:
        if findings.left is not None:
            line = source.text.rfind("\n", 0, findings.left) + 1
            inside = (value.start for value in findings.values if value.start < line < value.end)
            return source, source.at._replace(offset=next(inside, line))
    return None, None


def _opening_texts(draft: Draft, prompt: Prompt) -> Iterator[str]:
    for turn in opening(prompt):
        blocks = enumerate(prompt.turns[turn].blocks)
        yield from (text_of(draft, prompt, turn, index) for index, block in blocks if block.kind is Kind.TEXT)


def _add_note(draft: Draft, prompt: Prompt, note: str, moves_attribution: bool) -> bool:
    """Add the note to the system prompt, where it is shared and outranks the user. Return False if there is none."""
    if len(prompt.system) <= (prompt.attributed and not moves_attribution):
        return False
    last = string_path(prompt.system[-1].path)
    draft.make(Write(last, len(draft.at(last)), f"\n\n{note}"))
    return True


def _split_at(job: Job, draft: Draft, point: Point) -> Point:
    """Let the shared start of a block be marked."""
    if point.turn == TOOLS or not point.offset or job.prompt.wire == "gemini":
        return point
    prompt = job.reread(draft)
    text = prompt.system[point.block].text if point.turn == SYSTEM else text_of(draft, prompt, *point[:2])
    if not text[: point.offset].strip():
        return point
    split(draft, prompt, [Split(*point)])
    return Point(point.turn, point.block + 1)
