"""A day of an agent with a long persona: bytes on the sender's wire, and simulated dollars.

Run as `python -m benchmarks.dedup`. The bytes come from the Anthropic SDK, wrapped with dedup=True, talking to a real
gateway ahead of the simulated provider. The dollars come from replaying the same requests on a virtual clock.
"""

import asyncio
import json
import random
import tempfile
import timeit
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from urllib.parse import urlsplit

import anthropic
import httpx2

import rehit
from benchmarks.tables import print_header, print_row
from rehit.config import Config
from rehit.dedup.gateway import Holder
from rehit.dedup.sender import Sender
from rehit.dedup.settings import Settings
from rehit.policy import Mode, Policy, Upstream
from rehit.proxy import running
from rehit.replay import replay
from rehit.replay.entry import Entry
from rehit.simulator import serving

TURNS, EDITS, RESTARTS = 2971, 197, 5
LINES, LINE_LENGTH, NOTE_LINES = 300, 80, 20
TURNS_A_CONVERSATION = 20
MODEL = "claude-sonnet-4-6"
START, DAY = 1_798_761_600, 86_400
WORDS = "answer briefly kindly never always guest order refund check before after the a with about when reply keep note"


def _line(chance: random.Random) -> str:
    return " ".join(chance.choices(WORDS.split(), k=40))[: LINE_LENGTH - 2].capitalize() + ".\n"


def _requests(first_edited: int = 0) -> Iterator[dict]:
    """Each edit replaces one line, from `first_edited` on."""
    chance = random.Random(0)
    lines = [_line(chance) for _ in range(LINES)]
    edits = set(chance.sample(range(1, TURNS), EDITS))
    messages: list[dict] = []
    for turn in range(TURNS):
        if turn in edits:
            lines[chance.randrange(first_edited, LINES)] = _line(chance)
        history = [*messages, {"role": "assistant", "content": _line(chance)}] if turn % TURNS_A_CONVERSATION else []
        messages = [*history, {"role": "user", "content": _line(chance)}]
        yield {"model": MODEL, "max_tokens": 100, "system": "".join(lines), "messages": messages}


class _Wire:
    """Counts the bodies and headers of all requests, refused ones included."""

    def __init__(self) -> None:
        self.size = self.requests = 0

    async def count(self, request: httpx2.Request) -> None:
        self.requests += 1
        self.size += len(request.content) + sum(len(name) + len(value) + 4 for name, value in request.headers.raw)

    def client(self, url: str) -> anthropic.AsyncAnthropic:
        http = httpx2.AsyncClient(event_hooks={"request": [self.count]}, trust_env=False)
        return anthropic.AsyncAnthropic(base_url=url, api_key="dummy", http_client=http, max_retries=0)


def _is_whole(request: dict, body: bytes) -> bool:
    system = json.loads(body)["system"]
    blocks = system if isinstance(system, list) else [{"text": system}]
    return "".join(block["text"] for block in blocks) == request["system"]


def _has_every_line(request: dict, body: bytes) -> bool:
    return all(line.encode() in body for line in request["system"].splitlines())


async def _bytes_row(mode: Mode, folder: Path) -> list[str]:
    requests, received = list(_requests()), []
    wire, bare = _Wire(), _Wire()
    port = exact = complete = 0
    async with serving(received=received) as provider:
        direct = bare.client(provider)
        upstreams = (Upstream(name="anthropic", profile="anthropic", url=provider),)
        for start, end in pairwise(TURNS * part // (RESTARTS + 1) for part in range(RESTARTS + 2)):
            config = Config(port=port, data_dir=folder, upstreams=upstreams, policy=Policy(mode=mode))
            async with running(config) as url:
                port, client = urlsplit(url).port, rehit.wrap(wire.client(url), dedup=True)
                for request in requests[start:end]:
                    await client.messages.create(**request)
                    exact += _is_whole(request, received[-1].body)
                    complete += _has_every_line(request, received[-1].body)
                    await direct.messages.create(**request | {"system": ""})  # All that is not the prompt.
                    received.clear()
    prompt, spent = sum(len(json.dumps(request["system"])) - 2 for request in requests), wire.size - bare.size
    counts = (prompt, spent, wire.requests - TURNS, complete, exact)
    return [mode, *(f"{count:,}" for count in counts), f"{1 - spent / prompt:.2%}"]


def _dollars_row(name: str, first_edited: int) -> list[str]:
    def log(**fields: object) -> list[Entry]:
        bodies = (json.dumps(request | fields).encode() for request in _requests(first_edited))
        return [Entry(START + turn * DAY / TURNS, "", "/v1/messages", body) for turn, body in enumerate(bodies)]

    marked, optimized = replay(log(), Policy(mode="mark")), replay(log())
    bills = (marked.original, marked.optimized, optimized.optimized)
    return [name, *(f"${bill.cost:.2f}" for bill in bills)]


def _print_work() -> None:
    body = json.dumps(next(_requests())).encode()
    sender, holder = Sender(Settings()), Holder()
    first = sender.turn("", body)
    first.answered(holder.receive("", first.attempt.headers, body)[1])
    print_header("Turn", "Sender, µs", "Gateway, µs")
    for name, sent in (("unchanged", body), ("edited", body.replace(b"refund", b"rebate", 1))):
        attempt = sender.turn("", sent).attempt
        jobs = (lambda s=sent: sender.turn("", s), lambda a=attempt: holder.receive("", a.headers, a.body))
        print_row([name, *(f"{min(timeit.repeat(job, number=100, repeat=9)) * 1e4:.0f}" for job in jobs)])


def main() -> None:
    print_header("Gateway's mode", "Prompt bytes", "Sent", "Resends", "Turns with every line", "In place", "Saved")
    for mode in ("observe", "optimize"):
        with tempfile.TemporaryDirectory() as folder:
            print_row(asyncio.run(_bytes_row(mode, Path(folder))))
    print(f"\nSimulated input cost on {MODEL}:\n")
    print_header("Edits fall", "Uncached", "Markers only", "Through rehit")
    print_row(_dollars_row("anywhere", 0))
    print_row(_dollars_row(f"in the last {NOTE_LINES} lines", LINES - NOTE_LINES))
    print()
    _print_work()


if __name__ == "__main__":
    main()
