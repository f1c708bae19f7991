"""What changed in the history, and how much of it an earlier request had sent."""

from collections.abc import Sequence
from itertools import pairwise

from rehit.cache import Prefixes
from rehit.cache.prefixes import last_opening
from rehit.diagnose.causes import Cause
from rehit.diagnose.places import diff_of, line_and_column, path_at, text_in
from rehit.diagnose.sent import Break, common_length
from rehit.prompt import Kind, Role, Turn
from rehit.wire.document import Document

_DETAILS = {
    Cause.KEY_ORDER: "the same JSON came with its keys in another order",
    Cause.THINKING_DROPPED: "a new user turn made the model drop the thinking here",
    Cause.VANISHED_CONTEXT: "what was the newest turn came back changed",
    Cause.HISTORY: "a past message changed",
}


def shared_turns(earlier: Sequence[Turn], later: Sequence[Turn]) -> int:
    """Return how many of the later turns reach to the last one that was sent before."""
    old, new = [turn.identity for turn in earlier], [turn.identity for turn in later]
    lead = common_length(old, new)
    # One turn alone, such as "yes", may recur by chance.
    pairs = set(pairwise(old[lead:]))
    return next((end for end in range(len(new), lead + 1, -1) if (new[end - 2], new[end - 1]) in pairs), lead)


def repeated_end(earlier: Prefixes, later: Prefixes, *, follows: bool, within_blocks: bool) -> int:
    """Return the tokens up to the end of what the later request repeats."""
    count = shared_turns(earlier.prompt.turns, later.prompt.turns) if follows else 0
    old_position, position = parting(earlier, later)
    end = max(later.through(later.turn_start(count) - 1), later.through(position - 1))
    if within_blocks and not follows and position < len(later.blocks) and old_position < len(earlier.blocks):
        block = later.blocks[position]
        pieces = common_length(earlier.blocks[old_position].pieces, block.pieces)
        end += int(block.tokens * pieces / (len(block.pieces) + 0.5))
    return end


def turn_break(
    earlier: Prefixes, later: Prefixes, old_body: bytes | None, body: bytes, *, follows: bool
) -> Break | None:
    """Return the first difference in the turns. In a new conversation that is where its own text begins."""
    old_position, position = parting(earlier, later)
    if old_position >= len(earlier.blocks) or position >= len(later.blocks):
        return None
    old, new = earlier.prompt.turns, later.prompt.turns
    index = min(earlier.turn_at(old_position), later.turn_at(position))
    cause = _kind(old, new, index, earlier.blocks[old_position].kind) if follows else Cause.NO_MARKER
    path, known = path_at(later, position, body), {turn.identity for turn in old}
    repeated = new[index : shared_turns(old, new)] if follows else ()
    fresh = sum(turn.tokens for turn in repeated if turn.identity not in known)
    detail, diff = _DETAILS.get(cause, "its own text begins"), None
    if cause is Cause.HISTORY and (dropped := _dropped(old, new, index)):
        detail = f"{dropped} past message{'s were' if dropped > 1 else ' was'} dropped"
    elif old_body and cause is not Cause.THINKING_DROPPED:
        before = text_in(Document(old_body), path_at(earlier, old_position, old_body))[0]
        after, is_text = text_in(Document(body), path)
        detail += f" at {line_and_column(after, common_length(before, after))}" * is_text
        diff = diff_of(before, after)
    return Break(cause, later.through(position - 1), path, detail, fresh, diff)


def goes_on(earlier: Prefixes, later: Prefixes) -> bool:
    """Whether the two may be of one conversation. With no reply behind their difference, they are two questions."""
    turns, (old_position, position) = later.prompt.turns, parting(earlier, later)
    if old_position == len(earlier.blocks):
        return len(turns) > 1
    return any(turn.role is Role.ASSISTANT for turn in turns[later.turn_at(position) :])


def parting(earlier: Prefixes, later: Prefixes) -> tuple[int, int]:
    """Return the position in each at which their turns first differ."""
    old, new = ([block.digest for block in each.blocks[each.head :]] for each in (earlier, later))
    same = common_length(old, new)
    return earlier.head + same, later.head + same


def _kind(old: Sequence[Turn], new: Sequence[Turn], index: int, old_kind: Kind) -> Cause:
    was, now = old[index], new[index]
    if was.identity == now.identity:
        if was.form != now.form or old_kind in (Kind.OTHER, Kind.MEDIA):
            return Cause.KEY_ORDER
        return Cause.THINKING_DROPPED if was.signature and was.signature == now.signature else Cause.HISTORY
    if was.role is Role.TOOL:
        return Cause.VANISHED_CONTEXT if was.form == now.form else Cause.HISTORY
    is_newest = all(turn.role is not Role.ASSISTANT for turn in old[index : max(last_opening(old), 0)])
    return Cause.VANISHED_CONTEXT if is_newest and was.role is not Role.ASSISTANT else Cause.HISTORY


def _dropped(old: Sequence[Turn], new: Sequence[Turn], index: int) -> int:
    return next((at - index for at in range(index, len(old)) if old[at].identity == new[index].identity), 0)
