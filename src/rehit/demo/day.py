"""A day at the shop on a virtual clock, through the real proxy, to fill the dashboard. rehit only observes at first."""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random
from typing import NamedTuple

from aiohttp import ClientSession
from msgspec.structs import replace

from rehit.config import Config
from rehit.demo import shop
from rehit.demo.render import render
from rehit.demo.run import KEY_HEADERS, no_http_proxy
from rehit.demo.sample import Answer, Said, Sample
from rehit.labels import LABEL_HEADER
from rehit.policy import Mode, Policy
from rehit.prompt import WireName
from rehit.proxy.server import opened
from rehit.simulator import serving
from rehit.simulator.accounts import NATIVE_UPSTREAMS

_HOUR = 3600
_HOURS, _OBSERVED_HOURS = 12, 2
NOTE = f"Simulated provider; rehit only observes for the first {_OBSERVED_HOURS} hours"


class App(NamedTuple):
    label: str
    model: str
    wire: WireName
    chats: int
    turns: int
    pauses: tuple[int, int]
    has_clock: bool = True
    quotes: int = 1
    """Entries of the price list in each answer."""
    tidies_at: tuple[int, ...] = ()
    """Before these turns it cuts two earlier answers short, to save room."""


_APPS = (
    App("shop-chat", "claude-sonnet-4-6", "anthropic", chats=48, turns=10, pauses=(20, 150)),
    App("phone-line", "gpt-5.6-terra", "chat", chats=24, turns=8, pauses=(15, 90)),
    App("workshop", "claude-sonnet-4-5", "anthropic", 12, 16, (30, 200), has_clock=False, quotes=12, tidies_at=(11,)),
)


class _Clock:
    now = 0.0

    def __call__(self) -> float:
        return self.now


async def record_day(data_dir: Path) -> None:
    start, clock = (time.time() // _HOUR - _HOURS - 1) * _HOUR, _Clock()
    traffic = [(app, sample) for app in _APPS for chat in range(app.chats) for sample in _chat(app, chat, start)]
    traffic.sort(key=lambda each: each[1].time)
    observed = sum(sample.time < start + _OBSERVED_HOURS * _HOUR for _, sample in traffic)
    with no_http_proxy():
        async with serving(clock=clock) as provider:
            await _send(traffic[:observed], _config(provider, data_dir, "observe"), clock)
            await _send(traffic[observed:], _config(provider, data_dir, "optimize"), clock)


def _config(provider: str, data_dir: Path, mode: Mode) -> Config:
    upstreams = tuple(replace(NATIVE_UPSTREAMS[wire], url=provider) for wire in {app.wire for app in _APPS})
    return Config(upstreams=upstreams, data_dir=data_dir, port=0, quiet=True, policy=Policy(mode=mode))


async def _send(traffic: Sequence[tuple[App, Sample]], config: Config, clock: _Clock) -> None:
    async with opened(config) as proxy, ClientSession(raise_for_status=True) as client:
        proxy.books.clock = clock
        for app, sample in traffic:
            clock.now = sample.time
            path, body = render(sample, app.wire, app.model)
            headers = {"content-type": "application/json", KEY_HEADERS[app.wire]: "demo", LABEL_HEADER: app.label}
            async with client.post(proxy.url + path, data=body, headers=headers) as response:
                await response.read()


def _chat(app: App, number: int, start: float) -> Iterator[Sample]:
    random = Random(f"{app.label} {number}")
    now = start + (number + random.random() / 2) * _HOURS * _HOUR / app.chats
    history: list[Said | Answer] = []
    for turn in range(app.turns):
        question, answer = shop.exchange(random, app.quotes)
        if turn in app.tidies_at:
            history[4:8] = [Answer(each.text[:80]) if isinstance(each, Answer) else each for each in history[4:8]]
        history.append(question)
        system = (shop.opening(number, now) if app.has_clock else "") + shop.instructions()
        yield Sample(time=now, session=f"{app.label}-{number}", system=(system,), turns=tuple(history), caching="usual")
        history.append(answer)
        now += random.uniform(*app.pauses) + (600 if random.random() < 0.04 else 0)
