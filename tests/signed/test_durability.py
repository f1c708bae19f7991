import json

import pytest
from conversing import DROP_BLOCK, NOW, RULEBOOK, Talk, World, goes_on, instructions, moved_talk
from simulated import HOUR, MARK, text

from rehit.engine import Engine
from rehit.plan.layout import Layout
from rehit.policy import Policy
from rehit.simulator.accounts import NATIVE_UPSTREAMS
from rehit.steps import Reply, Request
from rehit.store.layouts import SqliteStore

CUSTOMER = ("regex:Customer: .*",)
TOOL = {"name": "look", "description": "Looks a parcel up.", "input_schema": {"type": "object"}}


@pytest.fixture
def world():
    return World(rewrite_signed=True)


def test_layout_is_synced_before_its_request_leaves(world):
    synced = []
    world.objects = lambda body: synced.extend(world.store.synced)
    assert Talk(world).say().moved
    assert synced and all(Layout.decode(row).moves for row in synced)


def test_layout_that_cannot_be_stored_is_not_used(world):
    world.store.writes = False
    talk = Talk(world)
    first = talk.say()
    assert (first.status, first.moved, first.restraint) == (200, False, "store")
    world.store.writes = True
    assert goes_on(talk)


@pytest.mark.parametrize("turns", [1, 2, 5])
@pytest.mark.parametrize("key", ["key-one", "rotated"])
@pytest.mark.parametrize("policy", [{}, {"slots": CUSTOMER, "rewrite_signed": True}, {"keep": ("regex:Current.*",)}])
def test_conversation_survives_a_restart_with_other_settings_and_a_new_token(world, turns, key, policy):
    talk = moved_talk(world, turns)
    world.restart(**policy)
    world.now += 20 * 86_400
    talk.key = key
    assert goes_on(talk)


def test_two_engines_on_one_file_take_turns(world, tmp_path):
    replicas = [(Engine(Policy(rewrite_signed=True), RULEBOOK, b"s" * 32), SqliteStore(tmp_path)) for _ in range(2)]
    world.engine, world.store = replicas[0]
    talk = moved_talk(world)
    for turn in range(1, 5):
        world.engine, world.store = replicas[turn % 2]
        assert goes_on(talk, 1)
    for _, store in replicas:
        store.close()


def test_replica_that_loses_the_race_sends_the_winners_layout(world):
    talk = Talk(world)
    path, body = talk.request("Where is my parcel?")
    request = Request(
        NATIVE_UPSTREAMS["anthropic"], "anthropic", path, {"x-api-key": talk.key}, json.dumps(body).encode()
    )
    slow = (
        Engine(Policy(rewrite_signed=True, keep=CUSTOMER), RULEBOOK, b"s" * 32).exchange(request, lambda: NOW).steps()
    )
    save = slow.send(next(slow).run(world.store))
    assert b"Customer: Ada" not in talk.say().sent[0].split(b"<context>")[0]
    assert b"Customer: Ada" not in slow.send(save.run(world.store)).body.split(b"<context>")[0]
    with pytest.raises(StopIteration):
        slow.send(Reply(200))


@pytest.mark.parametrize("first_policy", [{"rewrite_signed": True}, {"mode": "mark"}])
def test_new_token_finds_its_layout_when_another_credential_opened_the_same_way(first_policy):
    world = World(**first_policy)
    first = Talk(world, key="someone-else")
    first.say()
    world.restart(rewrite_signed=True, slots=CUSTOMER)
    second = moved_talk(world)
    world.restart()
    for talk in (second, first):
        talk.key += "-rotated"
        assert talk.say("More").is_whole
        world.restart()
        assert goes_on(talk)


def test_opening_with_more_layouts_than_can_be_found_again_is_left_alone():
    world, talks, moved = World(), [], []
    for number in range(7):
        world.restart(rewrite_signed=True, slots=(f"regex:Rule {number}0 about refunds.*",))
        talks.append(Talk(world, key=f"key-{number}"))
        moved.append(talks[-1].say().moved)
    assert moved == [True] * 5 + [False] * 2
    for talk in talks:
        talk.key += "-rotated"
        assert talk.say("More").is_whole


def test_another_scopes_layout_does_not_shape_a_new_conversation():
    world = World(rewrite_signed=True, slots=CUSTOMER)
    moved_talk(world, key="someone-else")
    world.restart()
    assert not Talk(world).say().moved


def test_what_is_learned_later_leaves_a_conversation_as_it_was(world):
    talk = moved_talk(world)
    for number in range(12):
        later = Talk(world, system=instructions(world.now, f"Person {number}")).say(f"Hello {number}")
    assert b"Customer: Person" not in later.sent[0].split(b"<context>")[0]
    assert goes_on(talk)


