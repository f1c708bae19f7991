import json

import pytest
from simulated import assistant, chat, claude, content, gemini, responses, user

from rehit.engine import Engine
from rehit.policy import Policy, Upstream
from rehit.providers.rulebook import Rulebook
from rehit.steps import Reply, Request
from rehit.store.memory import MemoryStore
from rehit.wire import wire_for


def messages(words):
    return [(assistant if index % 2 else user)(each) for index, each in enumerate(words)]


FORMATS = {
    "chat": lambda system, words: chat(*[{"role": "system", "content": system}] * 2, *messages(words)),
    "anthropic": lambda system, words: claude(*messages(words), system=system),
    "responses": lambda system, words: responses(*messages(words), instructions=system),
    "gemini": lambda system, words: gemini(
        *[content("user", each) for each in words], systemInstruction=content("user", system)
    ),
}


class BackEnd:
    def __init__(self, name="chat", mode="optimize"):
        self._format, self._engine = FORMATS[name], Engine(Policy(mode=mode), Rulebook(), bytes(32))

    def gets_prompt(self, system, words, statuses=(200,), key="a"):
        """For each request that goes out: whether it has the system prompt."""
        path, fields = self._format(f"Persona {system}", words)
        body, sent = json.dumps(fields).encode(), []
        upstream = Upstream(name="kept", profile="generic", stateful=True)
        exchange = self._engine.exchange(Request(upstream, wire_for(path), path, {"x-api-key": key}, body), lambda: 0)
        exchange.run(MemoryStore(), lambda changed: sent.append(changed or body) or Reply(statuses[len(sent) - 1]))
        assert exchange.settle(statuses[-1], None, False).restraint in ("stateful", "mode")
        assert all(each == body or (b"Persona" not in each and f'"{words[0]}"'.encode() in each) for each in sent)
        return [each == body for each in sent]


@pytest.mark.parametrize("name", FORMATS)
def test_the_prompt_goes_out_first_and_after_each_change(name):
    back_end = BackEnd(name)
    turns = zip("AABBA", ("a", "abc", "abcde", "abcdefg", "abcdefghi"), strict=True)
    assert [back_end.gets_prompt(*turn)[0] for turn in turns] == [True, False, True, False, True]


def test_another_conversation_scope_or_branch_gets_the_prompt():
    back_end = BackEnd()
    assert back_end.gets_prompt("A", "a") == back_end.gets_prompt("A", "a") == [True]
    assert back_end.gets_prompt("A", "xyz") == back_end.gets_prompt("A", "abc", key="b") == [True]
    assert back_end.gets_prompt("B", "abc") == back_end.gets_prompt("A", "abd") == [True]


def test_a_failed_request_does_not_count_as_delivery():
    back_end = BackEnd()
    back_end.gets_prompt("A", "a", [500])
    assert back_end.gets_prompt("A", "abc") == [True]


def test_a_refusal_is_answered_with_the_whole_request():
    back_end = BackEnd()
    back_end.gets_prompt("A", "a")
    assert back_end.gets_prompt("A", "abc", [400, 200]) == [False, True]


@pytest.mark.parametrize("mode", ["observe", "mark", "drain"])
def test_other_modes_leave_the_prompt_in(mode):
    back_end = BackEnd(mode=mode)
    assert back_end.gets_prompt("A", "a") == back_end.gets_prompt("A", "abc") == [True]
