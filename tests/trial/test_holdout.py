import json
import math
import random

import pytest
from conversing import DROP_BLOCK, RULEBOOK, Talk, World, goes_on, instructions
from ledger_records import record, write_ledger
from simulated import assistant, user
from typer.testing import CliRunner

from rehit.cli import app
from rehit.config import load_config
from rehit.engine import Engine
from rehit.engine.spending import Spend
from rehit.errors import UserError
from rehit.policy import Policy
from rehit.prompt import Trial
from rehit.report.interval import Conversation, is_enough, ratio_interval
from rehit.report.summary import summarise
from rehit.store.memory import MemoryStore

PLAIN = {"model": "claude-sonnet-4-6"}
EVERYONE = 1 - 1e-9


def arms_of(world, talks, turns=3, opening=lambda number: "Hi", between=lambda: None, customer="Customer {}".format):
    """All the conversations take each turn in a shuffled order, and the clock in their system prompts runs."""
    arms, order = [[] for _ in talks], random.Random(1)
    for turn in range(turns):
        for number in order.sample(range(len(talks)), len(talks)):
            talks[number].system = instructions(world.now, customer(number))
            result = talks[number].say("Go on" if turn else opening(number))
            arms[number].append(result.restraint == "holdout")
            assert result.is_whole and (result.sent == [None]) == arms[number][-1]
        between()
    return arms


def assert_stable(arms, share):
    assert all(len(set(arm)) == 1 for arm in arms)
    assert abs(sum(arm[0] for arm in arms) - share * len(arms)) < 3 * math.sqrt(share * (1 - share) * len(arms))


@pytest.mark.parametrize("written", ["10%", "0.1", " 10 % ", ".1", 0.1])
def test_share_is_a_percentage_or_a_fraction(written):
    assert load_config(None, {"holdout": written}).policy.holdout == 0.1


@pytest.mark.parametrize("written", ["10", "100%", "-5%", "nan", "half", "%"])
def test_other_shares_are_refused(written):
    with pytest.raises(UserError, match="--holdout: expected a share below 100%"):
        load_config(None, {"holdout": written})


def test_conversations_that_open_alike_are_drawn_apart_and_stay_so_through_restarts():
    world = World(holdout=0.3)
    talks = [Talk(world, **PLAIN) for _ in range(90)]
    assert_stable(arms_of(world, talks, between=lambda: world.restart(holdout=0.3)), 0.3)
    assert len({record.trial.conversation for record in world.records}) == 90


def test_conversations_that_only_a_session_id_tells_apart_are_stable():
    world = World(holdout=0.5)
    talks = [Talk(world, metadata={"user_id": f"u{number}"}, **PLAIN) for number in range(30)]
    assert_stable(arms_of(world, talks, customer=lambda number: "Ada"), 0.5)


def test_identical_conversations_in_a_row_are_drawn_apart():
    world = World(holdout=0.5)
    assert_stable([arms_of(world, [Talk(world, **PLAIN)])[0] for _ in range(30)], 0.5)


def test_replicas_that_share_nothing_agree_on_distinct_openings():
    world = World(holdout=0.5)

    def another_host():
        world.store, world.engine = MemoryStore(), Engine(Policy(holdout=0.5), RULEBOOK, random.randbytes(32))

    talks = [Talk(world, "chat") for _ in range(30)]
    assert_stable(arms_of(world, talks, opening="Where is parcel {}?".format, between=another_host), 0.5)


def test_examples_ahead_of_each_question_do_not_make_one_conversation():
    world = World(holdout=0.5)
    talks = [Talk(world, **PLAIN) for _ in range(30)]
    for talk in talks:
        talk.history = [user("Example"), assistant("Answer")]
    assert_stable(arms_of(world, talks, opening="Case {}".format, customer=lambda number: "Ada"), 0.5)


def test_sliding_window_keeps_its_arm():
    world = World(holdout=0.5)
    talks = [Talk(world, **PLAIN) for _ in range(20)]

    def slide():
        for talk in talks:
            talk.history = talk.history[-4:]

    assert_stable(arms_of(world, talks, turns=5, between=slide), 0.5)


