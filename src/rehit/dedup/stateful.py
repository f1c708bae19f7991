"""Leaves an unchanged system prompt out, for a back end that the user has declared to keep it."""

from hashlib import sha256

from rehit.prompt import Prompt
from rehit.recent import Recent
from rehit.wire.document import Document

_CONVERSATIONS = 20_000
_UNKNOWN = b""


class KeptPrompts:
    """The system prompt that the back end has, by the history of each conversation's last successful request."""

    def __init__(self) -> None:
        self._kept: Recent[bytes, bytes] = Recent(_CONVERSATIONS)

    def take(self, scope: str, prompt: Prompt) -> bool:
        """Return whether the back end has this prompt. It is said once, so a retry or a branch sends it again."""
        for history in reversed(_histories(scope, prompt)[:-1]):
            if (kept := self._kept.get(history)) is not None:
                self._kept.put(history, _UNKNOWN)
                return bool(prompt.system) and kept == _digest(prompt)
        return False

    def succeeded(self, scope: str, prompt: Prompt) -> None:
        for history in _histories(scope, prompt)[-1:]:
            digest = _digest(prompt)
            # Two conversations that open alike under different prompts cannot be told apart.
            self._kept.put(history, _UNKNOWN if self._kept.get(history) not in (None, _UNKNOWN, digest) else digest)


def without_system(body: bytes, prompt: Prompt) -> bytes:
    document = Document(body)
    places = {text.path[:2] if text.path[0] in ("messages", "input") else text.path[:1] for text in prompt.system}
    for *parent, key in sorted(places, reverse=True):
        del document.at(tuple(parent))[key]
    return document.encode()


def _histories(scope: str, prompt: Prompt) -> list[bytes]:
    running = sha256(ascii((scope, prompt.model)).encode())
    histories = []
    for turn in prompt.turns:
        running.update(turn.identity)
        histories.append(running.digest())
    return histories


def _digest(prompt: Prompt) -> bytes:
    return sha256("\0".join(text.text for text in prompt.system).encode()).digest()
