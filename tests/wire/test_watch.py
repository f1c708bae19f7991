import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rehit.prompt import Usage
from rehit.wire import framing
from rehit.wire.failures import error_body
from rehit.wire.watch import Watcher

SSE = "text/event-stream"
START = {
    "input_tokens": 10,
    "cache_read_input_tokens": 900,
    "cache_creation_input_tokens": 90,
    "cache_creation": {"ephemeral_1h_input_tokens": 60},
    "output_tokens": 1,
}
TRICKY = 'é😀 "usage": {"x"} \\ }\\'
STREAMS = {
    "anthropic": [
        {"type": "message_start", "message": {"usage": START}},
        {"type": "content_block_delta", "delta": {"type": "signature_delta", "signature": TRICKY}},
        {"type": "message_delta", "usage": {"input_tokens": None, "cache_read_input_tokens": 900, "output_tokens": 7}},
    ],
    "chat": [
        {"choices": [{"delta": {"content": TRICKY, "reasoning_details": [{"signature": "s"}]}}], "usage": None},
        {"usage": {"prompt_tokens": 1000, "completion_tokens": 7, "prompt_tokens_details": {"cached_tokens": 900}}},
    ],
    "responses": [
        {"type": "response.created", "response": {"usage": None}},
        {"type": "response.output_item.done", "item": {"type": "reasoning", "encrypted_content": TRICKY}},
        {
            "response": {
                "usage": {"input_tokens": 1000, "output_tokens": 7, "input_tokens_details": {"cached_tokens": 900}}
            }
        },
    ],
    "gemini": [
        {
            "candidates": [{"content": {"parts": [{"thoughtSignature": TRICKY}]}}],
            "usageMetadata": {"promptTokenCount": 9},
        },
        {
            "usageMetadata": {
                "promptTokenCount": 1000,
                "cachedContentTokenCount": 900,
                "candidatesTokenCount": 3,
                "thoughtsTokenCount": 4,
            }
        },
    ],
}


def watch(wire, content_type, *chunks):
    watcher = Watcher(wire, content_type)
    for chunk in chunks:
        watcher.feed(chunk)
    watcher.close()
    return watcher.usage, watcher.signed


def sse(events, ending="\n"):
    lines = [": ping", ""]
    for event in events:
        lines += [
            "event: e",
            *(f"data: {line}" for line in json.dumps(event, ensure_ascii=False, indent=0).split("\n")),
            "",
        ]
    return (ending.join([*lines, "data: [DONE]", "", ""])).encode()


def every_split(body):
    yield [body[at : at + 1] for at in range(len(body))]
    yield from ([body[:at], b"", body[at:]] for at in range(len(body)))


@pytest.mark.parametrize("wire", STREAMS)
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_stream_split_at_any_byte_gives_the_last_counts(wire, ending):
    usage = Usage(1000, 900, 90, 60, 7) if wire == "anthropic" else Usage(1000, 900, 0, 0, 7)
    assert {watch(wire, SSE, *chunks) for chunks in every_split(sse(STREAMS[wire], ending))} == {(usage, True)}


def test_gemini_array_split_at_any_byte_gives_the_last_counts():
    body = json.dumps(STREAMS["gemini"], indent=1, ensure_ascii=False).encode()
    results = {watch("gemini", "application/json", *chunks) for chunks in every_split(body)}
    assert results == {(Usage(1000, 900, 0, 0, 7), True)}
    assert watch("gemini", "application/json", body[:-20]) == (Usage(9), True)


def test_stream_that_ends_at_any_byte_gives_only_counts_that_were_sent():
    body = sse(STREAMS["anthropic"])
    usages = {watch("anthropic", SSE, body[:at])[0] for at in range(len(body))}
    assert usages == {None, Usage(1000, 900, 90, 60, 1), Usage(1000, 900, 90, 60, 7)}


