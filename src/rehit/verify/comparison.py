"""Asks each probe with the original request and with rehit's, and scores both."""

import asyncio
import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import Struct, structs

from rehit import caller
from rehit.config import Config
from rehit.dedup.protocol import HELD
from rehit.dedup.sender import Sender
from rehit.dedup.settings import Settings
from rehit.errors import UserError
from rehit.proxy import running
from rehit.proxy.headers import CLIENT_TOKEN, OUTCOME
from rehit.steps import Ask, Reply
from rehit.verify.probes import Probe, probes_from
from rehit.verify.sample import Sample
from rehit.verify.turns import answer_in

_MOST_MADE = 6
DEDUPED = "deduped"


class Answer(Struct, frozen=True):
    text: str
    right: bool


class Row(Struct, frozen=True):
    question: str
    expected: tuple[str, ...]
    source: str
    original: Answer
    rewritten: Answer


class Comparison(Struct, frozen=True):
    questions: int
    original: int
    rewritten: int
    """Right answers."""
    dropped: bool
    changes: list[str]
    restraint: str
    rows: list[Row]


def compare(
    sample: Sample, questions: Sequence[Probe], config: Config, *, dedup: bool = False, gateway: str = ""
) -> Comparison:
    """With `dedup`, rehit's side goes through a gateway of its own, or through the running one at `gateway`."""
    probes = [*questions, *_made_probes(sample, needed=not questions)]
    if not probes:
        raise UserError("the sample's system prompt holds no value to ask about; give --questions FILE")
    asker = _Asker(sample, config)
    originals = [asker.original(probe) for probe in probes]
    if gateway:
        answers = asker.through_gateway(gateway, probes)
    elif dedup:
        answers = asyncio.run(_with_gateway(sample, config, lambda url: asker.through_gateway(url, probes)))
    else:
        answers = asker.through_engine(probes)
    rows = [
        Row(probe.question, probe.expected, probe.source, *pair)
        for probe, *pair in zip(probes, originals, answers, strict=True)
    ]
    before, after = sum(each.right for each in originals), sum(each.right for each in answers)
    return Comparison(len(rows), before, after, after < before, sorted(asker.changes), asker.restraint, rows)


def _made_probes(sample: Sample, *, needed: bool) -> list[Probe]:
    moved = sample.rehearse("?", lambda body: Reply(200)).moved
    return probes_from(moved, "moved", _MOST_MADE) or (probes_from(sample.system, "prompt", _MOST_MADE) * needed)


async def _with_gateway(sample: Sample, config: Config, use: Callable[[str], list[Answer]]) -> list[Answer]:
    upstream = sample.request.upstream
    with TemporaryDirectory(prefix="rehit-verify-") as folder:
        own = Config(
            policy=structs.replace(config.policy, gemini_cache=False),
            upstreams=(upstream,),
            rules=config.rules,
            ca_bundle=config.ca_bundle,
            data_dir=Path(folder),
            port=0,
            drain_seconds=0,
        )
        async with running(own) as url:
            return await asyncio.to_thread(use, f"{url}/{upstream.name}")


class _Asker:
    def __init__(self, sample: Sample, config: Config) -> None:
        self._sample, self._config, request = sample, config, sample.request
        self._target = Ask("POST", request.path).target(_without_key(request.query))
        self._url = caller.url_of(request.upstream, self._target)
        self.changes: set[str] = set()
        self.restraint = ""

    def original(self, probe: Probe) -> Answer:
        return self._scored(probe, self._post(self._sample.body(probe.question)), "the original request")

    def through_engine(self, probes: Sequence[Probe]) -> list[Answer]:
        return [self._rewritten(probe) for probe in probes]

    def through_gateway(self, url: str, probes: Sequence[Probe]) -> list[Answer]:
        sender, url = Sender(Settings()), url.rstrip("/") + self._target
        answers: list[Answer] = []
        for probe in probes:
            if not answers or self._sample.request.upstream.stateful:
                self._check(self._deduped(sender, url, self._sample.body()), "the sample, sent through the gateway")
            reply = self._deduped(sender, url, self._sample.body(probe.question))
            answers.append(self._scored(probe, reply, "a request through the gateway"))
        return answers

    def _rewritten(self, probe: Probe) -> Answer:
        if self._sample.request.upstream.stateful:  # It has to have been given the prompt in this conversation.
            self._check(self._post(self._sample.body()), "the sample")
        replies: list[Reply] = []

        def send(body: bytes) -> Reply:
            replies.append(self._post(body))
            return replies[-1]

        exchange = self._sample.rehearse(probe.question, send)
        self.changes.update(exchange.changes)
        self.restraint = exchange.restraint or self.restraint
        return self._scored(probe, replies[-1], "rehit's request")

    def _deduped(self, sender: Sender, url: str, body: bytes) -> Reply:
        token = {CLIENT_TOKEN: self._config.client_token} if self._config.client_token else {}
        turn = sender.turn(url, body)
        while True:
            attempt = turn.attempt
            headers = {**self._sample.request.headers, **token, **attempt.headers}
            response = caller.send(url, headers, attempt.body or body, ca_bundle=self._config.ca_bundle)
            if turn.answered(response.headers.get(HELD)):
                break
        if OUTCOME not in response.headers and response.status == 200:
            raise UserError("--gateway: what answers there is not a rehit gateway")
        outcome = dict(part.strip().partition("=")[::2] for part in response.headers.get(OUTCOME, "").split(";"))
        self.changes.update(set(outcome.get("changes", "none").split(",")) - {"none"})
        self.changes.update([DEDUPED] if attempt.body else [])
        return Reply(response.status, response.body)

    def _post(self, body: bytes) -> Reply:
        response = caller.send(self._url, self._sample.request.headers, body, ca_bundle=self._config.ca_bundle)
        return Reply(response.status, response.body)

    def _scored(self, probe: Probe, reply: Reply, what: str) -> Answer:
        self._check(reply, what)
        text = answer_in(self._sample.request.wire, reply.body)
        return Answer(text, probe.is_answered_by(text))

    def _check(self, reply: Reply, what: str) -> None:
        """A rate limit or a bad key says nothing of what the model knows, so it is no score."""
        if reply.status != 200:
            cause = reply.body.decode(errors="replace")
            with suppress(ValueError, LookupError, TypeError):
                cause = str(json.loads(cause)["error"]["message"])
            raise UserError(f"{self._sample.request.upstream.name} answered {reply.status} to {what}: {cause[:300]}")


def _without_key(query: str) -> str:
    """A key in a log may be somebody else's."""
    return "&".join(pair for pair in query.split("&") if not pair.startswith("key="))
