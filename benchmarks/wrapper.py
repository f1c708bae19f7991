"""What `rehit.wrap` adds to a call, beside the bare SDK.

    python -m benchmarks.wrapper [--kilobytes 100] [--calls 300]

Conversations grow by a turn a call, under a system prompt whose clock changes every time. A transport in memory answers
at once, so that no network hides the difference. Bare and wrapped calls take turns, and each figure is a median.
"""

import argparse
import itertools
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple
from unittest.mock import patch

import anthropic
import httpx2
import openai
from google import genai

import rehit
from benchmarks.tables import print_header, print_row
from rehit.engine import Exchange
from rehit.policy import Profile, Upstream
from rehit.simulator import Simulator
from rehit.steps import Request
from rehit.store.ledger import Ledger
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


def prompts(size: int, calls: int, seed: int) -> Iterator[tuple[str, list[str]]]:
    """A quarter of `size` is the system prompt. A conversation passes through `size` halfway."""
    chance = random.Random(seed)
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


def client_over(sdk: Sdk, reply: Callable[[httpx2.Request], bytes]) -> Any:
    def respond(request: httpx2.Request) -> httpx2.Response:
        return httpx2.Response(200, headers={"content-type": "application/json"}, content=iter([reply(request)]))

    return sdk.make(httpx2.Client(transport=httpx2.MockTransport(respond)))


def simulated_replies(sdk: Sdk, traffic: Iterable[tuple[str, list[str]]]) -> list[bytes]:
    """The planner acts on the usage in replies, so they must be realistic. Making them must not be timed."""
    simulator, upstream, replies = Simulator(), Upstream(name=sdk.profile, profile=sdk.profile), []

    def reply(sent: httpx2.Request) -> bytes:
        request = Request(upstream, wire_for(sent.url.path), sent.url.path, sent.headers, sent.content)
        replies.append(simulator.respond(request, time.time()).body)
        return replies[-1]

    client = rehit.wrap(client_over(sdk, reply), profile=sdk.profile, mode="optimize", store=MemoryStore())
    for system, turns in traffic:
        sdk.ask(client, system, turns)
    return replies


class Stopwatch:
    """Milliseconds spent in each named piece of work."""

    def __init__(self) -> None:
        self.spent: defaultdict[str, float] = defaultdict(float)

    def timed(self, name: str, work: Callable[..., Any]) -> Callable[..., Any]:
        def run(*arguments: Any) -> Any:
            start = time.perf_counter()
            result = work(*arguments)
            self.spent[name] += (time.perf_counter() - start) * 1000
            return result

        return run

    @contextmanager
    def inside_rehit(self) -> Iterator[None]:
        run = self.timed("run", Exchange.run)

        def run_timing_sends(exchange: Exchange, store: Any, send: Any, *others: Any) -> Any:
            return run(exchange, store, self.timed("send", send), *others)

        with (
            patch.object(Exchange, "run", run_timing_sends),
            patch.object(Exchange, "settle", self.timed("settle", Exchange.settle)),
            patch.object(Ledger, "add", self.timed("ledger", Ledger.add)),
        ):
            yield


def measure(sdk: Sdk, store: Any, traffic: Iterable[tuple[str, list[str]]], replies: list[bytes]) -> list[str]:
    rows: list[tuple[float, ...]] = []
    records: list[rehit.Record] = []
    bare = client_over(sdk, lambda request: replies[len(rows)])
    wrapped = rehit.wrap(bare, profile=sdk.profile, mode="optimize", store=store, on_usage=records.append)
    watch = Stopwatch()
    spent = watch.spent
    with watch.inside_rehit():
        for system, turns in traffic:
            spent.clear()
            for name, client in [("bare", bare), ("wrapped", wrapped)][:: -1 if len(rows) % 2 else 1]:
                watch.timed(name, sdk.ask)(client, system, turns)
            totals = spent["bare"], spent["wrapped"], spent["wrapped"] - spent["bare"]
            rows.append((*totals, spent["run"] - spent["send"], spent["settle"], spent["ledger"]))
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
    size, calls, seeds = arguments.kilobytes * 1000, WARM_UP + arguments.calls, itertools.count()
    print(f"Milliseconds a call at {arguments.kilobytes} KB. Planning, settling and the ledger are parts of Added.\n")
    print_header("SDK", "Store", "Bare", "Wrapped", "Added", "Planning", "Settling", "Ledger", "Changed", labels=2)
    with tempfile.TemporaryDirectory() as folder:
        for name, sdk in SDKS.items():
            # Each run has text of its own, so that none finds another's work memoised.
            replies = simulated_replies(sdk, prompts(size, calls, next(seeds)))
            for label, store in (("memory", "memory"), ("folder", folder)):
                print_row([name, label, *measure(sdk, store, prompts(size, calls, next(seeds)), replies)])
    client = "import anthropic, rehit; client = anthropic.Anthropic(api_key='dummy')"
    wrap = "rehit.wrap(client, store='memory')"
    print(f"\nimport rehit: {first_time('pass', 'import rehit'):.1f} ms")
    print(f"The first wrap() of a process: {first_time(client, wrap):.0f} ms")
    print(f"A later wrap(): {first_time(f'{client}; {wrap}', wrap):.2f} ms")


if __name__ == "__main__":
    main()
