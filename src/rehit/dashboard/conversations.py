"""The recent conversations that are most worth a look, turn by turn."""

import sqlite3
from collections import defaultdict
from typing import NamedTuple

from rehit.report.money import known_sum

RECENT_REQUESTS = 20_000
_MOST_CONVERSATIONS = 6
_MOST_TURNS = 60
_TURNS = f"""
    SELECT scope, conversation, model, label, time, input_tokens, cache_read_tokens, cache_write_tokens,
        miss_cause, miss_path, miss_tokens, miss_cost, miss_at
    FROM (SELECT * FROM main.requests WHERE time BETWEEN ? AND ? ORDER BY time DESC LIMIT {RECENT_REQUESTS})
    WHERE kind = 'request' AND conversation != '' AND input_tokens > 0
"""


class Turn(NamedTuple):
    model: str
    label: str
    time: float
    tokens: int
    read: int
    written: int
    cause: str
    path: str
    lost_tokens: int
    lost: float | None
    broke_at: int

    @property
    def uncached(self) -> int:
        return max(self.tokens - self.read - self.written, 0)


class Conversation(NamedTuple):
    name: str
    turns: list[Turn]
    """The last ones, oldest first."""
    skipped: int
    """How many came before those."""

    @property
    def misses(self) -> list[Turn]:
        return [turn for turn in self.turns if turn.cause]

    @property
    def lost(self) -> float | None:
        return known_sum(turn.lost for turn in self.misses)

    @property
    def dearest_miss(self) -> Turn | None:
        return max(self.misses, key=lambda turn: (turn.lost or 0, turn.lost_tokens), default=None)


def read_conversations(ledger: sqlite3.Connection, first: float, last: float) -> list[Conversation]:
    """Return the dearest example of each cause, so that none crowds out the rest, then the next dearest."""
    turns = defaultdict(list)
    for scope, name, *turn in ledger.execute(_TURNS, (first, last)):
        turns[scope, name].append(Turn(*turn))
    found = [
        Conversation(name, sorted(own, key=lambda turn: turn.time)[-_MOST_TURNS:], max(len(own) - _MOST_TURNS, 0))
        for (_, name), own in turns.items()
    ]
    found.sort(key=lambda each: (len(each.turns) > 1, each.lost or 0, len(each.turns)), reverse=True)
    examples: dict[str, Conversation] = {}
    for each in found:
        examples.setdefault(miss.cause if (miss := each.dearest_miss) else "", each)
    others = [each for each in found[:_MOST_CONVERSATIONS] if each not in examples.values()]
    return [*examples.values(), *others][:_MOST_CONVERSATIONS]
