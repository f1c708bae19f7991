"""Whatever the traffic, the model reads what the caller wrote, and the provider accepts it."""

import json
import re
from collections import Counter
from dataclasses import replace
from heapq import merge
from random import Random

from hypothesis import given
from hypothesis import strategies as st
from properties import checks, reading
from properties.apps import apps, policies, signed_apps
from properties.world import World, play, request_for, seeded, traffic


def test_any_traffic_arrives_whole_valid_and_restorable():
    seen = Counter()

    @seeded(150)
    @given(apps, policies)
    def check(app, policy):
        for trip in play(World(policy), app):
            assert trip.exchange.restraint not in ("failed", "unreadable")
            checks.check_valid(trip, app)
            checks.check_restores(trip)
            checks.check_mode(trip, policy.mode)
            if trip.bodies[-1]:
                checks.check_same_words(trip)
                checks.check_roles(trip)
                checks.check_placeholders_point_somewhere(trip)
            moved = b"(see context" in trip.sent or b"(see note" in trip.sent
            seen.update(["all", app.wire, trip.response.status, *trip.exchange.changes, *[f"moved {app.wire}"] * moved])

    check()
    assert seen[200] > 0.9 * seen["all"]
    for wire in ("anthropic", "chat", "responses", "gemini"):
        assert seen[f"moved {wire}"] > 0.2 * seen[wire] > 0
    assert seen["marked"] > 0.15 * seen["all"]
    for change in ("split", "unmarked", "sorted-tools", "key-order", "moved-learned", "moved-recognised"):
        assert seen[change] > 0.01 * seen["all"], change


@seeded(40)
@given(apps, policies)
def test_a_forged_tag_keeps_our_block_out_of_the_turns(app, policy):
    for trip in play(World(policy), replace(app, forges=True, reasoning="none")):
        before, after = reading.blocks(trip.request.body), reading.blocks(trip.sent)
        if re.search(r"[<＜][/ ]*context", json.dumps(before, ensure_ascii=False), re.IGNORECASE):
            assert reading.words(reading.texts(after, "user")) == reading.words(reading.texts(before, "user"))
            assert b"(see context" not in trip.sent


@seeded(40)
@given(apps, policies, st.booleans())
def test_another_scope_changes_nothing_that_a_scope_sends(app, policy, same_words):
    alone = [trip.sent for trip in play(World(policy), app)]
    shared, other = World(policy), app if same_words else replace(app, seed=app.seed + 1, tools="shuffled")
    sent = []
    for conversation, now in merge(traffic(other, "second", 20), traffic(app), key=lambda each: each[1]):
        trip = shared.send(conversation.request(now), now)
        conversation.hear(trip)
        sent += [trip.sent] * (conversation.key == "first")
    assert sent == alone


def test_signed_append_only_stays_append_only_across_restarts():
    seen = Counter()

    @seeded(80)
    @given(signed_apps, policies)
    def check(app, policy):
        world, rng = World(policy), Random(app.seed)
        for trip in play(world, app):
            checks.check_valid(trip, app)
            if trip.extends and re.search(rb"ignature|encrypted_content", trip.request.body):
                earlier = reading.blocks(trip.extends.sent)
                assert reading.blocks(trip.sent)[: len(earlier)] == earlier
                assert reading.tools(trip.sent) == reading.tools(trip.extends.sent)
                seen.update(["all", *trip.exchange.changes])
            if rng.random() < 0.15:
                world.restart()

    check()
    assert seen["kept-layout"] > 0.15 * seen["all"] > 0


@seeded(60)
@given(apps, policies, st.booleans())
def test_a_retry_is_sent_the_same_way_whatever_was_learned_between(app, policy, overloaded):
    world, waiting, times_asked = World(policy), None, Counter()
    for conversation, now in traffic(app):
        first = world.send(conversation.request(now), now, overloaded)
        times_asked[first.request.body] += 1
        if waiting and times_asked[waiting.request.body] == 1:  # One that many send alike may earn more markers.
            retry = world.send(waiting.request, now)
            # The loss budget and a refusal both count for more than sameness.
            if not {"budget", "refused"} & {retry.exchange.restraint, waiting.exchange.restraint}:
                assert json.dumps(json.loads(retry.sent)) == json.dumps(json.loads(waiting.sent))
        conversation.hear(first)
        waiting = first


def damage(value, rng):
    """Drop one value, at any depth, or put one of another shape in its place."""
    key = rng.choice([*value] if isinstance(value, dict) else range(len(value)))
    if value[key] and isinstance(value[key], dict | list) and rng.random() < 0.8:
        damage(value[key], rng)
    elif rng.random() < 0.2:
        del value[key]
    else:
        value[key] = rng.choice([None, "", "text", 7, True, [], {}, [None], ["text"], [[]], {"type": "text"}])


@seeded(70)
@given(apps, policies)
def test_a_body_of_the_wrong_shape_never_makes_the_planner_fail(app, policy):
    world, rng = World(policy), Random(app.seed)
    for conversation, now in traffic(app):
        request = conversation.request(now)
        body = json.loads(request.body)
        damage(body, rng)
        trip = world.send(request_for(app, request.path, body), now, overloaded=True)
        assert trip.exchange.restraint != "failed"
        checks.check_restores(trip)
        conversation.hear(world.send(request, now))
