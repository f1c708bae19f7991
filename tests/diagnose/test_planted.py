import pytest

from benchmarks.causes import scored
from benchmarks.planting import FAULTS, TARGETS, traffic
from rehit.explain.logs import explain_log
from rehit.replay import replay
from rehit.replay.log import Log


@pytest.mark.parametrize("fault", [fault for fault in FAULTS if fault != "tidy"])
def test_planted_fault_is_named_with_its_place(fault):
    results = scored(traffic([fault], TARGETS, users=2))
    assert any(each.planted.labels for each in results)
    assert [each.found for each in results] == [each.planted.labels for each in results]


def test_tidy_traffic_has_no_finding():
    assert [each.found for each in scored(traffic(["tidy"], TARGETS)) if each.found] == []


def test_hit_rate_is_the_one_that_replay_gives_the_original():
    entries = sorted((each.entry for each in traffic(["expired"], TARGETS, users=2)), key=lambda entry: entry.time)
    assert explain_log(entries).hit_rate == replay(entries).original.hit_rate


def test_home_assistant_shows_its_clock_and_its_tool_order(workloads):
    found = explain_log(Log(workloads / "agents/home-assistant-time-first-anthropic.jsonl.xz"))
    assert {"clock", "tool-order", "no-marker"} <= {group.cause for group in found.causes}
