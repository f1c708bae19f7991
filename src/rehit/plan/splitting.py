"""Chooses the blocks of one request to split, so that a marker can sit where prompts branch."""

from rehit.digests import named
from rehit.plan.branches import Branches
from rehit.plan.job import Job
from rehit.plan.layout import Layout, Place, Split
from rehit.plan.learning import Sighting
from rehit.plan.render import text_of
from rehit.prompt import Kind, Prompt
from rehit.wire.edits import Draft

_LEADING_TURNS = 4


def choose_splits(
    branches: Branches, job: Job, sighting: Sighting, layout: Layout, prompt: Prompt, draft: Draft
) -> tuple[tuple[Split, ...], bool]:
    """Return the splits for the `prompt` that moving has left, and whether one was found just now."""
    before = hash((job.lane, named(prompt.settings), tuple([tool.form for tool in prompt.tools])))
    arranged = hash((before, tuple([text.block.digest for text in prompt.system])))
    previous, sighting.visit.arranged_system = sighting.previous, arranged
    turn = _first_spoken(prompt, layout)
    if previous and previous.arranged_system == arranged:
        # Another split would cost this conversation its history.
        kept = previous.layout.splits
        return tuple(each for each in kept if each.turn < 0 or (each.turn == turn and sighting.keeps_turns)), False

    blocks = [(-1, index, text.block, text.text) for index, text in enumerate(prompt.system)]
    for index, block in enumerate(prompt.turns[turn].blocks if turn is not None else ()):
        if block.kind is not Kind.TEXT or turn is None:
            break
        blocks.append((turn, index, block, text_of(draft, prompt, turn, index)))

    splits, any_new = [], False
    tokens = job.rules.prompt_overhead + sum(tool.tokens for tool in prompt.tools)
    for where, index, block, text in blocks:
        if block.markable and not block.pinned_markers:
            missing = max(job.rules.min_tokens * 0.85 - tokens - bool(prompt.tools) * job.rules.tools_overhead, 0)
            offsets, is_new = branches.offsets(before, text, int(missing * len(text) / block.tokens))
            splits += [Split(where, index, offset) for offset in offsets]
            any_new |= is_new
        before, tokens = hash((before, block.digest)), tokens + block.tokens
    return tuple(splits), any_new


def _first_spoken(prompt: Prompt, layout: Layout) -> int | None:
    """Return the first user turn, unless a block of ours stands ahead of its words."""
    turn = next((index for index, turn in enumerate(prompt.turns[:_LEADING_TURNS]) if turn.opens), None)
    rides_there = layout.goes_to(Place.NEWEST_TURN) and layout.newest.turn == turn and not layout.newest.carrier
    return None if rides_there or layout.goes_to(Place.FIRST_TURN) else turn
