"""Keys under which layouts are stored, so that a signed conversation is arranged the same way for good.

Every request whose reply may be signed leaves its layout under a keyed hash of its prompt. A later request finds it
under the hash of one of its own prefixes. Nothing else is needed: not the process, the credential or what was learned.
"""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from hashlib import sha256
from itertools import islice
from typing import NamedTuple

from rehit.plan.job import Job
from rehit.plan.layout import Layout
from rehit.prompt import Prompt, Role
from rehit.providers.rules import CacheRules
from rehit.wire.document import encode

_NEAR_REPLIES = 2
_SPARES = 4
"""How many more layouts one opening can have across scopes. Each may cost a refused request after a new token."""


class Earlier(NamedTuple):
    """What the store knows of the requests that this one extends."""

    layout: Layout | None = None
    is_same_request: bool = False
    store_failed: bool = False


def may_be_signed(prompt: Prompt, rules: CacheRules) -> bool:
    if prompt.signed or rules.binds_reasoning or rules.signs_reasoning == "always":
        return True
    return rules.signs_reasoning == "when_asked" and prompt.thinking


def drops_unbound(job: Job) -> bool:
    """Whether the caller asks for reasoning that no longer matches to be dropped, where it would be refused."""
    if not job.rules.binds_reasoning or not job.prompt.thinking:
        return False
    return b'"drop_block"' in encode(job.peek().plain("thinking"))


class _Point(NamedTuple):
    length: int
    by_signature: bytes | None
    in_scope: bytes
    anywhere: bytes


class LayoutKeys:
    """Only a request with signed reasoning may look outside its scope, as after a new token."""

    def __init__(self, secret: bytes, job: Job) -> None:
        prompt = self._prompt = job.prompt
        self._scope, self._drops_unbound = job.scope.encode(), drops_unbound(job)
        self._head = sha256(secret + f"{prompt.wire} {prompt.model}".encode())
        self._head.update(b"".join([tool.identity for tool in prompt.tools if tool.blocks]))
        for text in prompt.system:
            self._head.update(b"%d:%b" % (len(text.text), text.text.encode()))
        self._points = self._at(sorted([len(prompt.turns), *islice(self._reply_starts(), _NEAR_REPLIES)]))

    def near(self) -> list[bytes]:
        """Return the keys of this request and of the few before it, which is nearly always enough."""
        return [key for _, key in self._in_order_of_trust()]

    def far(self) -> list[bytes]:
        """Widen the search to every request that this one could extend."""
        self._points = self._at(sorted([len(self._prompt.turns), *self._reply_starts()]))
        return self.near()

    def find(self, rows: Mapping[bytes, bytes]) -> Earlier:
        for length, key in self._in_order_of_trust():
            if key in rows:
                try:
                    return Earlier(Layout.decode(rows[key]), length == len(self._prompt.turns))
                except ValueError:
                    return Earlier(store_failed=True)
        return Earlier()

    def layouts_in(self, rows: Mapping[bytes, bytes]) -> list[Layout]:
        """Return the different layouts among the rows, in their order, less any that this release cannot read."""
        layouts = []
        for row in dict.fromkeys(rows.values()):
            with suppress(ValueError):
                layouts.append(Layout.decode(row))
        return layouts

    def own(self) -> list[bytes]:
        """Return the keys to store this request's layout under. The first one decides, and the last is unscoped."""
        own = self._points[-1]
        return [key for key in (own.by_signature, *self._by_text(own)) if key]

    def own_spares(self) -> list[bytes]:
        """Return where this request's layout can go if its unscoped key holds another."""
        return _spares(self._points[-1])

    def all_spares(self) -> list[bytes]:
        return [key for point in reversed(self._points) for key in _spares(point)]

    def _in_order_of_trust(self) -> list[tuple[int, bytes]]:
        points = self._points[::-1]
        if not self._prompt.signed:
            return [(point.length, self._by_text(point)[0]) for point in points]
        signed = [(point.length, point.by_signature) for point in points if point.by_signature]
        # A row with our text but not our signature is probably a twin's, so the prefixes without one come first.
        points.sort(key=lambda point: point.by_signature is not None)
        return signed + [(point.length, key) for point in points for key in self._by_text(point)]

    def _by_text(self, point: _Point) -> list[bytes]:
        # A wrong guess goes unnoticed with `drop_block`, so such callers first look among their own kind.
        keys = [point.in_scope, point.anywhere]
        return [_key(key, b"drop_block") for key in keys] + keys if self._drops_unbound else keys

    def _reply_starts(self) -> Iterable[int]:
        """Yield, longest first, the lengths that an earlier request could have had."""
        turns = self._prompt.turns
        for index in range(len(turns) - 1, 0, -1):
            if turns[index].role is Role.ASSISTANT and turns[index - 1].role is not Role.ASSISTANT:
                yield index

    def _at(self, lengths: Iterable[int]) -> list[_Point]:
        points, running, signature, done = [], self._head.copy(), b"", 0
        for length in lengths:
            added = self._prompt.turns[done:length]
            running.update(b"".join([turn.identity for turn in added]))
            if self._prompt.signed:
                signature = next((turn.signature for turn in reversed(added) if turn.signature), signature)
            digest, done = running.digest(), length
            by_signature = _key(digest, b"signed", signature) if signature else None
            points.append(_Point(length, by_signature, _key(digest, b"scope", self._scope), _key(digest)))
        return points


def _spares(point: _Point) -> list[bytes]:
    return [_key(point.anywhere, b"spare %d" % number) for number in range(_SPARES)]


def _key(*fields: bytes) -> bytes:
    return sha256(b"".join(fields)).digest()[:16]
