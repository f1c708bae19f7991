import asyncio
import json
import subprocess
import sys

import pytest
from msgspec.structs import replace
from proxy_rig import ask, config_for, ledger_rows, request
from shop import RULES, entry
from simulated import MARK, assistant, claude, prose, text, user

from rehit.engine import Engine
from rehit.plan.lifetimes import Lifetimes, Upkeep
from rehit.policy import Policy
from rehit.providers.rulebook import Rulebook
from rehit.proxy import running
from rehit.replay import replay
from rehit.replay.entry import line_of
from rehit.report.summary import summarise
from rehit.simulator import Simulator, serving
from rehit.simulator.accounts import NATIVE_UPSTREAMS
from rehit.steps import Reply, Request, drive, no_send
from rehit.store.ledger import Ledger
from rehit.store.memory import MemoryStore

START = 1_798_848_000
KEEP_WARM = Policy(keep_warm=True)


def turn(number, topic="orders", **fields):
    turns = [user(prose(topic))]
    for each in range(number):
        turns += [assistant(f"Answer {each}"), user(f"Question {each}")]
    return claude(*turns, **{"system": [text(RULES, cache_control=MARK)], "cache_control": MARK, **fields})


def pausing(gap=4200, turns=40):
    return [entry(turn(number), START + number * gap, "one") for number in range(turns)]


@pytest.fixture
def upkeep(monkeypatch):
    """In place of the learned policy: three pings for the history and for the head."""
    settings = {"interval": 280}

    def three_pings(self, marking):
        prefixes = self._prefixes
        ends = len(prefixes.keys) - 1, prefixes.head - 1
        return tuple(Upkeep(prefixes.keys[at], at, prefixes.tokens[at], settings["interval"], 3) for at in ends)

    monkeypatch.setattr(Lifetimes, "upkeep", three_pings)
    return settings


class Replica:
    def __init__(self, policy=KEEP_WARM, simulator=None, store=None):
        self.engine = Engine(policy, Rulebook(), bytes(32))
        self.engine.pings.are_sent = policy.keep_warm
        self.simulator, self.store = simulator or Simulator(), store or MemoryStore()
        self.pings, self.records = [], []

    def send(self, call, at, key="dummy"):
        self.wait(at)
        headers = {"x-api-key": key, "anthropic-beta": "some-beta"}
        sent = Request(NATIVE_UPSTREAMS["anthropic"], "anthropic", call[0], headers, json.dumps(call[1]).encode())
        exchange, answers = self.engine.exchange(sent, lambda: START + at), []

        def send(body):
            answers.append(self.simulator.respond(replace(sent, body=body or sent.body), START + at))
            return Reply(answers[-1].status)

        exchange.run(self.store, send)
        self.records.append(exchange.settle(answers[-1].status, answers[-1].usage, False))
        return answers[-1].usage

    def wait(self, until):
        while (now := self.engine.pings.next_due()) <= START + until:
            if ping := self.engine.pings.due(now):
                self.records += filter(None, [drive(ping.steps, self.store, no_send, self.asker(ping, now))])
        return [at for at, _ in self.pings]

    def asker(self, ping, now):
        def answer(step):
            self.pings.append((now - START, json.loads(step.body)))
            response = self.simulator.respond(replace(ping.request, body=step.body), now)
            return Reply(response.status, response.body)

        return answer


def test_pings_carry_a_history_through_a_pause_and_one_serves_the_head_too(upkeep):
    replica = Replica()
    first = replica.send(turn(1, stream=True, thinking={"type": "adaptive"}), 0)

    second = replica.send(turn(2, thinking={"type": "adaptive"}), 700)

    assert second.cache_read_tokens == first.input_tokens
    assert [(at, body["max_tokens"], "stream" in body) for at, body in replica.pings] == [
        (280, 0, False),
        (560, 0, False),
    ]
    assert replica.wait(10**6) == [280, 560, 980, 1260, 1540]


@pytest.mark.parametrize(("status", "head_is_due"), [(200, False), (429, True)])
def test_head_waits_for_the_ping_in_flight_that_may_renew_it(upkeep, status, head_is_due):
    replica, now = Replica(), START + 280
    replica.send(turn(1), 0)

    history = replica.engine.pings.due(now)
    assert replica.engine.pings.due(now) is None
    drive(
        history.steps, replica.store, no_send, replica.asker(history, now) if status == 200 else lambda _: Reply(status)
    )

    assert bool(replica.engine.pings.due(now)) == head_is_due


def test_ping_that_writes_or_fails_is_the_last(upkeep):
    forgetful, refusing = Replica(), Replica()
    for replica in (forgetful, refusing):
        replica.send(claude(user(text(RULES, cache_control=MARK))), 0)
    forgetful.simulator, refusing.asker = Simulator(), lambda ping, now: lambda step: Reply(429)

    for replica in (forgetful, refusing):
        replica.wait(10**6)

    assert [(each.status, each.usage.cache_write_tokens > 0) for each in forgetful.records[1:]] == [(200, True)]
    assert [(each.status, each.cost) for each in refusing.records[1:]] == [(429, 0)]


