import json

import pytest
from simulated import MARK, Provider, assistant, claude, text, user

from rehit.simulator.signatures import BINDING_BETA

BINDING = "claude-opus-5-6"
DROP = {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}}


def send(messages, model=BINDING, system="Rules", headers=None, **fields):
    """Each request meets a new simulator, so no signature can rest on its memory."""
    response = Provider().send(claude(*messages, model=model, system=system, **fields), headers=headers)
    return json.loads(response.body)


def conversation(replies, **options):
    messages = [user("Question 0")]
    for number in range(1, replies + 1):
        messages += [assistant(*send(messages, **options)["content"]), user(f"Question {number}")]
    return messages


def test_an_unchanged_history_is_accepted():
    assert send(conversation(3))["content"][0]["type"] == "thinking"


def test_a_changed_system_prompt_is_refused_at_the_first_block():
    message = send(conversation(2), system="Other rules")["error"]["message"]
    assert message.startswith("messages.1.content.0") and "bound to a different conversation" in message


def test_a_changed_turn_is_refused_at_the_next_block():
    messages = conversation(2)
    messages[2] = user(text("<context>noon</context>"), text("Question 1"))
    assert send(messages)["error"]["message"].startswith("messages.3.content.0")


def test_splitting_a_block_is_a_change():
    assert "error" in send(conversation(1), system=[text("Ru"), text("les")])


def test_markers_key_order_and_a_string_for_a_block_are_no_change():
    messages = conversation(1)
    messages[0] = user({"cache_control": MARK, "text": "Question 0", "type": "text"})
    assert "error" not in send(messages, system=[text("Rules", cache_control=MARK)], max_tokens=7)


@pytest.mark.parametrize(("left_out", "accepted"), [([1], True), ([5], True), ([1, 3, 5], True), ([3], False)])
def test_thinking_may_be_left_out_except_between_two_kept_blocks(left_out, accepted):
    messages = conversation(3)
    for index in left_out:
        del messages[index]["content"][0]
    assert ("error" not in send(messages)) is accepted


def test_a_model_that_does_not_bind_checks_only_the_block_itself():
    options = {"model": "claude-sonnet-4-6", "thinking": {"type": "enabled", "budget_tokens": 1024}}
    messages = conversation(1, **options)
    assert "error" not in send(messages, system="Other rules", **options)
    messages[1]["content"][0]["thinking"] += "!"
    assert "modified" in send(messages, **options)["error"]["message"]


def test_a_model_that_thinks_when_asked_signs_nothing_otherwise():
    assert [block["type"] for block in send([user("Hi")], model="claude-sonnet-4-6")["content"]] == ["text"]


def test_drop_block_removes_the_unbound_blocks_and_does_not_bill_them():
    messages, options = conversation(2), {"thinking": DROP, "headers": {"anthropic-beta": BINDING_BETA}}
    kept, dropped = send(messages, **options), send(messages, system="Rulez", **options)
    paths = [change["path"] for change in dropped["input_transformations"]]
    assert paths == ["messages.1.content.0", "messages.3.content.0"]
    assert dropped["usage"]["input_tokens"] < kept["usage"]["input_tokens"]


def test_drop_block_without_its_beta_is_refused():
    assert BINDING_BETA in send([user("Hi")], thinking=DROP)["error"]["message"]
