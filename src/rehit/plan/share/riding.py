"""A value that changes in mid-conversation leaves for the newest turn first, and the rest is shared as before."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from rehit.plan.job import Job
from rehit.plan.layout import Layout, Move, Place, Share
from rehit.plan.share.sources import opening


def with_riders(job: Job, share: Share, usual: Layout) -> Layout:
    """`usual` is the layout that the request would have without sharing."""
    riders = [move for move in usual.moves if move.place is Place.NEWEST_TURN]
    gains = riders and usual.newest.turn >= opening(job.prompt).stop
    if not gains or any(end > riders[0].start for _, end in share.kept):  # A move would shift the kept spans.
        return Layout(share=share)
    moves = tuple(_renumbered(riders))
    return Layout(moves, newest=usual.newest, second_tag=usual.second_tag, as_parts=usual.as_parts, share=share)


def _renumbered(moves: Sequence[Move]) -> Iterator[Move]:
    number, position = 0, None
    for move in moves:
        number += move.start != position
        position = move.end
        yield replace(move, number=number)