def test_budget_stops_pings_until_the_next_day(upkeep):
    replica = Replica(Policy(keep_warm=True, keep_warm_budget=0.004))
    replica.send(turn(1), 0)
    replica.send(turn(1), 86_400)

    assert replica.wait(10**6) == [280, 86_680]


@pytest.mark.parametrize(
    ("policy", "fields", "key"),
    [
        (Policy(), {}, "dummy"),
        (Policy(keep_warm=True, mode="observe"), {}, "dummy"),
        (KEEP_WARM, {}, "sk-ant-oat01-dummy"),
        (KEEP_WARM, {"thread": {"type": "create"}}, "dummy"),
        (KEEP_WARM, {"thinking": {"type": "enabled", "budget_tokens": 1024}, "max_tokens": 2000}, "dummy"),
    ],
)
def test_no_ping_where_none_is_allowed(upkeep, policy, fields, key):
    replica = Replica(policy)

    assert replica.send(turn(1, **fields), 0, key).input_tokens
    assert replica.wait(10**6) == []


def test_client_that_pings_is_left_to_it(upkeep):
    replica = Replica()
    for at, call in [(0, turn(1)), (270, turn(1, max_tokens=0)), (500, turn(2))]:
        replica.send(call, at)

    assert replica.wait(10**6) == []


def test_replicas_on_one_store_send_each_ping_once(upkeep):
    one = Replica()
    other = Replica(simulator=one.simulator, store=one.store)
    for replica in (one, other):
        replica.send(turn(1), 0)

    for until in range(0, 2000, 100):
        one.wait(until), other.wait(until)

    assert sorted(at for at, _ in one.pings + other.pings) == [280, 560, 840]


def test_report_gives_what_pings_saved_and_what_they_would_have(upkeep, tmp_path):
    summaries = {}
    for keep_warm in (True, False):
        replica, ledger = Replica(Policy(keep_warm=keep_warm)), Ledger(tmp_path / str(keep_warm))
        replica.send(turn(1), 0), replica.send(turn(2), 700)
        for record in replica.records:
            ledger.add(record)
        ledger.close()
        summaries[keep_warm] = summarise(tmp_path / str(keep_warm))

    on, off = summaries[True], summaries[False]
    assert (on.requests, on.keep_warm.pings, on.keep_warm.cost, off.keep_warm.pings) == (2, 2, on.own_cost, 0)
    assert on.keep_warm.saved == pytest.approx(on.saved, rel=0.01)
    assert off.keep_warm.would_save == pytest.approx(off.cost - on.cost, rel=0.01)


async def test_proxy_pings_with_the_callers_headers(upkeep, tmp_path):
    upkeep["interval"], received = 0.05, []
    headers = [("x-api-key", "dummy"), ("anthropic-beta", "some-beta"), ("anthropic-version", "2023-06-01")]
    async with serving(received=received) as provider:
        config = replace(config_for(provider, tmp_path), policy=KEEP_WARM)
        async with running(config) as url, asyncio.timeout(30):
            await ask(url, request(body=json.dumps(turn(1)[1]).encode(), headers=headers))
            while len(received) < 2:
                await asyncio.sleep(0.02)

    assert set(headers) <= received[1].headers.items()
    real, ping = ledger_rows(tmp_path)[:2]
    assert (ping["kind"], ping["cache_write_tokens"], ping["conversation"]) == ("ping", 0, real["conversation"])
    assert not any(b"dummy" in file.read_bytes() or b"politely" in file.read_bytes() for file in tmp_path.iterdir())


def test_replay_learns_to_ping_and_emits_its_pings():
    emitted = []

    result = replay(pausing(), KEEP_WARM, emit=emitted.append)

    assert result.pings == len(emitted) - 40 > 0
    assert [each.time for each in emitted] == sorted(each.time for each in emitted)
    assert result.optimized.cost < 0.5 * result.original.cost
    assert replay(emitted, Policy(mode="observe")).original.cost == pytest.approx(result.optimized.cost)


def test_command_compares_policies_on_a_log_and_on_a_trace(tmp_path):
    (tmp_path / "log.jsonl").write_bytes(b"".join(map(line_of, pausing(turns=12))))
    (tmp_path / "trace.csv").write_text("")

    def run(*arguments):
        return subprocess.run([sys.executable, "-m", "rehit", "replay", *arguments], capture_output=True, text=True)

    compared = {each["policy"]: each for each in json.loads(run("log.jsonl", "--compare", "--json").stdout)["compared"]}
    assert compared["--keep-warm"]["own_cost"] > compared["default"]["own_cost"] == 0
    assert "--keep-warm --coalesce" in run("log.jsonl", "--compare").stdout
    assert "give --model" in run("trace.csv").stderr


def test_with_no_budget_for_pings_lifetimes_are_chosen_as_without_them():
    log = [entry(turn(number % 9, f"topic {number // 9}"), START + number * 400, "one") for number in range(45)]
    assert replay(log, Policy(keep_warm=True, keep_warm_budget=0)).optimized == replay(log).optimized
