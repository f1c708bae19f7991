"""The sending side. It does no I/O: a driver sends what it is given, and reports the gateway's answer."""

from collections import deque
from collections.abc import Hashable, Sequence
from contextlib import suppress

from msgspec import Struct

from rehit.dedup.pieces import Piece, parts_between, pieces_of
from rehit.dedup.protocol import HOLD, PACKED_TYPE, Reference, encode, pack
from rehit.dedup.settings import Settings
from rehit.recent import Recent

_GATEWAYS = 32
_HASHES = 1024
_BASES = 4


class Attempt(Struct, frozen=True):
    body: bytes | None
    """None for the caller's own."""
    headers: dict[str, str]


class _Gateway:
    """What one gateway has said that it holds for one credential."""

    def __init__(self) -> None:
        self.turns = 0
        self.forget()

    def forget(self) -> None:
        self.hashes: Recent[str, bool] = Recent(_HASHES)
        self.bases: dict[str, deque[Piece]] = {}

    def note(self, piece: Piece) -> None:
        self.hashes.put(piece.hash, True)
        bases = self.bases.setdefault(piece.place, deque(maxlen=_BASES))
        if piece.hash not in [base.hash for base in tuple(bases)]:
            bases.appendleft(piece)

    def refer_to(self, piece: Piece) -> Reference | None:
        if self.hashes.get(piece.hash):
            return Reference(piece.at, piece.hash)
        best, least = None, len(piece.data)
        for base in tuple(self.bases.get(piece.place, ())):
            with suppress(UnicodeDecodeError):
                edit = Reference(piece.at, piece.hash, base.hash, parts_between(base.data, piece.data))
                if (size := len(encode(edit))) < least:
                    best, least = edit, size
            if least < len(piece.data) // 10:
                break
        return best


class Turn:
    """One request. Send `attempt` and call `answered`, until that returns true: at most twice."""

    def __init__(self, gateway: _Gateway, body: bytes, forced: bool) -> None:
        self._gateway, self._body = gateway, body
        self.number = gateway.turns
        self._pieces = pieces_of(body)
        self.prompt = [piece for piece in self._pieces if piece.is_prompt]
        self.sent = 0
        """Bytes that went out for the system prompt, in all attempts."""
        self.reason = ""
        self._prepare("forced" if forced else "")

    def answered(self, held: str | None) -> bool:
        """`held` is the response's `HELD` header. Return whether that response is the one for the caller."""
        if held is not None:
            for piece in self._pieces:
                if piece.hash in held:
                    self._gateway.note(piece)
        elif self.attempt.body is not None:
            self._gateway.forget()
            self._prepare("resent")
            return False
        elif self._pieces:
            self.reason = "no-gateway"
        return True

    def _prepare(self, why_in_full: str) -> None:
        references = [None if why_in_full else self._gateway.refer_to(piece) for piece in self._pieces]
        pairs = list(zip(self._pieces, references, strict=True))
        cuts = [(piece, encode(reference)) for piece, reference in pairs if reference]
        whole = [piece for piece, reference in pairs if not reference]
        headers = {HOLD: ",".join(f"{piece.at}-{piece.end}" for piece in whole)} if whole else {}
        if cuts:
            headers["content-type"] = PACKED_TYPE
        self.attempt = Attempt(_without(self._body, cuts) if cuts else None, headers)
        self.sent += sum(len(text) for piece, text in cuts if piece.is_prompt)
        self.sent += sum(len(piece.data) for piece in whole if piece.is_prompt)
        self.reason = why_in_full or _reason([reference for piece, reference in pairs if piece.is_prompt])


class Sender:
    """Threads may share one: a race can only cost a resend."""

    def __init__(self, settings: Settings) -> None:
        self._interval = settings.force_interval
        self._gateways: Recent[Hashable, _Gateway] = Recent(_GATEWAYS)

    def turn(self, receiver: Hashable, body: bytes) -> Turn:
        """`receiver` stands for the URL and the credential."""
        gateway = self._gateways.get(receiver) or self._gateways.put(receiver, _Gateway())
        gateway.turns += 1
        return Turn(gateway, body, forced=self._interval > 0 and gateway.turns % self._interval == 0)


def _without(body: bytes, cuts: Sequence[tuple[Piece, bytes]]) -> bytes:
    starts = [0, *(piece.end for piece, _ in cuts)]
    ends = [*(piece.at for piece, _ in cuts), len(body)]
    return pack([text for _, text in cuts], [body[start:end] for start, end in zip(starts, ends, strict=True)])


def _reason(references: Sequence[Reference | None]) -> str:
    if not references:
        return "no-prompt"
    if not all(references):
        return "new"
    return "edited" if any(reference and reference.base for reference in references) else "unchanged"
