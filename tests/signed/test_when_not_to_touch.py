import json

import pytest
from conversing import Talk, World, goes_on, instructions
from simulated import text


def new_talk(world, **options):
    return Talk(world, system=instructions(world.now), **options)


@pytest.mark.parametrize("model", ["claude-opus-5-5", "claude-unheard-of-9"])
def test_model_that_binds_reasoning_gets_markers_only(model):
    world = World()
    for _ in range(3):
        talk = new_talk(world, model=model)
        results = [talk.say(f"Question {turn}") for turn in range(3)]
        assert {result.restraint for result in results} == {"bound-reasoning"}
        assert not any(result.moved for result in results)
        assert talk.say(direct=True).is_whole
    assert "marked" in results[-1].changes


def test_silence_is_no_evidence_that_signatures_are_dropped():
    world = World()
    assert not any(new_talk(world).say(f"Question {number}").moved for number in range(20))


def drop_signatures(world, **options):
    talk = new_talk(world, **options)
    talk.say("A first question")
    talk.forget_thinking()
    talk.say("A second question")


def test_family_that_drops_its_signatures_is_moved_until_it_returns_one():
    world = World()
    drop_signatures(world)
    keeper = new_talk(world)
    assert keeper.say().moved
    assert goes_on(keeper)
    assert not new_talk(world).say().moved


def test_family_that_has_returned_a_signature_is_not_moved_for_dropping_others():
    world = World()
    assert goes_on(new_talk(world))
    drop_signatures(world)
    assert not new_talk(world).say().moved


def test_one_scopes_dropped_signatures_say_nothing_of_another():
    world = World()
    drop_signatures(world, key="someone-else")
    assert not new_talk(world).say().moved


def test_conversation_that_the_provider_may_compact_is_not_moved():
    talk = Talk(World(rewrite_signed=True), context_management={"edits": [{"type": "compact_20260112"}]})
    assert not talk.say().moved


@pytest.mark.parametrize("wire", ["anthropic", "gemini", "responses"])
def test_signed_conversation_that_began_elsewhere_gets_markers_only(wire):
    talk = Talk(World(rewrite_signed=True), wire, **({"reasoning": {"effort": "low"}} if wire == "responses" else {}))
    talk.say(direct=True)
    for turn in range(3):
        result = talk.say(f"Question {turn}")
        assert (result.status, result.moved, len(result.sent)) == (200, False, 1)
        assert result.restraint == "signed-unseen"


@pytest.mark.parametrize(
    ("wire", "fields"),
    [
        ("anthropic", {"thread": {"type": "create"}}),
        ("responses", {"previous_response_id": "resp_1"}),
        ("responses", {"conversation": "conv_1"}),
    ],
)
def test_history_kept_by_the_provider_is_untouched(wire, fields):
    result = Talk(World(rewrite_signed=True), wire, **fields).say()
    assert (result.sent, result.restraint) == ([None], "provider-history")


def test_nothing_enters_stored_input_until_the_family_resends_its_history():
    world = World()
    talk = new_talk(world, wire="responses", store=True)
    first = talk.say()
    assert "Current time" not in json.dumps((first.last or {}).get("input"))
    talk.say("More")
    assert "Current time" in json.dumps(new_talk(world, wire="responses", store=True).say("Another").last["input"])


def test_claude_codes_text_is_unchanged():
    system = [text("x-anthropic-billing-header: cc_version=2.1.0; cc_entrypoint=cli;"), text(instructions())]
    result = Talk(World(rewrite_signed=True), system=system, model="claude-sonnet-4-6").say()
    assert (result.moved, result.restraint) == (False, "claude-code")


def test_callers_prompt_cache_key_is_kept():
    result = Talk(World(), "chat", prompt_cache_key="tenant-7").say()
    assert result.moved and result.last["prompt_cache_key"] == "tenant-7"


def test_subscription_login_is_only_observed():
    result = Talk(World(rewrite_signed=True), key="sk-ant-oat01-dummy").say()
    assert (result.sent, result.restraint) == ([None], "subscription")
