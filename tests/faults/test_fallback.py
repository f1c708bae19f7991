import json

import pytest
from conversing import DROP_BLOCK, Talk, World, goes_on, instructions, moved_talk

from rehit.errors import UnreadableError
from rehit.plan.planner import Planner
from rehit.policy import Upstream

UNBOUND = "claude-sonnet-4-6"


def refusing(word, status=400, message="not understood"):
    return lambda body: (status, message) if word in body else None


def failing(*args, **options):
    raise RuntimeError("Rule 7 about refunds")


@pytest.mark.parametrize(("status", "profile"), [(400, "openai"), (422, "openai"), (500, "llamacpp")])
def test_refused_change_is_followed_by_the_original_once_and_remembered(status, profile):
    world = World(Upstream(name=profile, profile=profile))
    world.objects = refusing(b"<context>", status)
    model = {"model": "smollm2"} if profile == "llamacpp" else {}
    first = Talk(world, "chat", **model).say()
    assert (first.status, len(first.sent), first.sent[1], first.restraint) == (200, 2, None, "refused")
    for system in (instructions(), instructions(world.now)):
        later = Talk(world, "chat", system=system, **model).say()
        assert (later.status, len(later.sent)) == (200, 1)
    world.objects = lambda body: None
    world.now += 3600
    assert Talk(world, "chat", system=instructions(world.now), **model).say().moved


def test_refused_markers_do_not_stop_text_from_moving():
    world = World()
    world.objects = refusing(b"cache_control", message="cache_control: Extra inputs are not permitted")
    results = [Talk(world, system=instructions(world.now), model=UNBOUND).say() for _ in range(4)]
    assert sorted(len(result.sent) for result in results) == [1, 1, 1, 2]
    assert results[-1].status == 200 and results[-1].moved


@pytest.mark.parametrize("wire", ["anthropic", "chat", "responses", "gemini"])
@pytest.mark.parametrize("status", [401, 429, 500, 503, 529])
def test_providers_own_trouble_is_relayed_without_a_resend(wire, status):
    world = World(rewrite_signed=True)
    world.objects = lambda body: (status, "The system had an error")
    result = Talk(world, wire).say()
    assert (result.status, len(result.sent), result.moved) == (status, 1, True)


def test_callers_own_400_is_what_it_would_get_directly_and_bans_nothing():
    world = World()
    talk = Talk(world, model=UNBOUND)
    talk.history = [{"role": "user", "content": ""}, {"role": "assistant", "content": "Yes?"}]
    result = talk.say()
    assert (result.status, result.body) == (400, talk.say(direct=True).body)
    assert Talk(world, model=UNBOUND).say().moved


@pytest.mark.parametrize("message", ["max_tokens is too large", "roles must alternate", "cache_control: bad ttl"])
def test_callers_own_400_in_a_signed_conversation_is_relayed_and_keeps_the_layout(message):
    world = World(rewrite_signed=True)
    talk = moved_talk(world)
    world.objects = lambda body: (400, message)
    result = talk.say("More")
    assert (result.status, json.loads(result.body)["error"]["message"]) == (400, message)
    assert None not in result.sent
    world.objects = lambda body: None
    assert goes_on(talk)


def test_caller_that_breaks_its_own_signatures_gets_the_providers_400():
    talk = moved_talk(World(rewrite_signed=True), 2)
    talk.history[2]["content"] = "Edited afterwards"
    result = talk.say("More")
    assert result.status == 400 and b"bound to a different conversation" in result.body


def test_refused_opening_goes_on_as_the_original_and_spares_its_moved_twin():
    world = World(rewrite_signed=True)
    twin, talk = moved_talk(world), Talk(world)
    world.objects = refusing(b"<context>")
    assert talk.say().sent[-1] is None
    world.restart(rewrite_signed=True)
    assert goes_on(talk)
    world.objects = lambda body: None
    assert twin.say("More").is_whole and goes_on(twin)


def test_signed_conversation_loses_only_its_markers_when_they_are_refused():
    world = World(rewrite_signed=True)
    talk = moved_talk(world, 2)
    world.objects = refusing(b"cache_control")
    result = talk.say("More")
    assert result.is_whole and result.moved and len(result.sent) == 2
    assert goes_on(talk)


def test_refused_layout_of_a_signed_conversation_is_a_retryable_error_that_says_why():
    world = World(rewrite_signed=True)
    talk = moved_talk(world)
    world.objects = refusing(b"<context>", message="system: too many blocks")
    result = talk.say("More")
    message = json.loads(result.body)["error"]["message"]
    assert result.status == 503 and None not in result.sent
    assert "signed reasoning" in message and "too many blocks" in message
    world.objects = lambda body: None
    assert goes_on(talk)


def test_our_own_failure_sends_the_original_and_logs_no_text(monkeypatch, caplog):
    world = World(rewrite_signed=True)
    talk = Talk(world)
    with monkeypatch.context() as patch:
        patch.setattr(Planner, "plan", failing)
        result = talk.say()
    assert (result.status, result.sent, result.restraint) == (200, [None], "failed")
    assert "RuntimeError" in caplog.text and "refunds" not in caplog.text
    Talk(world).say()
    assert goes_on(talk)


@pytest.mark.parametrize("error", [RuntimeError, UnreadableError])
def test_our_own_failure_keeps_a_signed_conversations_layout(monkeypatch, error):
    def fail(*args):
        raise error

    talk = moved_talk(World(rewrite_signed=True))
    monkeypatch.setattr(Planner, "plan", fail)
    assert goes_on(talk, thinking=DROP_BLOCK)


def test_layout_that_we_fail_to_repeat_is_a_retryable_error(monkeypatch):
    talk = moved_talk(World(rewrite_signed=True))
    with monkeypatch.context() as patch:
        patch.setattr(Planner, "plan", failing)
        patch.setattr(Planner, "with_layout", failing)
        result = talk.say("More")
    assert (result.status, result.sent) == (503, []) and b"layout" in result.body
    assert goes_on(talk)


def test_failure_to_learn_from_a_reply_does_not_reach_the_caller(monkeypatch):
    monkeypatch.setattr(Planner, "settle", failing)
    assert goes_on(moved_talk(World(rewrite_signed=True)))


@pytest.mark.parametrize("fields", [{}, {"thinking": DROP_BLOCK}])
def test_unreadable_store_after_a_restart_is_a_retryable_error(fields):
    world = World(rewrite_signed=True)
    talk = moved_talk(world)
    world.restart(rewrite_signed=True)
    world.store.reads = False
    result = talk.say("More", **fields)
    assert result.status == 503 and b"layout store" in result.body
    world.store.reads = True
    assert goes_on(talk, **fields)


@pytest.mark.parametrize("fields", [{}, {"thinking": DROP_BLOCK}])
def test_unreadable_store_does_not_stop_a_conversation_that_was_never_moved(fields):
    world = World()
    talk = Talk(world, **fields)
    talk.say()
    world.restart()
    world.store.reads = world.store.writes = False
    assert goes_on(talk)


def test_layout_from_a_newer_release_is_a_retryable_error_and_is_kept():
    world = World(rewrite_signed=True)
    talk = moved_talk(world)
    rows = dict(world.store._rows)
    world.store.save(dict.fromkeys(rows, b'{"format":2}'), replace=True)
    world.restart(rewrite_signed=True)
    assert talk.say("More").status == 503
    world.store.save(rows, replace=True)
    assert goes_on(talk)
