"""What each wire format is read as."""

import json

import pytest
from simulated import HOUR, MARK, assistant, call, chat, claude, content, gemini, responses, result, text, user

from rehit.errors import UnreadableError
from rehit.prompt import Kind, Role
from rehit.providers.rules import CacheRules
from rehit.wire import model_of, read_prompt, wire_for


def read(request):
    path, body = request
    return read_prompt(wire_for(path), path, {}, json.dumps(body).encode(), CacheRules())


def system(words, role="system"):
    return {"role": role, "content": words}


def search_result(**fields):
    return {"type": "search_result", "source": "shelf", "title": "Tea", "content": [text("Green", **fields)]}


@pytest.mark.parametrize(
    ("path", "wire", "model"),
    [
        ("/v1/messages", "anthropic", "named"),
        ("/model/us.anthropic.claude%3A0/invoke", "anthropic", "us.anthropic.claude:0"),
        ("/v1/projects/p/publishers/anthropic/models/claude:streamRawPredict", "anthropic", "claude"),
        ("/api/v1/chat/completions", "chat", "named"),
        ("/v1/responses", "responses", "named"),
        ("/v1beta/models/gemini:streamGenerateContent", "gemini", "gemini"),
    ],
)
def test_the_path_gives_the_format_and_on_some_hosts_the_model(path, wire, model):
    assert wire_for(path) == wire
    assert model_of(wire, path, b'{"model": "named"}') == model


@pytest.mark.parametrize("path", ["/v1/messages/count_tokens", "/v1/messages/batches", "/v1/responses/r/cancel"])
def test_other_paths_are_not_read(path):
    assert wire_for(path) is None


@pytest.mark.parametrize(
    "asked",
    [
        claude(user("hi"), system=[text("one"), text("two")]),
        chat(system("one"), system([text("two")], "developer"), user("hi")),
        responses(system("two", "developer"), user("hi"), instructions="one"),
        gemini(content("user", "hi"), systemInstruction=content("user", "one", "two")),
        gemini(content("user", "hi"), system_instruction=content("user", "one", "two")),
    ],
)
def test_every_spelling_gives_the_same_system_prompt_and_turn(asked):
    prompt = read(asked)
    assert [each.text for each in prompt.system] == ["one", "two"]
    assert [turn.identity for turn in prompt.turns] == [read(claude(user(text("hi")))).turns[0].identity]


def test_a_later_system_message_is_a_turn():
    prompt = read(chat(system("one"), user("hi"), system("two")))
    assert [turn.role for turn in prompt.turns] == [Role.USER, Role.SYSTEM]


def test_results_with_words_behind_them_do_not_open_a_turn():
    turn = read(claude(user("hi"), assistant(call("a")), user(result("a"), text("go on")))).turns[-1]
    assert (turn.role, turn.opens) == (Role.TOOL, False)
    assert [block.kind for block in turn.blocks] == [Kind.RESULT, Kind.TEXT]


def test_key_order_counts_for_the_cache_and_not_for_a_signature():
    first, second = (
        read(claude(assistant(call("a") | {"input": given}))).turns[0] for given in ({"a": 1, "b": 2}, {"b": 2, "a": 1})
    )
    assert first.identity == second.identity
    assert first.blocks[0].digest != second.blocks[0].digest


@pytest.mark.parametrize(
    "part",
    [
        lambda **marker: result("a", content=[text("found", **marker)]),
        lambda **marker: result("a", content=[search_result(**marker)]),
        lambda **marker: {"type": "document", "source": {"type": "content", "content": [text("Green", **marker)]}},
        search_result,
    ],
)
def test_a_nested_marker_is_counted_and_is_no_part_of_the_content(part):
    plain, marked = (read(claude(user(part(**marker)))).turns[0] for marker in ({}, {"cache_control": HOUR}))
    assert (marked.blocks[0].marker, marked.blocks[0].pinned_markers) == (3600, 1)
    assert (marked.identity, marked.blocks[0].digest) == (plain.identity, plain.blocks[0].digest)


def test_a_marker_inside_a_chat_tool_is_no_part_of_it():
    plain, marked = (
        read(chat(user("hi"), tools=[{"type": "function", "function": {"name": "look", **marker}}])).tools[0]
        for marker in ({}, {"cache_control": MARK})
    )
    assert (marked.identity, marked.blocks[0].pinned_markers) == (plain.identity, 1)


def test_an_argument_named_like_a_marker_is_data():
    first, second = (
        read(claude(assistant(call("a") | {"input": {"cache_control": v}}))).turns[0] for v in (MARK, HOUR)
    )
    assert first.identity != second.identity
    assert not first.blocks[0].marker


def test_thinking_and_blank_text_take_no_marker():
    prompt = read(claude(assistant({"type": "thinking", "thinking": "hm", "signature": "s"}, text(" "), text("hi"))))
    assert prompt.signed
    assert [block.markable for block in prompt.turns[0].blocks] == [False, False, True]


@pytest.mark.parametrize(
    "asked",
    [
        claude(user("hi"), thread={"type": "continue"}),
        responses(user("hi"), previous_response_id="r"),
        responses(user("hi"), conversation="c"),
        gemini(content("user", "hi"), cached_content="c"),
    ],
)
def test_history_kept_by_the_provider_is_noticed(asked):
    assert read(asked).provider_history


@pytest.mark.parametrize(
    "body", [b"", b"[]", b"\xff", b'{"messages": "hi"}', b'{"messages": [7]}', b'{"messages": ' + b"[" * 100_000]
)
def test_a_body_of_another_shape_is_unreadable(body):
    with pytest.raises(UnreadableError):
        read_prompt("anthropic", "/v1/messages", {}, body, CacheRules())
