import pytest
from conversing import DROP_BLOCK, FlakyStore, Talk, World, goes_on
from machines import LINUX, system_on

SHARING = {"share_paths": True, "rewrite_signed": True}
THINKING = pytest.mark.parametrize("fields", [{}, {"thinking": DROP_BLOCK}], ids=["strict", "drop_block"])


def talk_in(world, **fields):
    return Talk(world, system=system_on(LINUX), **fields)


def shared_talk(world, **fields):
    talk = talk_in(world, **fields)
    assert "shared" in talk.say().changes
    assert not talk.fork().say(direct=True).is_whole
    return talk


@THINKING
@pytest.mark.parametrize("flag", ["share", "share_paths"])
def test_bound_model_needs_rewrite_signed_and_says_so(flag, fields):
    talk = talk_in(World(**{flag: True}), **fields)
    for result in (talk.say(), talk.say()):
        assert result.restraint == "share-needs-rewrite-signed" and "shared" not in result.changes
    assert talk.say(direct=True).is_whole


@THINKING
def test_conversation_resumes_on_an_empty_store(fields):
    world = World(**SHARING)
    talk = shared_talk(world, **fields)
    for _ in range(2):
        world.store = FlakyStore()
        world.restart(**SHARING)
        assert goes_on(talk)


@THINKING
@pytest.mark.parametrize("policy", [{}, {"mode": "drain"}, {"share": True}, SHARING | {"keep": ("regex:Keep.*",)}])
def test_conversation_outlives_a_change_of_settings(policy, fields):
    world = World(**SHARING)
    talk = shared_talk(world, **fields)
    world.restart(**policy)
    assert goes_on(talk)


def test_drain_starts_no_shared_conversation():
    assert talk_in(World(mode="drain", **SHARING)).say().sent == [None]


@THINKING
def test_conversation_that_began_unshared_stays_so(fields):
    world = World()
    talk = talk_in(world, **fields)
    talk.say()
    world.restart(**SHARING)
    assert goes_on(talk)
    assert talk.say().restraint == "began-unshared"


def test_conversation_that_began_without_rehit_costs_one_refusal():
    talk = talk_in(World(**SHARING))
    talk.say(direct=True)
    result = talk.say()
    assert result.is_whole and len(result.sent) == 2
    assert goes_on(talk)


@THINKING
def test_opening_that_was_once_sent_unshared_is_shared_later(fields):
    world = World()
    earlier = talk_in(world, **fields)
    assert goes_on(earlier)
    world.restart(**SHARING)
    talk = talk_in(world, **fields)
    assert "shared" in talk.say("And then, 0?").changes
    assert goes_on(talk) and goes_on(earlier)


def test_store_that_cannot_be_written_does_not_stop_sharing():
    world = World(**SHARING)
    world.store.writes = False
    assert goes_on(shared_talk(world))


def test_refused_request_goes_out_as_it_came():
    world = World(**SHARING)
    world.objects = lambda body: (400, "No.") if b"machine_values" in body else None
    talk = talk_in(world)
    assert talk.say().sent[-1] is None
    assert goes_on(talk)


def test_compaction_by_the_provider_holds_sharing_back():
    talk = talk_in(World(**SHARING), context_management={"edits": [{"type": "compact_20260112"}]})
    assert talk.say().restraint == "share-compacted"
