"""Layouts to fall back on when the budget is spent. The original is no safe retreat: nothing of it may be cached."""

from collections.abc import Iterator

from msgspec.structs import replace

from rehit.plan.job import Job
from rehit.plan.layout import Carrier, Layout, Place
from rehit.plan.learning import Sighting


def retreats(job: Job, sighting: Sighting, wanted: Layout) -> Iterator[Layout]:
    """Yield layouts that cost next to nothing from turn to turn, the one with most in the cache first."""
    previous = sighting.previous
    if previous and sighting.same_system and sighting.keeps_turns and _still_serves(job, sighting, previous.layout):
        yield previous.layout
    if wanted.goes_to(Place.NEWEST_TURN):
        place = _fixed_place(job, wanted)
        moves = (replace(m, place=place) if m.place is Place.NEWEST_TURN else m for m in wanted.moves)
        wanted = replace(wanted, moves=tuple(moves))
    yield replace(wanted, splits=tuple(split for split in wanted.splits if split.turn < 0))


def _still_serves(job: Job, sighting: Sighting, layout: Layout) -> bool:
    if not layout.moves or layout.goes_to(Place.NEWEST_TURN) or sighting.family.refers_to_history:
        return False
    return layout.sealed or not any(turn.holds_tag for turn in job.prompt.turns)


def _fixed_place(job: Job, layout: Layout) -> Place:
    """Appending to the last system block would lose its entry. What rode in a user turn may stay in one."""
    is_data = layout.newest.carrier is not Carrier.SYSTEM_MESSAGE
    has_seat = not layout.extra_block and job.prompt.turns[layout.first.turn].opens
    return Place.FIRST_TURN if is_data and has_seat else Place.SYSTEM_END
