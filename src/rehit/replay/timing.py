"""When each reply came. A log holds only the time of each request."""

from collections import deque
from collections.abc import Hashable, Iterable, Iterator
from itertools import accumulate

from msgspec import Struct

from rehit.replay.calls import Call
from rehit.replay.entry import Entry

REPLY_DELAY = 1.0
"""Seconds from a request to its reply, unless the log shows that the reply came sooner."""

_LOOK_AHEAD_BYTES = 32 * 2**20


class Timed(Struct):
    entry: Entry
    call: Call | None
    replied_at: float


def with_reply_times(calls: Iterable[tuple[Entry, Call | None]], delay: float) -> Iterator[Timed]:
    """Hold each request back until it is known whether a request that waited for its reply follows within `delay`."""
    window: deque[tuple[Timed, list[Hashable]]] = deque()
    awaited: dict[Hashable, Timed] = {}
    held = 0
    for entry, call in calls:
        while window and (window[0][0].replied_at <= entry.time or held > _LOOK_AHEAD_BYTES):
            done, keys = window.popleft()
            held -= len(done.entry.body)
            for key in keys:
                if awaited.get(key) is done:
                    del awaited[key]
            yield done
        session: list[Hashable] = [entry.session] if call and entry.session else []
        histories = _histories(call) if call else []
        for key in session + histories[:-1] if awaited else ():
            if earlier := awaited.pop(key, None):
                earlier.replied_at = min(earlier.replied_at, entry.time)
        timed, keys = Timed(entry, call, entry.time + delay), session + histories[-1:]
        awaited.update(dict.fromkeys(keys, timed))
        window.append((timed, keys))
        held += len(entry.body)
    for timed, _ in window:
        yield timed


def _histories(call: Call) -> list[Hashable]:
    """A key for each prefix of the turns. The system prompt is left out, since it may change in mid-conversation."""
    identities = (turn.identity for turn in call.prompt.turns)
    keys: list[Hashable] = list(accumulate(identities, lambda before, turn: hash((before, turn)), initial=0))
    return keys[1:]
