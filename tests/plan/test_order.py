import json
from random import Random

from planned import RULES, Rig
from simulated import chat, claude, user


def tool(name, sizes=("small", "medium", "large")):
    properties = {"why": {"type": "string"}, "size": {"enum": list(sizes)}, "answer": {"type": "string"}}
    return {"name": name, "input_schema": {"type": "object", "properties": properties}}


def ask(rig, tools, number):
    return rig.send(claude(user(f"Question {number}"), system=RULES, tools=tools))


def test_tools_in_a_steady_order_are_left_in_it():
    rig, tools = Rig(), [tool("read"), tool("grep"), tool("mail")]
    assert all(ask(rig, tools, number).body["tools"] == tools for number in range(4))


def test_shuffled_tools_and_enums_are_sorted_but_keys_are_not():
    rig, random, sizes = Rig(), Random(1), ("small", "medium", "large")
    for number in range(8):
        last = ask(rig, [tool(name, random.sample(sizes, 3)) for name in random.sample("abcde", 5)], number)
    assert json.dumps(last.body["tools"]) == json.dumps([tool(name, sorted(sizes)) for name in "abcde"])
    assert last.share_read > 0.95


def test_a_tool_with_its_keys_reordered_is_sent_as_first_seen():
    rig, first = Rig(), tool("read")
    ask(rig, [first], 0)
    again = ask(rig, [json.loads(json.dumps(first, sort_keys=True))], 1)
    assert json.dumps(again.body["tools"]) == json.dumps([first])


def test_arguments_in_a_string_get_their_first_spelling_back():
    def request(arguments):
        call = {"id": "c1", "type": "function", "function": {"name": "look", "arguments": arguments}}
        answer = {"role": "tool", "tool_call_id": "c1", "content": "found"}
        return chat(user(RULES), {"role": "assistant", "content": None, "tool_calls": [call]}, answer)

    rig, first = Rig(), '{"b": "서울", "a": 12345678901234567890}'
    rig.send(request(first))
    again = rig.send(request('{"a":12345678901234567890,"b":"\\uc11c\\uc6b8"}'))
    assert again.body["messages"][1]["tool_calls"][0]["function"]["arguments"] == first
