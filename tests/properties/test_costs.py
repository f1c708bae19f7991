"""Whatever the traffic, rehit costs little more than going direct, and reports what it really saved."""

from dataclasses import replace
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from properties.apps import START, TARGETS, App, apps, policies, system_blocks
from properties.checks import check_restores, check_roles
from properties.world import RULEBOOK, Conversation, World, seeded, traffic

from rehit.policy import Policy
from rehit.prompt import Usage
from rehit.providers.prices import cost_of
from rehit.simulator import Simulator

PRICED = [target for target in TARGETS if target[0] != "llamacpp"]
PAY_TO_WRITE = [target for target in TARGETS if "claude" in target[2] or "gpt-5.6" in target[2]]
REQUESTS = 48


def apps_on(targets):
    """A simulated signature is valid on one side only, so these callers return none."""
    return st.builds(replace, apps, target=st.sampled_from(targets), reasoning=st.just("none"), quirks=st.just(False))


class Bills:
    """The same requests through rehit and direct, each side with a provider of its own."""

    def __init__(self, policy, latency=0.0):
        self.world, self.provider = World(policy, latency), Simulator(RULEBOOK, latency=latency)
        self.through = self.direct = self.largest = self.reported = 0.0
        self.has_usage, self.forgets, self.in_flight = True, False, []

    def start(self, conversation, now, request=None):
        request = request or conversation.request(now)
        if self.forgets:
            self.world.providers, self.provider = {}, Simulator(RULEBOOK)
        trip, direct = self.world.start(request, now), self.provider.respond(request, now).usage
        assert trip.exchange.restraint != "failed"
        assert len(trip.bodies) == 1
        if trip.exchange.restraint == "budget":
            check_restores(trip)
            check_roles(trip)
        rules = RULEBOOK.rules_for(request.upstream, request.wire, conversation.app.target[2])
        self.through += cost_of(trip.response.usage, rules, now).input
        self.direct += cost_of(direct, rules, now).input
        self.largest = max(self.largest, cost_of(Usage(direct.input_tokens), rules, now).input)
        self.in_flight.append(trip)
        return trip

    def settle(self):
        for trip in self.in_flight:
            record = trip.settle(self.has_usage)
            self.reported += (record.direct_input_cost or 0) - (record.input_cost or 0)
        self.in_flight = []

    def send(self, conversation, now, request=None):
        trip = self.start(conversation, now, request)
        self.settle()
        return trip

    def check_promise(self):
        assert self.through <= 1.02 * self.direct + self.largest, (self.through - 1.02 * self.direct) / self.largest


def stranger(app, rng, topic):
    """Return a conversation whose instructions are about a topic of their own."""
    conversation = Conversation(replace(app, reasoning="returned", seed=app.seed * 3 + 1), rng, f"user{topic}")
    blocks = [block.replace("orders", f"topic{topic}") for block in system_blocks(app, rng, f"user{topic}", START)]
    conversation.head = blocks, []
    return conversation


def nothing_repeats(bills, app, rng):
    for n in range(REQUESTS):
        bills.send(stranger(app, rng, n), START + 10 * n)