@pytest.mark.parametrize(
    ("reply", "usage"),
    [
        ({"usage": {"prompt_tokens": 100, "prompt_cache_hit_tokens": 64}}, Usage(100, 64)),
        ({"usage": {"prompt_tokens": 100, "prompt_tokens_details": {"cache_write_tokens": 80}}}, Usage(100, 0, 80)),
        (
            {"usage": {"prompt_tokens": 100, "cache_read_input_tokens": 60, "cache_creation_input_tokens": 30}},
            Usage(100, 60, 30),
        ),
        ({"usage": {"prompt_tokens": 10, "cache_creation_input_tokens": 90}}, Usage(100, 0, 90)),
        ({"usage": {"prompt_tokens": 100, "prompt_tokens_details": None}, "timings": {"cache_n": 70}}, Usage(100, 70)),
        ({"timings": {"cache_n": 70, "prompt_n": 30, "predicted_n": 2}}, Usage(100, 70, 0, 0, 2)),
        ({"usage": {}}, None),
        ({"usage": {"prompt_tokens": "many"}}, None),
    ],
)
def test_chat_back_ends_are_read_in_their_own_fields(reply, usage):
    assert watch("chat", "application/json", json.dumps(reply).encode())[0] == usage


def test_compaction_is_added_to_the_totals():
    calls = [{"type": "compaction", "input_tokens": 500, "output_tokens": 50}, {"type": "message", "input_tokens": 10}]
    reply = {"usage": {"input_tokens": 10, "output_tokens": 1, "iterations": calls}}
    assert watch("anthropic", "", json.dumps(reply).encode())[0] == Usage(510, 0, 0, 0, 51)


def test_half_an_emoji_is_harmless_and_a_tool_argument_is_no_signature():
    reply = rb'{"content":[{"type":"tool_use","input":{"signature":"\ud83d"}}],"usage":{"input_tokens":3}}'
    assert watch("anthropic", "application/json", reply) == (Usage(3), False)


def test_oversized_event_is_skipped_and_the_next_is_read(monkeypatch):
    monkeypatch.setattr(framing, "MAX_DOCUMENT", 300)
    body = sse([{"candidates": [{"content": {"parts": [{"thoughtSignature": "x" * 400}]}}]}, STREAMS["gemini"][1]])
    for size in range(1, 100):
        chunks = (body[at : at + size] for at in range(0, len(body), size))
        assert watch("gemini", SSE, *chunks) == (Usage(1000, 900, 0, 0, 7), False)


KEYS = "usage usageMetadata message content type delta choices response output item candidates parts timings"
ANY_JSON = st.recursive(
    st.none() | st.floats() | st.integers() | st.sampled_from(["thinking", "reasoning", "signature"]),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from([*KEYS.split(), *START, "prompt_tokens"]), inner),
    max_leaves=12,
)


@settings(derandomize=True, deadline=None)
@given(st.sampled_from(list(STREAMS)), st.sampled_from([SSE, ""]), ANY_JSON, st.binary())
def test_odd_reply_never_raises(wire, content_type, value, junk):
    body = sse([value]) if content_type else json.dumps(value).encode()
    usage, _ = watch(wire, content_type, body, junk)
    assert usage is None or usage.input_tokens >= 0


def test_deeply_nested_reply_has_unknown_usage():
    assert watch("chat", "", b'{"usage":{"a":' + b"[" * 100_000) == (None, False)


@pytest.mark.parametrize("wire", [*STREAMS, None])
def test_our_errors_put_the_message_where_every_sdk_looks(wire):
    assert json.loads(error_body(wire, 413, 'too "large"'))["error"]["message"] == 'too "large"'


def test_zeros_in_a_later_event_do_not_erase_the_prompts_counts():
    start = {"message": {"usage": {"input_tokens": 100, "cache_read_input_tokens": 900, "output_tokens": 1}}}
    delta = {"usage": {"input_tokens": 0, "cache_read_input_tokens": 0, "output_tokens": 7}}
    watcher = Watcher("anthropic", "text/event-stream")
    watcher.feed(b"".join(b"data: %b\n\n" % json.dumps(event).encode() for event in (start, delta)))
    assert watcher.usage == Usage(1000, 900, output_tokens=7)


@pytest.mark.parametrize(
    ("wire", "reply"),
    [
        ("responses", {"usage": {"input_tokens": 10, "input_tokens_details": {"cached_tokens": 900}}}),
        ("gemini", {"usageMetadata": {"promptTokenCount": 10, "cachedContentTokenCount": 900}}),
    ],
)
def test_reads_that_a_gateway_leaves_out_of_the_total_are_added(wire, reply):
    watcher = Watcher(wire, "application/json")
    watcher.feed(json.dumps(reply).encode())
    watcher.close()
    assert watcher.usage == Usage(910, 900)
