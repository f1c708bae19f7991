"""Engines that share a store in memory, as replicas share Redis."""

import json
import os
import re
import subprocess
import sys
from itertools import cycle
from pathlib import Path

import msgspec
import pytest
from conversing import DROP_BLOCK, RULEBOOK, FlakyStore, Talk, World, goes_on, instructions, moved_talk
from shop import RULES, bursts_of_turns
from simulated import claude, user

import rehit.plan
from benchmarks.careless import APPS, SETUPS, entries
from benchmarks.replicas import SharedInMemory, through_replicas
from rehit.engine import Engine
from rehit.engine.warming import Order, Sample, warm
from rehit.policy import Policy
from rehit.replay import replay
from rehit.simulator.accounts import NATIVE_UPSTREAMS
from rehit.steps import Request, drive, no_send, unanswered
from rehit.store.sealing import seal, unseal

AUTHOR_BYTES = 12
UNBOUND = "claude-sonnet-4-6"


class FlakyShared(SharedInMemory, FlakyStore):
    def post(self, channel, note):
        if self.writes:
            super().post(channel, note)

    def flush(self):
        self.close()
        self.channels.clear()

    def notes(self):
        return [note for channel in self.channels.values() for _, note in channel]


class Fleet(World):
    """Three replicas that take the requests in turn."""

    def restart(self, **policy):
        if not isinstance(self.store, FlakyShared):
            self.store = FlakyShared()
        self.engines = [Engine(Policy(**policy), RULEBOOK, self.store.secret, shared=self.store) for _ in range(3)]
        self.turns = cycle(self.engines)

    def send(self, path, body, key, direct=False):
        self.engine = None if direct else next(self.turns)
        return super().send(path, body, key, direct)


def greet(fleet, customer, key="key-one"):
    """Only a comparison of two requests shows that the customer varies."""
    return Talk(fleet, key=key, system=f"Customer: {customer}\n{RULES}", model=UNBOUND).say(f"I am {customer}")


def log_of(app, setup):
    return entries(next(each for each in APPS if each.name == app), SETUPS[setup])


@pytest.mark.parametrize(
    ("app", "setup"), [("companion", 0), ("dispatch", 0), ("triage", 0), ("bank", 1), ("plugins", 2), ("bank", 3)]
)
def test_three_replicas_cost_what_one_does_and_only_thanks_to_their_notes(app, setup):
    log = log_of(app, setup)
    one, three, apart = replay(log), through_replicas(log, Policy()), through_replicas(log, Policy(), notes=False)

    assert not three.refused
    assert three.optimized.cost <= 1.02 * one.optimized.cost < apart.optimized.cost


def test_three_replicas_send_the_pings_that_one_would():
    log, policy = bursts_of_turns(), Policy(keep_warm=True)
    one, three, apart = replay(log, policy), through_replicas(log, policy), through_replicas(log, policy, notes=False)

    assert 0 < one.pings == three.pings < apart.pings
    assert three.optimized.cost == pytest.approx(one.optimized.cost)


@pytest.mark.parametrize("fields", [{}, {"thinking": DROP_BLOCK}])
def test_signed_conversation_goes_round_and_survives_new_replicas_and_a_new_token(fields):
    fleet = Fleet(rewrite_signed=True)
    talk = Talk(fleet, **fields)
    assert talk.say().moved
    assert goes_on(talk, 7)
    fleet.restart()
    talk.key = "rotated"
    assert goes_on(talk, 4)


@pytest.mark.parametrize("fault", ["dead", "flushed"])
def test_replica_that_has_only_heard_of_a_signed_conversation_continues_it_without_the_store(fault):
    fleet = Fleet(rewrite_signed=True)
    first, _, last = fleet.engines
    fleet.turns = cycle([first])
    talk = moved_talk(fleet)
    fleet.turns = iter([last, *[first] * 4, last])
    Talk(fleet, system=instructions(customer="Bo")).say()
    assert goes_on(talk, 4)
    if fault == "dead":
        fleet.store.reads = fleet.store.writes = False
    else:
        fleet.store.flush()

    assert goes_on(talk, 1)


def test_dead_store_lets_every_request_through():
    fleet = Fleet(rewrite_signed=True)
    fleet.store.reads = fleet.store.writes = False

    assert goes_on(Talk(fleet), 6)
    assert all(greet(fleet, name).status == 200 for name in ("Ann", "Bo", "Cy", "Dee"))