@pytest.mark.parametrize("key", ["key-one", "rotated"])
def test_old_thinking_blocks_may_be_dropped(world, key):
    talk = moved_talk(world, 2)
    for turn in range(4):
        talk.forget_thinking(keep=1)
        talk.key = f"{key}{turn}" if key == "rotated" else key
        world.restart()
        assert goes_on(talk, 1)


def test_strings_may_become_blocks_and_markers_may_move(world):
    talk = moved_talk(world, 2)
    plain = talk.system
    for system in ([text(plain, cache_control=HOUR)], [text(plain)], plain):
        talk.system = system
        talk.history[0]["content"] = [
            text("Where is my parcel?", **({} if system is plain else {"cache_control": MARK}))
        ]
        world.restart()
        assert goes_on(talk, 1)


def test_a_deferred_tool_may_be_added(world):
    talk = moved_talk(world, tools=[TOOL])
    world.restart()
    assert goes_on(talk, tools=[{**TOOL, "name": "later", "defer_loading": True}, TOOL])


def test_conversation_may_branch_from_any_earlier_turn(world):
    talk = moved_talk(world, 6)
    world.restart()
    del talk.history[4:]
    assert goes_on(talk)


def test_turns_that_rehit_never_saw_do_not_hide_the_layout(world):
    talk = moved_talk(world)
    for number in range(4):
        talk.hear(f"Noted {number}", {"content": [text("Yes.")]})
    world.restart()
    assert goes_on(talk)


def test_conversations_with_one_opening_both_go_on(world):
    first, second = moved_talk(world), moved_talk(world)
    assert goes_on(second) and goes_on(first) and goes_on(second)


@pytest.mark.parametrize("turns_elsewhere", [1, 3])
def test_conversation_that_began_without_rehit_stays_apart_from_its_twin(world, turns_elsewhere):
    ours, theirs = moved_talk(world, 2), Talk(world)
    for turn in range(turns_elsewhere):
        theirs.say(f"Question {turn}" if turn else "Where is my parcel?", direct=True)
    joined = theirs.say("Question 1")
    assert joined.is_whole and not joined.moved
    world.restart(rewrite_signed=True)
    assert goes_on(theirs) and goes_on(ours)
    assert Talk(world, system=instructions(world.now)).say().moved


def test_drop_block_conversation_is_moved_and_stays_whole_beside_a_twin(world):
    ours, lenient = moved_talk(world), Talk(world, thinking=DROP_BLOCK)
    assert lenient.say().moved
    lenient.key = "rotated"
    assert goes_on(lenient) and goes_on(ours)


def test_drop_block_that_is_added_later_keeps_the_layout(world):
    talk = moved_talk(world)
    assert not talk.fork().say(direct=True, thinking=DROP_BLOCK).is_whole
    world.restart()
    assert goes_on(talk, thinking=DROP_BLOCK)


@pytest.mark.parametrize("mode", ["drain", "mark"])
def test_careful_modes_keep_layouts_and_start_none(world, mode):
    talk = moved_talk(world)
    world.restart(mode=mode, rewrite_signed=True)
    assert goes_on(talk)
    for system in (instructions(world.now), talk.system):
        new = Talk(world, system=system)
        first = new.say()
        assert not first.moved
        assert first.sent == [None] or mode == "mark"
        assert new.say("More").is_whole and new.say("Without rehit", direct=True).is_whole
    assert goes_on(talk)


def test_sorted_tools_keep_their_order_when_a_deferred_one_is_added_and_markers_move(world):
    tools = [{**TOOL, "name": name} for name in "cab"]
    for shift in range(6):
        talk = Talk(world, system=instructions(world.now), tools=tools[shift % 3 :] + tools[: shift % 3])
        first = talk.say(f"Hello {shift}")
    assert "sorted-tools" in first.changes
    world.restart()
    *others, last = talk.fields["tools"]
    assert goes_on(
        talk, tools=[{**TOOL, "name": "aa", "defer_loading": True}, *others, {**last, "cache_control": MARK}]
    )


def test_split_blocks_are_split_again_whether_they_come_as_strings_or_blocks(world):
    for number in range(5):
        talk = Talk(world, system="You answer questions.")
        words = f"{instructions()}\nQuestion {number}: {'why? ' * number}"
        first = talk.say(words)
    assert "split" in first.changes
    assert talk.fork().say(direct=True).status == 400
    world.restart()
    talk.history[0]["content"] = [text(words, cache_control=MARK)]
    assert goes_on(talk)
