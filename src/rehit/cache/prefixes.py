"""A prompt as a provider's cache sees it: a row of blocks, with a key and a token count for each prefix."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, chain
from operator import attrgetter

from rehit.digests import named
from rehit.prompt import Block, Kind, Prompt, Role, Turn
from rehit.providers.rules import CacheRules

_digest, _tokens = attrgetter("digest"), attrgetter("tokens")


class Prefixes:
    """Position `i` is the prefix that ends with `blocks[i]`."""

    __slots__ = ("_markers", "blocks", "head", "keys", "prompt", "seed", "system", "tokens", "turn_ends")

    def __init__(self, prompt: Prompt, rules: CacheRules, scope: str = "") -> None:
        self.prompt = prompt
        self._markers: dict[int, int] | None = None
        tools = [block for tool in prompt.tools for block in tool.blocks]
        system = [text.block for text in prompt.system]
        if prompt.attributed and rules.drops_attribution:
            del system[0]
        head = system + tools if rules.tools_follow_system else tools + system
        first_system = 0 if rules.tools_follow_system else len(tools)
        turns = _seen_blocks(prompt.turns, rules)

        self.head = len(head)
        """The number of blocks ahead of the turns."""
        self.system = range(first_system, first_system + len(system))
        self.blocks: list[Block] = [*head, *chain.from_iterable(turns)]
        self.turn_ends = list(accumulate(map(len, turns), initial=self.head))[1:]
        """For each turn, the position after its last block."""
        self.seed = named((scope, prompt.model, prompt.settings))

        digests = list(map(_digest, self.blocks))
        if len(digests) > self.head:
            has_media = rules.matching == "markers" and any(map(attrgetter("holds_media"), prompt.turns))
            digests[self.head] = hash((digests[self.head], named(prompt.turn_settings), has_media))
        self.keys = chained(self.seed, digests)
        overhead = rules.prompt_overhead + (rules.tools_overhead if tools else 0)
        self.tokens = list(accumulate(map(_tokens, self.blocks), initial=overhead))[1:]

    @property
    def total(self) -> int:
        return self.tokens[-1] if self.tokens else 0

    def through(self, position: int) -> int:
        """Return the tokens up to and including a position; -1 is the empty prefix."""
        return self.tokens[position] if position >= 0 else 0

    def key_before(self, position: int) -> int:
        return self.keys[position - 1] if position else self.seed

    def turn_at(self, position: int) -> int:
        return bisect_right(self.turn_ends, position)

    def turn_start(self, turn: int) -> int:
        return self.turn_ends[turn - 1] if turn else self.head

    def markers(self) -> dict[int, int]:
        """Return the lifetime at each position that the request marks itself."""
        if self._markers is None:
            self._markers = {position: block.marker for position, block in enumerate(self.blocks) if block.marker}
        return self._markers.copy()

    def last_markable(self, position: int) -> int:
        """Return the nearest position at or before this one that can carry a marker, or -1."""
        while position >= 0 and not self.blocks[position].markable:
            position -= 1
        return position

    def message_ends(self) -> Iterator[int]:
        """Yield, newest first, the ends of user messages, of runs of tool results and of the system prompt."""
        turns, following = self.prompt.turns, None
        for index in range(len(turns) - 1, -1, -1):
            role = turns[index].role
            if turns[index].blocks and (role is Role.USER or (role is Role.TOOL and following is not Role.TOOL)):
                yield self.turn_ends[index] - 1
            following = role
        if self.system:
            yield self.system[-1]


def chained(seed: int, digests: Sequence[object]) -> list[int]:
    """Return a key for each prefix: a change to one digest changes every key from there on."""
    key = seed
    return [key := hash((key, digest)) for digest in digests]


def last_opening(turns: Sequence[Turn]) -> int:
    """Return the index of the newest turn in which the user speaks, or -1."""
    return next((index for index in range(len(turns) - 1, -1, -1) if turns[index].opens), -1)


def _seen_blocks(turns: Sequence[Turn], rules: CacheRules) -> list[Sequence[Block]]:
    blocks: list[Sequence[Block]] = [turn.blocks for turn in turns]
    if rules.strips_thinking:
        spoken = (index for index in range(len(turns) - 1, -1, -1) if _is_more_than_results(turns[index]))
        for index in range(next(spoken, 0)):
            if turns[index].signature:
                blocks[index] = [block for block in blocks[index] if block.kind is not Kind.REASONING]
    return blocks


def _is_more_than_results(turn: Turn) -> bool:
    return turn.opens or (turn.role is Role.TOOL and bool(turn.blocks) and turn.blocks[-1].kind is not Kind.RESULT)
