"""Gemini and OpenAI do not refuse a changed prefix, so these tests look at what was sent."""

import pytest
from conversing import Talk, World, instructions

from rehit.simulator import Simulator
from rehit.simulator.script import Answer, ToolCall

FIELDS = {"gemini": {}, "responses": {"reasoning": {"effort": "low"}}}
each_wire = pytest.mark.parametrize("wire", FIELDS)


def as_read(body):
    """The system prompt and then the turns, without markers or the difference between a string and one part."""
    return [plain(item) for item in [body.get("systemInstruction"), body.get("instructions"), *turns_of(body)]]


def turns_of(body):
    return body.get("contents") or body["input"]


def plain(value):
    if isinstance(value, list):
        parts = [plain(part) for part in value]
        is_text = len(parts) == 1 and isinstance(parts[0], dict) and parts[0].get("type") == "input_text"
        return parts[0]["text"] if is_text else parts
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items() if key != "prompt_cache_breakpoint"}
    return value


def replies(turns):
    return [turn for turn in turns if turn.get("role") in ("model", "assistant", None)]


def extends(later, earlier):
    before = as_read(earlier.last)
    return as_read(later.last)[: len(before)] == before


@each_wire
def test_what_is_sent_only_grows_across_restarts_and_new_tokens(wire):
    world = World()
    talk = Talk(world, wire, **FIELDS[wire])
    last = talk.say()
    assert last.moved
    for turn in range(4):
        world.restart(slots=("regex:Customer: .*",))
        talk.key, given = f"key-{turn}", replies(talk.history)
        result = talk.say(f"Question {turn}")
        assert extends(result, last)
        assert replies(turns_of(result.last)) == given
        last = result
    assert ("thoughtSignature" if wire == "gemini" else "encrypted_content") in str(given)


@each_wire
def test_reasoning_is_undisturbed_while_a_changing_clock_rides(wire):
    world = World()
    talk = Talk(world, wire, **FIELDS[wire])
    for turn in range(4):
        talk.system, given = instructions(world.now), replies(talk.history)
        result = talk.say(f"Question {turn}")
        assert result.status == 200 and result.moved and len(result.sent) == 1
        assert replies(turns_of(result.last)) == given


@each_wire
def test_tool_loop_only_grows(wire):
    world = World()
    world.simulator = Simulator(script=lambda body: Answer(calls=[ToolCall("look")]))
    talk = Talk(world, wire, **FIELDS[wire])
    last = talk.say()
    for _ in range(3):
        if wire == "gemini":
            answer = {"role": "user", "parts": [{"functionResponse": {"name": "look", "response": {"found": True}}}]}
        else:
            answer = {"type": "function_call_output", "call_id": talk.history[-1]["call_id"], "output": "found"}
        world.restart()
        result = talk.say(answer)
        assert result.status == 200 and result.moved and extends(result, last)
        last = result


@each_wire
def test_callers_own_error_does_not_cost_the_layout(wire):
    world = World()
    talk = Talk(world, wire, **FIELDS[wire])
    first = talk.say()
    world.objects = lambda body: (400, "temperature is out of range")
    assert talk.say("More").status == 400
    world.objects = lambda body: None
    assert extends(talk.say("More"), first)


def test_turn_that_carries_a_value_may_change_between_a_string_and_a_part():
    world = World(carrier="user")
    talk = Talk(world, "responses", model="gpt-5.1", **FIELDS["responses"])
    first = talk.say()
    assert "Current time" in str(first.last["input"][0])
    talk.history[0]["content"] = [{"type": "input_text", "text": talk.history[0]["content"]}]
    assert extends(talk.say("More"), first)
