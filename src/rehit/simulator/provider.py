"""A provider on a virtual clock: it checks a request, bills it against its cache and writes a reply."""

import json
from itertools import count

from msgspec import Struct, structs

from rehit.cache import ProviderCache
from rehit.errors import UnreadableError
from rehit.prompt import Json, Usage, WireName
from rehit.providers.rulebook import Rulebook
from rehit.providers.rules import CacheRules
from rehit.providers.tokens import estimate
from rehit.scopes import scope_of
from rehit.simulator.cached_contents import PATH, CachedContents, RefusedError, is_simulated
from rehit.simulator.checks import Fault, faults_of
from rehit.simulator.replies import WRITERS
from rehit.simulator.replies.draft import THOUGHT, Draft
from rehit.simulator.script import Answer, Script
from rehit.simulator.signatures import drop_unbound, thinking_faults, would_sign
from rehit.steps import Request
from rehit.wire import model_of, read_prompt
from rehit.wire.failures import error_body

DEFAULT_TEXT = "This is a simulated reply."


class SimulatedResponse(Struct, frozen=True):
    status: int
    content_type: str
    chunks: tuple[bytes, ...]
    usage: Usage | None = None
    """What was billed, even where the reply does not show it. None for a refusal."""
    signed: bool = False

    @property
    def body(self) -> bytes:
        return b"".join(self.chunks)


class Simulator:
    """`latency` is the time in seconds until a response starts, and so until what it wrote can be read."""

    def __init__(
        self,
        rulebook: Rulebook | None = None,
        *,
        script: Script | None = None,
        latency: float = 0.0,
        cache: ProviderCache | None = None,
        checks: bool = True,
    ) -> None:
        self.latency = latency
        self._rulebook = rulebook or Rulebook()
        self._script, self._checks = script, checks
        self._cache = cache or ProviderCache()
        self.cached_contents = CachedContents(self._rulebook)
        self._serials = count(1)

    def respond(self, request: Request, now: float, method: str = "POST") -> SimulatedResponse:
        try:
            if not PATH.search(request.path):
                return self._generate(request, now)
            reply = self.cached_contents.handle(method, request, now)
            return SimulatedResponse(200, "application/json", (json.dumps(reply).encode(),))
        except RefusedError as error:
            return refusal(request.wire, error.status, str(error))
        except UnreadableError as error:
            return refusal(request.wire, 400, f"The request body has the wrong shape: {error}")

    def _generate(self, request: Request, now: float) -> SimulatedResponse:
        try:
            body = json.loads(request.body)
        except (ValueError, RecursionError):
            return refusal(request.wire, 400, "The request body is not valid JSON")
        model = model_of(request.wire, request.path, request.body)
        rules = self._rulebook.rules_for(request.upstream, request.wire, model)
        if self._checks and (fault := _first_fault(request, body, rules)):
            return refusal(request.wire, 400, str(fault))
        return _write(request, self._draft(request, body, model, rules, now))

    def _draft(self, request: Request, body: Json, model: str, rules: CacheRules, now: float) -> Draft:
        dropped = drop_unbound(body, rules) if request.wire == "anthropic" else []
        billed = json.dumps(body).encode() if dropped else request.body
        prompt = read_prompt(request.wire, request.path, request.headers, billed, rules)
        name = body.get("cachedContent") or body.get("cached_content")
        if request.wire == "gemini" and is_simulated(name):
            usage = self.cached_contents.usage_of(request, name, rules, now)
        else:
            usage = self._cache.send(scope_of(request), prompt, rules, now, now + self.latency)
        silent = _only_warms(body)
        answer = Answer() if silent else self._answer(body)
        signed = not silent and request.wire != "chat" and would_sign(rules, prompt.thinking)
        return Draft(
            request=body,
            model=model,
            answer=answer,
            usage=structs.replace(usage, output_tokens=_output_tokens(answer, signed, rules)),
            signed=signed,
            serial=next(self._serials),
            time=now,
            dropped=dropped,
        )

    def _answer(self, body: Json) -> Answer:
        answer = self._script(body) if self._script else DEFAULT_TEXT
        return Answer(answer) if isinstance(answer, str) else answer


def refusal(wire: WireName | None, status: int, message: str) -> SimulatedResponse:
    return SimulatedResponse(status, "application/json", (error_body(wire, status, message),))


def _first_fault(request: Request, body: Json, rules: CacheRules) -> Fault | None:
    fault = next(faults_of(request.wire, body, rules), None)
    if fault is None and request.wire == "anthropic":
        return next(thinking_faults(body, request.headers, rules), None)
    return fault


def _only_warms(body: Json) -> bool:
    return bool(body.get("max_tokens") == 0 or (body.get("prompt_cache_options") or {}).get("prewarm"))


def _output_tokens(answer: Answer, signed: bool, rules: CacheRules) -> int:
    texts = [answer.text, THOUGHT if signed else "", *(call.name + json.dumps(call.arguments) for call in answer.calls)]
    return sum(estimate(text, rules.tokenizer) for text in texts if text)


def _write(request: Request, draft: Draft) -> SimulatedResponse:
    whole, stream = WRITERS[request.wire]
    gemini_stream = request.path.endswith(":streamGenerateContent")
    if draft.request.get("stream") or (gemini_stream and "alt=sse" in request.query):
        return SimulatedResponse(200, "text/event-stream", tuple(stream(draft)), draft.usage, draft.signed)
    # Without `alt=sse`, Gemini streams one JSON array.
    reply = [whole(draft)] if gemini_stream else whole(draft)
    return SimulatedResponse(200, "application/json", (json.dumps(reply).encode(),), draft.usage, draft.signed)
