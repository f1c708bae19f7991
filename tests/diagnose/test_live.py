import json

import pytest
from conversing import NOW, World, instructions
from ledger_records import record, write_ledger
from simulated import assistant, claude, prose, text, user

from rehit.explain.ledger import explain_ledger
from rehit.prompt import Head, Usage
from rehit.simulator import Simulator

MARK = {"type": "ephemeral"}


def converse(world, turns, system=lambda: instructions(), between=lambda: None):
    messages = []
    for turn in range(turns):
        messages += [assistant(text(prose(f"reply {turn}", 30)))] * bool(turn) + [user(text(f"question {turn}"))]
        world.send(*claude(*messages, system=system(), cache_control=MARK), "key")
        between()
    return world.records


def test_hits_and_a_cold_start_are_no_misses():
    assert [each.miss_cause for each in converse(World(mode="observe"), 4)] == [""] * 4


def test_clock_that_is_only_observed_is_priced_from_the_bill():
    world = World(mode="observe")
    first, second = converse(world, 2, lambda: instructions(world.now))
    assert (second.miss_cause, second.miss_path) == ("clock", "system")
    assert second.miss_tokens == pytest.approx(first.usage.input_tokens, rel=0.02)
    assert second.miss_cost == pytest.approx(second.miss_tokens * 3e-6 * (1.25 - 0.1))
    assert 0 < second.miss_at < 50


def test_clock_that_rehit_moves_is_no_longer_a_miss():
    world = World()
    assert [each.miss_cause for each in converse(world, 6, lambda: instructions(world.now))[2:]] == [""] * 4


def test_entry_that_the_provider_lost_is_not_blamed_on_the_request():
    world = World(mode="observe")
    records = converse(world, 2, between=lambda: setattr(world, "simulator", Simulator()))
    assert records[1].miss_cause == "provider-missed"
    assert records[1].miss_tokens == records[0].usage.input_tokens


def test_pause_is_an_expiry():
    world = World(mode="observe")
    assert converse(world, 2, between=lambda: setattr(world, "now", world.now + 420))[1].miss_cause == "expired"


def test_ledger_gives_causes_by_money_and_holds_no_text(tmp_path):
    world = World(mode="observe")
    records = converse(world, 3, lambda: instructions(customer=f"Zelda{world.now % 1000}"))
    write_ledger(tmp_path, *records, record(miss_cause="expired", miss_tokens=10**6, miss_cost=1e-6))
    found = explain_ledger(tmp_path)
    assert [(group.cause, group.requests) for group in found.causes] == [("live-state", 2), ("expired", 1)]
    assert all(b"Zelda" not in file.read_bytes() for file in tmp_path.iterdir())
    assert "Zelda" not in json.dumps(repr(records))


@pytest.mark.parametrize(("first_read", "causes"), [(0, ["warm-up-mismatch"]), (2000, [])])
def test_warm_up_that_no_request_reads_is_named(tmp_path, first_read, causes):
    head = Head("h", NOW + 300, 2000 - first_read, 0.01)
    write_ledger(
        tmp_path,
        record(kind="warm", time=NOW, usage=Usage(2000, 0, 2000)),
        record(time=NOW + 10, usage=Usage(2100, first_read, 2100 - first_read), head=head),
        record(time=NOW + 20, usage=Usage(2200, 2100, 100), head=head),
    )
    assert [miss.cause for miss in explain_ledger(tmp_path).misses] == causes


def test_local_miss_costs_seconds_fitted_to_durations(tmp_path):
    sizes = [(1000, 10), (200, 80), (3000, 40), (50, 5), (700, 300)]
    local = {"profile": "llamacpp", "cost": None}
    rows = [record(usage=Usage(n, 0, 0, 0, out), duration=n / 500 + out / 20, **local) for n, out in sizes]
    missed = record(usage=Usage(2000), duration=4, miss_cause="clock", miss_tokens=1500, **local)
    write_ledger(tmp_path, *rows, missed)
    (group,) = explain_ledger(tmp_path).causes
    assert (group.cost, group.seconds) == (None, pytest.approx(3))


def test_the_turn_that_carried_a_value_is_not_counted_against_the_caller():
    world, messages = World(), []
    for turn in range(5):
        messages += [assistant(text(f"Reply {turn}."))] * bool(turn) + [user(text(prose(f"question {turn}", 40)))]
        world.send(*claude(*messages, system=instructions(world.now)), "key")
    assert [each.miss_cause for each in world.records[2:]] == [""] * 3


def test_a_slot_that_has_just_been_learned_is_not_taken_for_changed_instructions():
    world, ids = World(), iter(range(7001, 7100))
    causes = [each.miss_cause for each in converse(world, 4, lambda: f"Run: {next(ids)}\n{instructions()}")]
    assert causes == ["", "live-state", "", ""]


def test_a_short_request_is_compared_with_a_longer_one_that_has_a_marker_at_its_end():
    world, turns = World(mode="observe"), [user("Hello"), assistant("Hello"), user(text("Well?", cache_control=MARK))]
    world.send(*claude(*turns, system=instructions()), "key")
    world.send(*claude(user(text("Good day", cache_control=MARK)), system=instructions()), "key")
    assert world.records[-1].miss_cause == "no-marker"
