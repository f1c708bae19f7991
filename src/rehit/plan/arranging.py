"""Chooses the layout of one request: when to leave it, when to repeat an earlier layout, or else what moves."""

import re
from operator import attrgetter

from msgspec.structs import replace

from rehit.plan.job import Choice, Job
from rehit.plan.layout import Carrier, Layout, Place, Seat
from rehit.plan.leads import Lead
from rehit.plan.learning import Sighting
from rehit.plan.moves import Mover
from rehit.plan.reasons import Change, Restraint
from rehit.plan.seats import Seats, find_seats
from rehit.plan.signed import Earlier
from rehit.policy import Policy
from rehit.prompt import CONTEXT_TAG
from rehit.providers.rules import CacheRules
from rehit.wire.blocks import holds_tag
from rehit.wire.responses import INSTRUCTIONS

_WRAPPED = re.compile(r"\s*<context>(.*)</context>\s*", re.DOTALL)


def held_layout(job: Job, sighting: Sighting, earlier: Earlier, policy: Policy) -> Layout | None:
    """Return the layout that this request must have for its conversation to stay append-only, if any."""
    prompt, family = job.prompt, sighting.family
    if earlier.layout is None:
        previous = sighting.previous
        extends = previous and sighting.same_system and sighting.keeps_turns and previous.tools == job.tools_digest
        return previous.layout if previous and extends and prompt.signed else None
    if prompt.signed:
        return earlier.layout
    expects_signatures = job.rules.binds_reasoning or prompt.thinking or family.returns_signed
    return earlier.layout if policy.mode == "optimize" and (earlier.is_same_request or expects_signatures) else None


def text_restraint(job: Job, sighting: Sighting, earlier: Earlier, policy: Policy, *, durable: bool) -> Restraint:
    """Return why this request may get markers at most."""
    prompt, family = job.prompt, sighting.family
    if policy.mode != "optimize":
        return Restraint.MODE
    if prompt.attributed:
        return Restraint.CLAUDE_CODE
    if job.rules.binds_reasoning:
        has_no_use_for_signatures = family.drops_signed and not family.returns_signed
        if prompt.compacts or not (policy.rewrite_signed or has_no_use_for_signatures):
            return Restraint.BOUND_REASONING
        if not durable:
            return Restraint.STORE
    if earlier.store_failed:
        return Restraint.STORE
    return Restraint.SIGNED_UNSEEN if sighting.visit.began_elsewhere else Restraint.NONE


def arrange(job: Job, rules: CacheRules, sighting: Sighting, lead: Lead) -> Choice:
    """`rules` are the model's, less any carrier that the user or the upstream has ruled out."""
    prompt, family, previous = job.prompt, sighting.family, sighting.previous
    history = sum([turn.tokens for turn in prompt.turns])
    may_use_input = not prompt.stored or (family.resends_history and not family.refers_to_history)
    in_instructions = bool(prompt.system) and prompt.system[0].path == INSTRUCTIONS
    uses_tag = any(text.holds_tag for text in prompt.system)
    may_be_forged = not job.tags_are_ours and any(map(attrgetter("holds_tag"), prompt.turns))
    sealed = bool(sighting.gaps) and (may_be_forged or (uses_tag and not _keeps_tag_in_order(sighting)))
    has_seats = sighting.gaps and may_use_input and not sealed
    seats = find_seats(prompt, rules, words_are_shared=lead.is_in_newest) if has_seats else Seats()

    mover = Mover(
        prompt, rules, seats, history, previous.riding if previous else None, sighting.changed or lead.differing
    )
    mover.arrange(family, sighting.gaps)
    sighting.visit.riding = mover.riding
    layout = Layout(hoist_instructions=in_instructions and may_use_input and rules.max_markers > 0)
    if mover.moves:
        layout = replace(
            layout,
            moves=tuple(mover.moves),
            first=seats.first or Seat(),
            newest=seats.newest or Seat(),
            sealed=sealed,
            second_tag=uses_tag and not sealed,
            extra_block=rules.extra_system_block and (may_use_input or prompt.system[-1].path != INSTRUCTIONS),
            as_parts=rules.max_markers > 0,
        )
    elif in_instructions and not may_use_input and rules.max_markers:
        # Without a marker behind them, one-shot calls never read the instructions that they share.
        is_shared = len(prompt.system) == 1 and sighting.repeats_system and not family.refers_to_history
        layout = replace(layout, ends_instructions=is_shared and previous is None)
    restraint = mover.restraint
    if not may_use_input and (sighting.changed or (sighting.gaps and in_instructions and rules.max_markers)):
        restraint = Restraint.MAY_BE_STORED
    if sealed and sighting.changed:
        restraint = Restraint.HOLDS_TAG
    causes = mover.causes
    if not mover.dismounted and (warm := _warm_layout(job, sighting, seats, history, sealed)) is not None:
        causes = causes if warm.moves == layout.moves else {Change.KEPT_LAYOUT}
        layout = warm
    return Choice(_with_tool_order(job, sighting, layout), causes, restraint, reorders_keys=True, may_split=True)


def _keeps_tag_in_order(sighting: Sighting) -> bool:
    """Whether the system prompt has our usual tag only in its fixed text and around whole values."""
    text = sighting.family.latest[0]
    if any("request" in found[0].lower() for found in CONTEXT_TAG.finditer(text)):
        return False
    parts = (text[part.start : part.end] for gap in sighting.gaps for value in gap.values for part in value.parts)
    return not any(holds_tag(whole[1] if (whole := _WRAPPED.fullmatch(part)) else part) for part in parts)


def _warm_layout(job: Job, sighting: Sighting, seats: Seats, history: int, sealed: bool) -> Layout | None:
    """A conversation whose history is in the cache keeps its layout, even if the family has learned a better one."""
    previous = sighting.previous
    if previous is None or not sighting.same_system or not _is_warm(job, sighting):
        return None
    layout = previous.layout
    if history * 3 < sum(text.block.tokens for text in job.prompt.system) or (layout.moves and sealed != layout.sealed):
        return None
    if layout.goes_to(Place.FIRST_TURN) and seats.first != layout.first:
        return None
    if not layout.goes_to(Place.NEWEST_TURN):
        return replace(layout, splits=())
    # What rode in a system message may be prose, which no other carrier may take.
    was_privileged = layout.newest.carrier is Carrier.SYSTEM_MESSAGE
    if seats.newest is None or (was_privileged and seats.newest.carrier is not Carrier.SYSTEM_MESSAGE):
        return None
    return replace(layout, newest=seats.newest, splits=())


def _with_tool_order(job: Job, sighting: Sighting, layout: Layout) -> Layout:
    family, previous = sighting.family, sighting.previous
    if previous and previous.tools == job.tools_digest and _is_warm(job, sighting):
        return replace(layout, sort_tools=previous.layout.sort_tools, sort_enums=previous.layout.sort_enums)
    blocks = [block for tool in job.prompt.tools for block in tool.blocks] if family.shuffles_tools else []
    can_sort = not any(block.marker and (block.pinned_markers or not block.markable) for block in blocks[:-1])
    return replace(layout, sort_tools=family.shuffles_tools and can_sort, sort_enums=family.shuffles_enums)


def _is_warm(job: Job, sighting: Sighting) -> bool:
    lifetime = (job.rules.long or job.rules.short).seconds
    return sighting.previous is not None and job.now - sighting.previous.time < lifetime
