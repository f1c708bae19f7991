"""The user's sample request, and what rehit would make of it one turn later."""

from collections import deque
from collections.abc import Callable
from pathlib import Path
from time import time

from msgspec import structs

from rehit.caller import LOCAL_ENGINES, headers_for
from rehit.config import Config
from rehit.engine import Engine, Exchange
from rehit.errors import UnreadableError, UserError
from rehit.prompt import Json
from rehit.providers.rulebook import Rulebook
from rehit.replay.calls import call_of, sent_at
from rehit.replay.log import Log
from rehit.steps import Reply, Request
from rehit.store.memory import MemoryStore
from rehit.verify.turns import for_probing
from rehit.wire.asking import unstreamed

_MOST_EARLIER = 50


class Sample:
    """The last request of a file. The ones before it teach the planner, and are never sent."""

    def __init__(self, path: Path, config: Config) -> None:
        self._rulebook, self._file = Rulebook(config.rules), path
        self._policy = structs.replace(config.policy, gemini_cache=False)
        recent = deque(Log(path), maxlen=_MOST_EARLIER + 1)
        calls = [(entry.time, call) for entry in recent if (call := call_of(entry, config.upstreams, self._rulebook))]
        if not calls:
            raise UserError(f"{path}: it holds no request that rehit can read")
        logged_at, last = calls[-1]
        if last.prompt.provider_history:
            raise UserError(f"{path}: the provider keeps this conversation's history, and rehit leaves those alone")
        self.system = [text.text for text in last.prompt.system]
        self._now = sent_at(last, logged_at, time())
        request = last.request
        headers = headers_for(request.upstream, request.wire, request.headers)
        self.request = structs.replace(request, path=unstreamed(request.path), headers=headers)
        self._earlier = [
            (self._now + at - logged_at, structs.replace(call.request, headers=headers)) for at, call in calls[:-1]
        ]

    def body(self, question: str = "") -> bytes:
        """Return the sample, with `question` as its next turn."""
        request = self.request
        settings: Json = {"temperature": 0} if request.upstream.profile in LOCAL_ENGINES else {}
        try:
            return for_probing(request.wire, request.body, question, **settings)
        except UnreadableError:
            raise UserError(f"{self._file}: the request has no turn for a question to follow") from None

    def rehearse(self, question: str, send: Callable[[bytes], Reply]) -> Exchange:
        """Put the question through a new engine, which has seen the conversation so far."""
        engine, store = Engine(self._policy, self._rulebook, bytes(32)), MemoryStore()
        opening = [(self._now, structs.replace(self.request, body=self.body()))]
        # Alone, the sample would show its values as constant. Left unseen, they go where changing ones do.
        seen = [*self._earlier, *opening] if self._earlier or self.request.upstream.stateful else []
        for at, request in seen:
            _take_in(engine, store, request, at)
        asked = structs.replace(self.request, body=self.body(question))
        exchange = engine.exchange(asked, lambda: self._now)
        exchange.run(store, lambda changed: send(changed or asked.body))
        return exchange


def _take_in(engine: Engine, store: MemoryStore, request: Request, at: float) -> None:
    exchange = engine.exchange(request, lambda: at)
    exchange.run(store, lambda body: Reply(200))
    exchange.settle(200, None, False)
