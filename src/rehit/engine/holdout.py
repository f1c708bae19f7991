"""For `--holdout`: draws each conversation into one arm of a trial, and finds it again on later turns.

The first conversation with a given opening is drawn from that opening alone, so it needs no state. Those that open the
same way are numbered, and each request leaves a trace in the store by which the next one tells them apart.
"""

import hmac
import re
from collections.abc import Iterable, Sequence
from hashlib import sha256
from itertools import accumulate
from zlib import crc32

import msgspec
from msgspec import Struct

from rehit.engine.layouts import Doing, Rows
from rehit.plan.job import Job
from rehit.prompt import Role, Turn
from rehit.steps import Load, Save
from rehit.wire.document import encode

_ALIKE = 64
"""How many conversations one row tells apart."""
_BUCKETS = 64
_LOOK_BACK = 3
_TAIL = 3
_CLOCK = re.compile(r":\d\d[\d:.]*")
_SESSION_HEADERS = ("x-claude-code-session-id", "session-id", "session_id", "x-session-id")
_SESSION_FIELDS = ("user", "metadata", "prompt_cache_key", "safety_identifier")


class Member(Struct, frozen=True, array_like=True):
    conversation: str
    is_held_out: bool


class _Trace(Struct, array_like=True):
    member: Member
    sketch: bytes
    is_continued: bool = False


class _Row(Struct, array_like=True):
    count: int = 0
    traces: list[_Trace] = []
    """Newest first."""


class Enrolment:
    """One request's place in the trial. `scope` is the unkeyed one, so that hosts with different secrets draw alike."""

    def __init__(self, secret: bytes, scope: str, job: Job) -> None:
        self._secret, self._turns = secret, job.prompt.turns
        start = sha256(f"holdout {scope}".encode(errors="replace")).digest()
        self._chain = list(accumulate([turn.identity for turn in self._turns], _link, initial=start))
        self._sketch = _sketch(job, crc32(self._key(start)))
        self.was_known = False
        """An earlier request of its conversation was found."""

    def find(self, share: float) -> Doing[Member]:
        first_words = next((index for index, turn in enumerate(self._turns, 1) if turn.role is Role.USER), -1)
        opening = self._chain[first_words]
        counter, own, earlier = self._key(opening, b"count"), self._left_by(len(self._turns)), self._earlier_keys()
        stored: Rows | None = yield Load([counter, *own, *earlier])
        rows = {key: _decoded(value) for key, value in (stored or {}).items()}
        changed = list(own)
        if found := next((key for key in earlier if key in rows and rows[key].traces), None):
            member, self.was_known = self._continue(rows[found].traces), True
            changed.append(found)
        else:
            member = self._draw(opening, rows.setdefault(counter, _Row()), share)
            changed.append(counter)
        for key in own:
            row = rows.setdefault(key, _Row())
            row.traces = [_Trace(member, self._sketch), *row.traces[: _ALIKE - 1]]
        if stored is not None:
            yield Save({key: msgspec.msgpack.encode(rows[key]) for key in changed}, replace=True)
        return member

    def _draw(self, opening: bytes, counter: _Row, share: float) -> Member:
        lot = _link(opening, b"%d" % counter.count)
        counter.count += 1
        return Member(self._key(lot)[:12].hex(), int.from_bytes(lot[:8]) < share * 2**64)

    def _continue(self, traces: Sequence[_Trace]) -> Member:
        """Take the likest system prompt, and of equals the newest that still waits for its next turn."""
        trace = min(traces, key=lambda each: (sum(map(int.__ne__, each.sketch, self._sketch)), each.is_continued))
        trace.is_continued = True
        return trace.member

    def _earlier_keys(self) -> list[bytes]:
        """Return where this conversation's earlier requests would have left a trace, surest first."""
        lengths = _reply_starts(self._turns)
        if not lengths:
            return []
        whole = [key for length in (*lengths[:_LOOK_BACK], lengths[-1]) for key in self._whole(length)]
        return [*whole[:2], *self._partial(lengths[0]), *whole[2:]]

    def _left_by(self, length: int) -> list[bytes]:
        return [*self._whole(length), *self._partial(length)]

    def _whole(self, length: int) -> list[bytes]:
        return [self._key(self._chain[length], self._sketch), self._key(self._chain[length])]

    def _partial(self, length: int) -> list[bytes]:
        """For applications that drop a note from the newest turn, and those that drop or edit the oldest turns."""
        replied = next((end for end in range(length, 1, -1) if self._turns[end - 1].role is Role.ASSISTANT), 0)
        if not replied:
            return []
        tail = [turn.identity for turn in self._turns[max(length - _TAIL, 0) : length]]
        return [self._key(self._chain[replied], b"reply"), self._key(self._chain[0], *tail)]

    def _key(self, *fields: bytes) -> bytes:
        return hmac.digest(self._secret, b"".join(fields), "sha256")[:16]


def _link(chain: bytes, identity: bytes) -> bytes:
    return sha256(chain + identity).digest()


def _reply_starts(turns: Sequence[Turn]) -> list[int]:
    """Return, longest first, the lengths that an earlier request could have had."""
    replies = [turn.role is Role.ASSISTANT for turn in turns]
    return [index for index in range(len(turns) - 1, 0, -1) if replies[index] and not replies[index - 1]]


def _sketch(job: Job, seed: int) -> bytes:
    """Return a digest in which each changed sentence changes a byte or two, and a clock's minutes none."""
    buckets = bytearray(_BUCKETS)
    for piece in _telling(job):
        digest = crc32(piece.encode(errors="replace"), seed) * 0x9E3779B1 >> 16  # A CRC alone is linear.
        buckets[digest % _BUCKETS] ^= digest // _BUCKETS % 255 + 1
    return bytes(buckets)


def _telling(job: Job) -> Iterable[str]:
    system = _CLOCK.sub("", "\n".join([text.text for text in job.prompt.system]))
    headers = [f"{name} {job.headers.get(name)}" for name in _SESSION_HEADERS]
    fields = [f"{name} {encode(job.peek().plain(name))!r}" for name in _SESSION_FIELDS]
    return {*system.replace(". ", "\n").splitlines(), *headers, *fields}


def _decoded(value: bytes) -> _Row:
    try:
        return msgspec.msgpack.decode(value, type=_Row)
    except msgspec.DecodeError:
        return _Row()
