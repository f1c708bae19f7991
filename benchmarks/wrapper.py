"""What `rehit.wrap` adds to a call, beside the bare SDK.

    python -m benchmarks.wrapper [--kilobytes 100] [--calls 300]

Conversations grow by a turn a call, under a system prompt whose clock changes every time. A transport in memory answers
at once, so that no network hides the difference. Bare and wrapped calls take turns, and each figure is a median.
"""

import argparse
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import anthropic
import httpx2
import openai
from google import genai

import rehit
from benchmarks.tables import print_header, print_row
from rehit.engine import Engine
from rehit.policy import Policy, Profile, Upstream
from rehit.prompt import Usage
from rehit.providers.rulebook import Rulebook
from rehit.simulator import Simulator
from rehit.steps import Reply, Request
from rehit.store.memory import MemoryStore
from rehit.wire import wire_for

TURN_BYTES = 1000
CALLS_PER_CONVERSATION = 10
WARM_UP = 20


class Sdk(NamedTuple):
    profile: Profile
    make: Callable[[httpx2.Client], Any]
    ask: Callable[[Any, str, list[str]], object]


def as_messages(turns: list[str]) -> list[dict[str, str]]:
    return [{"role": "assistant" if index % 2 else "user", "content": text} for index, text in enumerate(turns)]


def ask_claude(client: Any, system: str, turns: list[str]) -> object:
    return client.messages.create(model="claude-sonnet-4-6", max_tokens=99, system=system, messages=as_messages(turns))


def ask_gpt(client: Any, system: str, turns: list[str]) -> object:
    messages = [{"role": "system", "content": system}, *as_messages(turns)]
    return client.chat.completions.create(model="gpt-5.6-terra", messages=messages)


def ask_gemini(client: Any, system: str, turns: list[str]) -> object:
    contents = [{"role": "model" if at % 2 else "user", "parts": [{"text": text}]} for at, text in enumerate(turns)]
    return client.models.generate_content(
        model="gemini-3.5-flash", contents=contents, config={"system_instruction": system}
    )


def gemini_client(http: httpx2.Client) -> genai.Client:
    return genai.Client(api_key="dummy", vertexai=False, http_options=genai.types.HttpOptions(httpx_client=http))


SDKS = {
    "anthropic": Sdk("anthropic", lambda http: anthropic.Anthropic(api_key="dummy", http_client=http), ask_claude),
    "openai": Sdk("openai", lambda http: openai.OpenAI(api_key="dummy", http_client=http), ask_gpt),
    "google-genai": Sdk("gemini", gemini_client, ask_gemini),
}


def prompts(size: int, calls: int) -> Iterator[tuple[str, list[str]]]:
    """A quarter of `size` is the system prompt. A conversation passes through `size` halfway."""
    chance = random.Random(0)
    words = ["".join(chance.choices("etaoinshrdlu", k=chance.randint(2, 9))) for _ in range(2000)]

    def text(length: int) -> str:
        return " ".join(chance.choices(words, k=length // 3))[:length] + "."

    rules = "\n".join(text(100) for _ in range(size // 400))
    exchanges = max(0, size * 3 // 4 // (2 * TURN_BYTES) - CALLS_PER_CONVERSATION // 2)
    start, turns = datetime.now(UTC), []
    for call in range(calls):
        if call % CALLS_PER_CONVERSATION == 0:
            turns = [text(TURN_BYTES) for _ in range(2 * exchanges + 1)]
        else:
            turns = [*turns, text(TURN_BYTES), text(TURN_BYTES)]
        yield f"Current time: {start + timedelta(seconds=call):%Y-%m-%d %H:%M:%S} UTC\n{rules}", turns


class Provider:
    """The simulator writes one reply, which then answers everything."""

    def __init__(self, profile: Profile) -> None:
        self._upstream = Upstream(name=profile, profile=profile)
        self._reply = b""
        self.usage: Usage | None = None

    def respond(self, request: httpx2.Request) -> httpx2.Response:
        self._last = request
        if not self._reply:
            reply = Simulator().respond(self.last_request(), time.time())
            self._reply, self.usage = reply.body, reply.usage
        return httpx2.Response(200, headers={"content-type": "application/json"}, content=iter([self._reply]))

    def last_request(self) -> Request:
        path = self._last.url.path
        return Request(self._upstream, wire_for(path), path, dict(self._last.headers), self._last.content)


def milliseconds(work: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    work(*arguments)
    return (time.perf_counter() - start) * 1000


def measure(sdk: Sdk, store: str, size: int, calls: int) -> list[str]:
    provider = Provider(sdk.profile)
    bare = sdk.make(httpx2.Client(transport=httpx2.MockTransport(provider.respond)))
    records: list[rehit.Record] = []
    wrapped = rehit.wrap(bare, profile=sdk.profile, mode="optimize", store=store, on_usage=records.append)
    engine, memory = Engine(Policy(), Rulebook(), b"benchmark", durable=False), MemoryStore()
    rows = []
    for system, turns in prompts(size, WARM_UP + calls):
        alone = milliseconds(sdk.ask, bare, system, turns)
        exchange = engine.exchange(provider.last_request(), time.time)
        both = milliseconds(sdk.ask, wrapped, system, turns)
        planning = milliseconds(exchange.run, memory, lambda body: Reply(200))
        settling = milliseconds(exchange.settle, 200, provider.usage, False)
        rows.append((alone, both, both - alone, planning, settling))
    changed = statistics.mean(bool(record.changes) for record in records[WARM_UP:])
    return [*(f"{statistics.median(column):.2f}" for column in zip(*rows[WARM_UP:], strict=True)), f"{changed:.0%}"]


def first_time(setup: str, statement: str) -> float:
    """Milliseconds, in a fresh process."""
    code = f"import time; {setup}; start = time.perf_counter(); {statement}; print(time.perf_counter() - start)"
    return statistics.median(float(subprocess.check_output([sys.executable, "-c", code])) * 1000 for _ in range(3))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kilobytes", type=int, default=100)
    parser.add_argument("--calls", type=int, default=300)
    arguments = parser.parse_args()
    print(f"Milliseconds a call at {arguments.kilobytes} KB. Planning and settling are the engine's, run alone.\n")
    print_header("SDK", "Store", "Bare", "Wrapped", "Added", "Planning", "Settling", "Changed", labels=2)
    with tempfile.TemporaryDirectory() as folder:
        for name, sdk in SDKS.items():
            for label, store in (("memory", "memory"), ("folder", folder)):
                print_row([name, label, *measure(sdk, store, arguments.kilobytes * 1000, arguments.calls)])
    client = "import anthropic, rehit; client = anthropic.Anthropic(api_key='dummy')"
    wrap = "rehit.wrap(client, store='memory')"
    print(f"\nimport rehit: {first_time('pass', 'import rehit'):.1f} ms")
    print(f"The first wrap() of a process: {first_time(client, wrap):.0f} ms")
    print(f"A later wrap(): {first_time(f'{client}; {wrap}', wrap):.2f} ms")


if __name__ == "__main__":
    main()