@pytest.mark.parametrize("fields", [{}, {"thinking": DROP_BLOCK}])
def test_moved_conversation_survives_the_start_of_a_trial_and_stays_out_of_it(fields):
    world = World(rewrite_signed=True)
    talk = Talk(world, **fields)
    assert talk.say().moved
    world.restart(rewrite_signed=True, holdout=EVERYONE)
    assert goes_on(talk) and not world.records[-1].trial.arm


@pytest.mark.parametrize("fields", [{}, {"thinking": DROP_BLOCK}])
def test_held_out_conversation_survives_the_end_of_the_trial(fields):
    world = World(rewrite_signed=True, holdout=EVERYONE)
    talk = Talk(world, **fields)
    assert talk.say().sent == talk.say("And?").sent == [None]
    world.restart(rewrite_signed=True)
    assert goes_on(talk)


@pytest.mark.parametrize("key", ["a", "b", "c", "d"])
def test_identical_signed_conversations_keep_their_reasoning(key):
    world = World(rewrite_signed=True, holdout=0.5)
    talks = [Talk(world, key=key, thinking=DROP_BLOCK) for _ in range(8)]
    assert all(talk.say().is_whole for talk in talks)
    assert all(goes_on(talk) for talk in talks)


def test_failed_store_costs_no_request():
    world = World(holdout=0.5)
    world.store.reads = world.store.writes = False
    talks = [Talk(world, **PLAIN) for _ in range(10)]
    assert_stable(arms_of(world, talks, opening="Parcel {}".format), 0.5)


def test_report_brackets_the_saving_of_two_whole_runs(tmp_path):
    def run(**policy):
        world = World(**policy)
        arms = [Talk(world, "chat") for _ in range(90)]
        for number, talk in enumerate(arms):
            for turn in range(1 + number % 3):
                talk.system = instructions(world.now)
                talk.say(f"Question {turn} on {number}")
        return world.records

    def cost(records):
        return sum(record.input_cost for record in records)

    write_ledger(tmp_path, *run(holdout=0.5))
    low, high = summarise(tmp_path).holdout.interval
    assert 0.5 < low < 1 - cost(run()) / cost(run(mode="observe")) < high < 1
    text = " ".join(CliRunner().invoke(app, ["report", "--data-dir", str(tmp_path)]).stdout.split())
    assert "95% interval" in text and "colder cache" in text


def test_many_requests_of_few_conversations_are_too_little_data(tmp_path):
    trials = [Trial(arm, f"c{number % 5}", 1.0) for arm in ("rehit", "holdout") for number in range(200)]
    write_ledger(tmp_path, *(record(trial=trial) for trial in trials))
    command = ["report", "--data-dir", str(tmp_path)]
    assert "Too little data" in CliRunner().invoke(app, command).stdout
    holdout = json.loads(CliRunner().invoke(app, [*command, "--json"]).stdout)["holdout"]
    assert (holdout["saving"], holdout["interval"], holdout["without_rehit"]["conversations"]) == (None, None, 5)


def test_own_spending_counts_against_rehit(tmp_path):
    served = record(trial=Trial("rehit", "c", 1.0), input_cost=0.25)
    write_ledger(tmp_path, served, Spend("ping", served.time, 0.5).record(served))
    arm = summarise(tmp_path).holdout.with_rehit
    assert (arm.requests, arm.cost_share) == (1, 0.75)


@pytest.mark.parametrize(("held", "treated", "spread"), [(30, 270, 0.5), (40, 40, 1.0), (60, 540, 1.5)])
def test_interval_covers_the_true_ratio(held, treated, spread):
    draw = random.Random(held)

    def arm(count, factor):
        # Sizes have a heavy tail, and long conversations are cheaper by the token.
        sizes = [draw.lognormvariate(0, spread) for _ in range(count)]
        return [Conversation(factor * (0.3 * size + 0.4) * draw.lognormvariate(0, 0.4), size) for size in sizes]

    trials = [(arm(treated, 0.4), arm(held, 1)) for _ in range(500)]
    intervals = [ratio_interval(*arms) for arms in trials if all(map(is_enough, arms))]
    coverage = sum(low <= 0.4 <= high for low, high in intervals) / len(intervals)
    print(f"coverage {coverage:.3f} of {len(intervals)}")
    assert len(intervals) > 400 and 0.92 <= coverage <= 0.985
