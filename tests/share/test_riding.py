import json

import pytest
from conversing import NOW, FlakyStore, Talk, World, goes_on, instructions
from planned import RULES, WIRES, Rig, history, request_in, words
from simulated import MARK

FORMS = [
    "Working directory: {cwd}\nCurrent time: {now}\nPlatform: linux\n{rules}",
    "Current time: {now}\n\n{rules}\n\nWorking directory: {cwd}",
    "{rules}\n<env>\n  Working directory: {cwd}\n  Current time: {now}\n</env>",
    "Working directory: {cwd}\n{rules}\nCurrent time: {now}",
]


def talk(rig, wire, form, who=0, turns=6, **fields):
    sent = []
    for turn in range(turns):
        now = f"{rig.clock:%Y-%m-%d %H:%M:%S}"
        system = form.format(cwd=f"/home/dev{who}/shop", now=now, rules=RULES)
        lines = [line * 12 for line in history(who, turn)]
        sent.append(rig.send(request_in(wire, system, lines, **fields)))
        everything = json.dumps(sent[-1].body)
        assert everything.count(now) == 1 and f"/home/dev{who}/shop" in everything
    return sent


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("wire", WIRES)
def test_running_clock_keeps_the_history_and_the_teams_prefix(wire, form):
    sent = talk(Rig(share=True), wire, form)
    teammate = talk(Rig(share=True), wire, form, who=1, turns=1)
    assert {each.system for each in sent + teammate} == {sent[0].system}
    usual = talk(Rig(), wire, form)
    assert sent[-1].share_read > usual[-1].share_read - 0.03
    assert sent[-1].usage.cache_read_tokens > sent[0].usage.input_tokens + 1000


def test_callers_own_marker_comes_ahead_of_the_clock():
    *_, before, last = talk(Rig(share=True), "anthropic", FORMS[0], cache_control=MARK)
    assert last.usage.cache_read_tokens > before.usage.input_tokens - 200


def test_kept_span_still_stays():
    sent = talk(Rig(share=True, keep=("regex:Platform: linux",)), "anthropic", FORMS[0])
    assert all("Platform: linux" in each.system for each in sent)


def signed_talk(world, **fields):
    """Its clock moves on once, and then stands."""
    talk = Talk(world, system=f"Platform: linux\n{instructions()}", **fields)
    assert "shared" in talk.say().changes
    talk.system = f"Platform: linux\n{instructions(NOW + 5)}"
    return talk


def test_signed_conversation_keeps_the_value_where_it_was_across_a_restart():
    world = World(share=True)
    talk = signed_talk(world, model="claude-sonnet-4-6", thinking={"type": "adaptive"})
    before = talk.say("Second")
    world.restart(share=True)
    after = talk.say("Third")
    assert before.moved and before.is_whole and after.is_whole
    assert words(after.last["messages"][:3]) == words(before.last["messages"])
    assert words(after.last["system"]) == words(before.last["system"])


def test_bound_reasoning_still_resumes_on_an_empty_store():
    world = World(share=True, rewrite_signed=True)
    talk = signed_talk(world)
    talk.forget_thinking()
    assert not talk.say("Second").moved
    world.store = FlakyStore()
    world.restart(share=True, rewrite_signed=True)
    assert goes_on(talk)