def all_repeats_once_just_too_late(bills, app, rng):
    lifetime = 1800 if "gpt" in app.target[2] else 300
    for n in range(REQUESTS // 2):
        conversation, now = stranger(app, rng, n), START + n * (lifetime + 2)
        bills.send(conversation, now + lifetime + 1, bills.send(conversation, now).request)


def template_changes_once_it_is_learned(bills, app, rng):
    lasts = 2 + app.seed % 3
    for n in range(REQUESTS):
        conversation = stranger(app, rng, n // lasts)
        conversation.head[0][-1] += f"\nRequest: r{n}"
        bills.send(conversation, START + 10 * n)


def bursts_in_flight(bills, app, rng):
    for n in range(REQUESTS):
        bills.start(stranger(app, rng, n // 16), START + n // 16 * 4000)
        if n % 16 == 15:
            bills.settle()


def several_models(bills, app, rng):
    for n in range(REQUESTS):
        bills.send(stranger(replace(app, target=rng.choice(PRICED)), rng, n // 6), START + 100 * n)


def ordinary(bills, app, rng):
    for conversation, now in traffic(app, requests=REQUESTS):
        conversation.hear(bills.send(conversation, now))


def provider_never_hits(bills, app, rng):
    bills.forgets = True
    ordinary(bills, app, rng)


def provider_reports_no_usage(bills, app, rng):
    bills.has_usage = False
    rng.choice([nothing_repeats, all_repeats_once_just_too_late, ordinary])(bills, app, rng)


def caller_caches_well(bills, app, rng):
    """Each conversation keeps its own system prompt, and comes back within the lifetime that its caller chose."""
    app = replace(app, markers=rng.choice(["careful", "automatic"]), reasoning="returned", seed=app.seed * 3 + 1)
    conversations = [Conversation(app, rng, f"user{n}") for n in range(8)]
    for n in range(REQUESTS):
        conversation = conversations[n % 8]
        trip = bills.send(conversation, START + n * (30, 400)[app.seed % 2])
        conversation.hear(trip)
        conversation.history = [said._replace(thought=None) for said in conversation.history]


def values_stop_changing(bills, app, rng):
    """Many conversations are under way in a layout that gains nothing, and each would lose its history by leaving."""
    app = replace(app, markers="automatic", reasoning="returned", seed=app.seed * 3 + 1)
    teacher, *others = [Conversation(app, rng, "ann") for _ in range(13)]
    for n, conversation in enumerate([teacher] * (2 + app.seed % 4) + others * 7):
        conversation.head = None if conversation is teacher else teacher.head
        conversation.hear(bills.send(conversation, START + 3 * n))
        conversation.history = [said._replace(thought=None) for said in conversation.history]


HOSTILE = [
    nothing_repeats,
    all_repeats_once_just_too_late,
    template_changes_once_it_is_learned,
    bursts_in_flight,
    several_models,
    provider_never_hits,
    provider_reports_no_usage,
    caller_caches_well,
    values_stop_changing,
]


@pytest.mark.parametrize("hostile", HOSTILE)
@seeded(5)
@given(app=apps_on(PAY_TO_WRITE * 3 + PRICED), policy=policies)
def test_hostile_traffic_loses_at_most_two_percent_and_one_prompt(hostile, app, policy):
    bills = Bills(policy, latency=2.0)
    hostile(bills, app, Random(app.seed))
    bills.check_promise()


@pytest.mark.parametrize("target", [PRICED[0], PRICED[6], PRICED[9]])
@pytest.mark.parametrize("seed", [10, 74])
def test_a_spent_budget_does_not_cost_every_conversation_its_cache(target, seed):
    slots = ("state", 1), ("sentence", 4), ("prose", 3), ("sentence", 1)
    bills = Bills(Policy(carrier="user", slots=("tag:state",)), latency=2.0)
    values_stop_changing(bills, App(target, seed, slots, tools="fixed"), Random(seed))
    bills.check_promise()


def test_a_conversation_that_falls_back_keeps_its_key_order():
    slots = ("name", 2), ("name", 0), ("sometimes", 0), ("prose", 3), ("tag", 4)
    app = App(PRICED[7], 113085, slots, "many", "\n\n", tools="shuffled", markers="all four", document=True)
    bills = Bills(Policy(), latency=2.0)
    values_stop_changing(bills, app, Random(app.seed))
    bills.check_promise()


@seeded(15)
@given(apps_on(PRICED))
def test_reported_savings_are_near_the_true_difference(app):
    bills = Bills(Policy(rewrite_signed=True))
    ordinary(bills, app, Random(app.seed))
    bills.check_promise()
    assert bills.reported == pytest.approx(bills.direct - bills.through, abs=0.02 * bills.direct)
