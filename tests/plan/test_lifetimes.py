"""The lifetime follows the gaps that the traffic has shown."""

import json

from planned import RULES, Rig, history, request_in
from simulated import HOUR, MARK, claude, text, user


def totals(sent):
    return sum(each.record.input_cost for each in sent) / sum(each.record.direct_input_cost for each in sent)


def one_shots(gap, count=30, wire="anthropic"):
    rig = Rig()
    return [rig.send(request_in(wire, RULES, [f"Question {n}"]), then_wait=gap) for n in range(count)]


def test_a_busy_prefix_keeps_the_short_lifetime():
    assert not any("ttl" in json.dumps(each.body) for each in one_shots(gap=60))


def test_a_prefix_that_returns_every_twenty_minutes_gets_an_hour():
    sent = one_shots(gap=1200, count=60)
    assert sent[-1].body["system"][0]["cache_control"] == HOUR
    # The loss budget must first grow to hold a long write.
    assert all(each.share_read > 0.95 for each in sent[16:])
    assert totals(sent) < 0.4


def test_a_prefix_that_returns_hourly_gets_twelve_hours_on_responses():
    sent = one_shots(gap=3000, wire="responses")
    assert sum(each.usage.long_write_tokens > 0 for each in sent) <= 3
    assert totals(sent) < 0.45


def marked_by_caller(rig, gaps):
    for turn, gap in enumerate(gaps):
        *earlier, newest = request_in("anthropic", "", history(0, turn))[1]["messages"]
        last = user(text(newest["content"], cache_control=MARK))
        yield rig.send(claude(*earlier, last, system=[text(RULES, cache_control=MARK)]), then_wait=gap)


def test_one_coffee_break_changes_nothing():
    assert all(each.is_original for each in marked_by_caller(Rig(), [20] * 5 + [900] + [20] * 5))


def test_a_conversation_that_keeps_pausing_has_its_own_markers_lengthened():
    sent = list(marked_by_caller(Rig(), [20, 20, 900] * 12))
    assert sent[-1].record.changes == ("lengthened",)
    assert all(each.share_read > 0.9 for each in sent[-12:])
    assert totals(sent) < 0.6