def test_one_scopes_notes_teach_no_other():
    fleet = Fleet()
    greet(fleet, "Ann")

    assert not greet(fleet, "Bo", key="key-two").moved
    assert greet(fleet, "Cy").moved


def test_warm_up_uses_what_others_have_learned_and_tells_what_it_learns():
    def warmed(engine, *customers):
        bodies = (claude(user("Hi"), system=f"Customer: {name}\n{RULES}") for name in customers)
        headers, upstream = {"x-api-key": "key-one"}, NATIVE_UPSTREAMS["anthropic"]
        requests = (Request(upstream, "anthropic", path, headers, json.dumps(body).encode()) for path, body in bodies)
        steps = warm(engine, [Sample(fleet.now, each) for each in requests], Order(dry_run=True), fleet.now, [])
        return drive(steps, fleet.store, no_send, unanswered)

    fleet = Fleet()
    assert not warmed(fleet.engines[1], "Ann").changes
    assert warmed(fleet.engines[2], "Bo").changes
    assert greet(fleet, "Cy").moved


@pytest.mark.parametrize(
    "spoil",
    [
        lambda secret, note: b"",
        lambda secret, note: note[:-1],
        lambda secret, note: note[:-1] + bytes([note[-1] ^ 1]),
        lambda secret, note: note[:AUTHOR_BYTES] + seal(b"another", unseal(secret, note[AUTHOR_BYTES:])),
        lambda secret, note: note[:AUTHOR_BYTES] + seal(secret, b"\xc1 is not MessagePack"),
        lambda secret, note: note[:AUTHOR_BYTES] + seal(secret, msgspec.msgpack.encode([[["Put", "new map", [1], 1]]])),
    ],
    ids=["empty", "cut", "flipped", "other secret", "unreadable", "unknown map"],
)
def test_damaged_or_foreign_note_is_ignored(spoil):
    fleet = Fleet()
    greet(fleet, "Ann")
    for channel in fleet.store.channels.values():
        for index, (place, note) in enumerate(list(channel)):
            channel[index] = place, spoil(fleet.store.secret, note)

    second = greet(fleet, "Bo")

    assert (second.status, second.moved, second.restraint) == (200, False, "")
    assert greet(fleet, "Cy").moved


def strings_in(value):
    if isinstance(value, dict | list):
        items = [*value, *value.values()] if isinstance(value, dict) else value
        return {each for item in items for each in strings_in(item)}
    return {value} if isinstance(value, str | bytes) else set()


def opened_notes(app, setup):
    store = FlakyShared()
    replay(log_of(app, setup)[:40], replicas=([Engine(Policy(), RULEBOOK, store.secret, shared=store)], store))
    return [msgspec.msgpack.decode(unseal(store.secret, note[AUTHOR_BYTES:])) for note in store.notes()]


def test_even_an_opened_note_holds_no_text_but_keyed_labels_and_names_from_our_source():
    source = "".join(path.read_text("utf-8") for path in Path(rehit.plan.__file__).parent.rglob("*.py"))
    found = strings_in([opened_notes(app, setup) for app in ("dispatch", "plugins", "korean-shop") for setup in (0, 1)])

    names = {each.rstrip(" 0123456789") for each in found if not re.fullmatch("[0-9a-f]{24}", each)}
    assert "Offered" in names
    assert [
        name for name in names if f'"{name}' not in source and not re.search(rf"(class|   ) {name}[:(]", source)
    ] == []


def test_processes_with_other_hash_seeds_write_the_same_notes():
    """Python's hash of text differs between processes, so one that strays into a note means nothing to another."""
    program = (
        "import secrets; secrets.randbits = lambda bits: 1\n"
        "from replicas.test_notes import opened_notes\n"
        "for case in ('dispatch', 0), ('plugins', 1), ('triage', 2), ('bank', 3):\n"
        "    print(*opened_notes(*case), sep='\\n')"
    )

    def notes(seed):
        variables = os.environ | {"PYTHONHASHSEED": seed, "PYTHONPATH": os.pathsep.join(sys.path)}
        return subprocess.check_output([sys.executable, "-c", program], env=variables).splitlines()

    for one, other in zip(notes("1"), notes("2"), strict=True):
        assert one == other
