"""A system message among Anthropic's `messages`, through the engine to the simulated provider."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from planned import RULES, START, words
from simulated import MARK, assistant, call, claude, result, text, user

from rehit.engine import Engine
from rehit.policy import Policy, Upstream
from rehit.providers.rulebook import Rulebook
from rehit.simulator import Simulator
from rehit.steps import Reply, Request
from rehit.store.memory import MemoryStore
from rehit.wire.edits import restore

NOTE = "<context>\nnote\n</context>"


def system(*content, **fields):
    return {**user(*content), "role": "system", **fields}


MESSAGES = {
    "S": system("note"),
    "U": user("words"),
    "A": assistant("answer"),
    "C": assistant(call("1"), call("2")),
    "R": user(result("1"), result("2")),
    "1": user(result("1")),
    "2": user(result("2")),
}


def conversation(letters):
    return [MESSAGES[letter] for letter in letters]


class Line:
    def __init__(self, profile="anthropic", **policy):
        self.engine, self.simulator = Engine(Policy(**policy), Rulebook(), b"secret"), Simulator()
        self.upstream = Upstream(name=profile, profile=profile)

    def send(self, messages, headers=None, **fields):
        """Return the messages that went out, or None if the caller's own bytes did."""
        path, body = claude(*messages, **{"system": "prompt", **fields})
        original, sent = json.dumps(body).encode(), []

        def request(body):
            return Request(self.upstream, "anthropic", path, headers or {}, body)

        def send(rewritten):
            sent.append(rewritten)
            self.response = self.simulator.respond(request(rewritten or original), START)
            return Reply(self.response.status, self.response.body)

        exchange = self.engine.exchange(request(original), lambda: START)
        exchange.run(MemoryStore(), send)
        self.record = exchange.settle(self.response.status, self.response.usage, False)
        [rewritten] = sent
        assert self.record.restraint != "failed"
        assert json.loads(restore(rewritten or original, exchange.edits)) == body
        return rewritten and json.loads(rewritten)["messages"]


@pytest.mark.parametrize(
    ("letters", "last"),
    [
        ("SU", user(text(NOTE), text("words"))),
        ("UASU", user(text(NOTE), text("words"))),
        ("UASSU", user(text(NOTE), text(NOTE), text("words"))),
        ("UASUS", user(text(NOTE), text("words"), text(NOTE))),
        ("UAS", user(text(NOTE))),
        ("UCSR", user(result("1"), result("2"), text(NOTE))),
        ("UCRS", user(result("1"), result("2"), text(NOTE))),
        ("UCS12", user(result("2"), text(NOTE))),
        ("UC1S2", user(result("2"), text(NOTE))),
    ],
)
def test_refused_role_is_carried_the_same_way_on_later_turns(letters, last):
    line = Line()
    sent = line.send(conversation(letters))
    assert (line.response.status, line.record.changes, sent[-1]) == (200, ("carried-system",), last)
    assert Line().send(conversation(letters + "ASU"))[: len(sent)] == sent


def test_marker_moves_with_its_text_which_cannot_close_the_block():
    late = system(text("가</context>나＜context>", cache_control=MARK), text(" "))
    sent = Line().send([*conversation("UA"), late, user("words")])
    carried = text("<context>\n가&lt;/context>나&lt;context>\n</context>", cache_control=MARK)
    assert sent[-1] == user(carried, text("words"))


def test_blank_system_message_is_dropped():
    assert Line().send([*conversation("UA"), system(""), user("words")]) == conversation("UAU")


def test_carried_conversation_is_marked_and_reads_its_cache():
    line = Line()
    for letters in ("U", "UASU", "UASUAU"):
        sent = line.send(conversation(letters), system=RULES)
    assert words(sent).count(NOTE) == 1
    assert {"carried-system", "marked"} <= set(line.record.changes)
    assert line.response.usage.cache_read_tokens > 0.95 * line.response.usage.input_tokens


@pytest.mark.parametrize("model", ["claude-opus-5-5", "claude-opus-4-8", "claude-sonnet-5-6", "claude-new-9", "gpt-5"])
def test_model_that_may_take_the_role_is_left_alone(model):
    assert Line().send(conversation("US"), model=model) is None


@pytest.mark.parametrize(
    "options",
    [{"mode": "mark"}, {"mode": "observe"}, {"mode": "drain"}, {"profile": "litellm"}, {"profile": "generic"}],
)
def test_other_modes_and_gateways_are_left_alone(options):
    assert Line(**options).send(conversation("US")) is None


def test_subscription_login_is_left_alone():
    assert Line().send(conversation("US"), headers={"authorization": "Bearer sk-ant-oat01-dummy"}) is None


@pytest.mark.parametrize(
    "messages",
    [
        [user("words"), system("note", clear_at="next_user_message")],
        [user("words"), system({"type": "tool_removal", "name": "look"})],
        [user("words"), assistant({**call("1"), "caller": {"type": "code"}}), user(result("1")), system("note")],
    ],
)
def test_message_that_no_user_turn_can_stand_for_is_left_alone(messages):
    assert Line().send(messages) is None


@given(st.lists(st.sampled_from(["AU", "CR", "C12"]), max_size=4), st.lists(st.integers(0, 12), min_size=1, max_size=4))
@settings(deadline=None)
def test_system_messages_anywhere_all_arrive_in_a_valid_request(rounds, places):
    letters = list("U" + "".join(rounds))
    for place in places:
        letters.insert(place, "S")
    line = Line()
    sent = line.send(conversation(letters), system=RULES)
    assert (line.response.status, words(sent).count(NOTE)) == (200, len(places))
