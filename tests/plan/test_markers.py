"""Where markers go, and when a write is not worth its premium."""

import json

import pytest
from planned import RULES, Rig, history, request_in, words
from simulated import HOUR, MARK, assistant, call, chat, claude, prose, result, text, user

from rehit.policy import Upstream


def record(number):
    return f"Record {number}\n" + "\n".join(f"field {number}-{line} holds {line * number}" for line in range(40))


@pytest.mark.parametrize("wire", ["anthropic", "chat", "responses"])
@pytest.mark.parametrize("place", ["system", "user"])
def test_rules_and_record_in_one_block_are_split_and_only_the_rules_written(wire, place):
    rig = Rig()
    for number in range(12):
        block = f"{RULES}\n{record(number)}"
        last = rig.send(request_in(wire, *((block, ["Go."]) if place == "system" else ("Sort it.", [block]))))
    assert block in last.system + last.user_text
    assert last.share_read > 0.8
    assert last.usage.cache_write_tokens == 0


def test_a_caller_who_marks_well_gets_the_original_bytes():
    rig = Rig()
    for turn in range(6):
        *earlier, newest = request_in("anthropic", "", history(0, turn))[1]["messages"]
        marked = user(text(newest["content"], cache_control=MARK))
        assert rig.send(claude(*earlier, marked, system=[text(RULES, cache_control=MARK)])).is_original


def test_a_prompt_below_the_minimum_goes_out_as_it_came():
    rig = Rig()
    sent = rig.send(request_in("anthropic", f"Now: {rig.clock}\nBe brief.", ["Hi"]))
    assert sent.is_original
    assert sent.record.restraint == "too-short"


def test_a_marker_behind_a_moving_value_is_moved_and_keeps_its_lifetime():
    rig = Rig()
    for turn in range(4):
        _, body = request_in("anthropic", f"Now: {rig.clock}\n{RULES}", history(0, turn))
        last = rig.send(claude(*body["messages"], system=body["system"], cache_control=HOUR))
    assert "cache_control" not in last.body
    assert last.body["messages"][-2]["content"][-1]["cache_control"] == HOUR
    assert last.share_read > 0.9


def test_a_turn_of_many_blocks_still_finds_the_last_entry():
    rig, turns = Rig(), [user("Go.")]
    for step in range(4):
        before = rig.send(claude(*turns, system=RULES))
        parts = [part for n in range(15) for part in (text(f"Step {n}."), call(f"c{step}-{n}"))]
        turns += [assistant(*parts), user(*(result(f"c{step}-{n}") for n in range(15)))]
    assert rig.send(claude(*turns, system=RULES)).usage.cache_read_tokens == before.usage.input_tokens


def test_a_note_that_vanishes_from_the_newest_turn_leaves_the_history_cached():
    rig = Rig()
    for turn in range(10):
        *earlier, newest = history(0, turn)
        last = rig.send(request_in("anthropic", RULES, [*earlier, f"[screen {turn}] {newest}"]))
    assert last.usage.input_tokens - last.usage.cache_read_tokens < 200


def test_a_sliding_window_stops_paying_to_write_its_history():
    rig = Rig()
    sent = [rig.send(request_in("anthropic", RULES, history(0, turn)[-7:])) for turn in range(20)]
    assert all(each.usage.cache_write_tokens == 0 and each.share_read > 0.85 for each in sent[-5:])


@pytest.mark.parametrize("gap", [20, 4 * 3600])
def test_prompts_that_are_never_read_soon_stop_being_written(gap):
    rig = Rig()
    systems = (prose(f"topic {n}", 150) if gap < 300 else RULES for n in range(60))
    records = [
        rig.send(request_in("anthropic", each, [f"Go {n}."]), then_wait=gap).record for n, each in enumerate(systems)
    ]
    assert sum(each.input_cost for each in records) < 1.02 * sum(each.direct_input_cost for each in records)
    assert not records[-1].changes


@pytest.mark.parametrize("profile", ["openrouter", "litellm"])
def test_claude_behind_a_gateway_gets_its_markers_in_the_chat_format(profile):
    rig = Rig(Upstream(name="gateway", profile=profile, aliases={"main": "claude-sonnet-4-6"}))
    for turn in range(4):
        _, body = request_in("chat", f"Now: {rig.clock}\n{RULES}", history(0, turn))
        last = rig.send(chat(*body["messages"], model="main"))
    assert last.body["messages"][0]["content"][0]["cache_control"] == MARK
    assert "Now: 2027" in words(last.body["messages"][-1])
    assert last.body["messages"][-1]["role"] == "user"
    assert last.share_read > 0.9


def test_a_model_before_gpt_5_6_gets_no_cache_fields():
    rig = Rig()
    for turn in range(4):
        _, body = request_in("chat", f"Now: {rig.clock}\n{RULES}", history(0, turn))
        last = rig.send(chat(*body["messages"], model="gpt-4.1"))
    assert "cache" not in json.dumps(last.body)
    assert last.share_read > 0.85
