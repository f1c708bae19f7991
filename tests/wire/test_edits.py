"""An edit changes what it names, keeps every other byte, and can be undone."""

import json

import pytest
from msgspec import UNSET
from simulated import CHAT, RESPONSES

from rehit.errors import UnreadableError
from rehit.plan.layout import Layout
from rehit.plan.memory import Memory
from rehit.plan.order import Orderer
from rehit.providers.rules import CacheRules
from rehit.wire import read_prompt, wire_for
from rehit.wire.edits import Carry, Draft, Erase, Insert, Nest, Permute, Remove, Write, restore

BODY = {"system": "rules  value", "turns": ["hi", ""], "keys": {"a": 1, "b": 2, "c": 3}}


@pytest.mark.parametrize(
    ("edit", "changed"),
    [
        (Write(("system",), 5, "!"), {"system": "rules!  value"}),
        (Erase(("system",), 5, "  "), {"system": "rulesvalue"}),
        (Carry(("system",), 7, 5, ("turns", 0), 1), {"system": "rules  ", "turns": ["hvaluei", ""]}),
        (Carry(("system",), 0, 5, ("system",), 7), {"system": "  valuerules"}),
        (Nest(("system",), {"type": "text"}, "text"), {"system": [{"type": "text", "text": "rules  value"}]}),
        (Insert(("turns", 1), {}), {"turns": ["hi", {}, ""]}),
        (Remove(("turns", 1), ""), {"turns": ["hi"]}),
        (Permute(("keys",), [1, 2, 0]), {"keys": {"b": 2, "c": 3, "a": 1}}),
    ],
)
def test_an_edit_is_made_and_undone(edit, changed):
    draft = Draft(json.dumps(BODY).encode())
    draft.make(edit)
    assert json.dumps(json.loads(draft.encode())) == json.dumps(BODY | changed)
    assert json.dumps(json.loads(restore(draft.encode(), draft.edits))) == json.dumps(BODY)


def test_fields_that_were_added_replaced_and_dropped_come_back():
    draft = Draft(json.dumps(BODY).encode())
    for key, value in (("a", UNSET), ("b", {"ttl": "1h"}), ("d", 4)):
        draft.put(("keys", key), value)
    assert json.loads(draft.encode())["keys"] == {"b": {"ttl": "1h"}, "c": 3, "d": 4}
    assert json.loads(restore(draft.encode(), draft.edits)) == BODY


@pytest.mark.parametrize(
    "value",
    [b"18446744073709551617", b"1.10", b"1e999", rb'"half \ud83d"', rb'"\\ud83d \ud83d\ude42"', b'{"b":1, "a":2}'],
)
def test_what_is_not_edited_keeps_its_bytes(value):
    draft = Draft(b'{"system":"a","other":%b}' % value)
    draft.make(Write(("system",), 1, "b"))
    assert draft.encode() == b'{"system":"ab","other":%b}' % value


def test_half_an_emoji_survives_being_moved():
    draft = Draft(rb'{"from":"a\udc00b","to":""}')
    draft.make(Carry(("from",), 1, 1, ("to",), 0))
    assert draft.encode() == rb'{"from":"ab","to":"\udc00"}'


def test_half_an_emoji_beside_its_own_stand_in_is_unreadable():
    with pytest.raises(UnreadableError):
        Draft(json.dumps({"system": "\ud800 \U0010f000"}).encode())


def opened(path, body):
    raw = json.dumps(body).encode()
    return Draft(raw), read_prompt(wire_for(path), path, {}, raw, CacheRules())


def test_tools_without_names_are_sorted_into_one_order():
    tools, sent = [{"type": "mcp", "server_label": label} for label in "ab"], set()
    for order in (tools, tools[::-1]):
        draft, prompt = opened(RESPONSES, {"input": "hi", "tools": order})
        Orderer(Memory()).sort(draft, prompt, Layout(sort_tools=True))
        sent.add(json.dumps(json.loads(draft.encode())))
    assert len(sent) == 1


def test_arguments_never_take_the_digits_of_an_earlier_request():
    orderer = Orderer(Memory())
    for arguments in ('{"pay": 0.1, "to": "bo"}', '{"to": "bo", "pay": 0.100000000000000001}'):
        calls = [{"id": "a", "function": {"name": "pay", "arguments": arguments}}]
        draft, prompt = opened(CHAT, {"messages": [{"role": "assistant", "tool_calls": calls}]})
        orderer.restore_key_order(1, draft, prompt, 0)
        assert ("0001" in arguments) == (b"0001" in draft.encode())
