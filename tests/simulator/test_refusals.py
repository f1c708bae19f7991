import json
import lzma

import pytest
from simulated import (
    BREAKPOINT,
    HOUR,
    MARK,
    Provider,
    assistant,
    call,
    chat,
    claude,
    content,
    gemini,
    responses,
    result,
    text,
    user,
)

from rehit.policy import Upstream
from rehit.simulator.accounts import NATIVE_UPSTREAMS
from rehit.steps import Request
from rehit.wire import wire_for

HI = user("Hi")
MARKED = text("Marked", cache_control=MARK)
SYSTEM = {"role": "system", "content": "It is noon."}
OPUS = "claude-opus-5-5"
THOUGHT = {"type": "thinking", "thinking": "Hmm", "signature": "real"}
SERVER_CALL = {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}}
CHAT_CALL = {"role": "assistant", "tool_calls": [{"id": "a", "function": {"name": "look", "arguments": "{}"}}]}
CHAT_RESULT = {"role": "tool", "tool_call_id": "a", "content": "found"}
ITEM_CALL = {"type": "function_call", "call_id": "a", "name": "look", "arguments": "{}"}
ITEM_RESULT = {"type": "function_call_output", "call_id": "a", "output": "found"}
REASONING = {"type": "reasoning", "id": "rs", "summary": [], "encrypted_content": "real"}
OUTPUT = {"type": "output_text", "text": "Yes"}
ASK = content("user", "Hi")
PART_CALL = {"functionCall": {"name": "look", "args": {}}}
PART_RESULT = {"functionResponse": {"name": "look", "response": {}}}
GEMINI_3 = "gemini-3.5-flash"

REFUSED = [
    ("maximum of 4", claude(user(*[MARKED] * 5))),
    ("maximum of 4", claude(user(*[MARKED] * 4, text("Last")), cache_control=MARK)),
    ("maximum of 4", claude(user(*[MARKED] * 4), assistant(call("a")), user(result("a", content=[MARKED])))),
    ("must not come after", claude(user(text("Hi", cache_control=HOUR)), system=[MARKED])),
    ("must not come after", claude(HI, system=[MARKED], cache_control=HOUR)),
    ("different ttl", claude(user(text("Hi", cache_control=HOUR)), cache_control=MARK)),
    ("cannot be set on", claude(HI, assistant({**THOUGHT, "cache_control": MARK}, text("Yes")), HI)),
    ("non-empty", claude(user(text("", cache_control=MARK)))),
    ("non-whitespace", claude(HI, system=[text("Rules"), text("\n")])),
    ("come first", claude(HI, assistant(call("a")), user(text("Noon"), result("a")))),
    ("come first", claude(HI, assistant(call("a")), HI, user(result("a")))),
    ("without tool_result", claude(HI, assistant(call("a"), call("b")), user(result("a")))),
    ("corresponding tool_use", claude(user(result("a")))),
    ("only tool_result", claude(HI, assistant(SERVER_CALL, call("a")), user(result("a"), text("Noon")))),
    ("only the roles", claude(HI, SYSTEM)),
    ("must follow a user", claude(SYSTEM, assistant("Yes"), HI, model=OPUS)),
    ("must follow a user", claude(HI, assistant("Yes"), SYSTEM, model=OPUS)),
    ("must be last", claude(HI, SYSTEM, HI, model=OPUS)),
    ("continuing a thread", claude(HI, system="Rules", thread={"type": "continue"})),
    ("0 cannot go", claude(HI, max_tokens=0, stream=True)),
    ("wrong type", claude("Hi")),
    ("not supported on this model", chat(user(text("Hi", prompt_cache_breakpoint=BREAKPOINT)), model="gpt-4.1")),
    ("not supported on this model", responses(HI, model="gpt-5.4", prompt_cache_options={"mode": "explicit"})),
    ("unsupported mode or ttl", chat(HI, prompt_cache_options={"ttl": "12h"})),
    ("Unknown parameter", chat(user(MARKED))),
    ("too long", chat(HI, prompt_cache_key="k" * 65)),
    ("must be followed by tool messages", chat(HI, CHAT_CALL, SYSTEM, CHAT_RESULT)),
    ("must respond to", chat(HI, CHAT_RESULT)),
    ("belongs to the Responses", chat(user({"type": "input_text", "text": "Hi"}))),
    ("belongs to the Chat", responses(user(text("Hi")))),
    ("input content part", responses(HI, assistant({**OUTPUT, "prompt_cache_breakpoint": BREAKPOINT}), HI)),
    ("input content part", responses({**HI, "prompt_cache_breakpoint": BREAKPOINT})),
    ("required following item", responses(HI, REASONING, SYSTEM, assistant(OUTPUT))),
    ("between a function call", responses(HI, ITEM_CALL, SYSTEM, ITEM_RESULT)),
    ("No tool call found", responses(HI, ITEM_RESULT)),
    ("valid role", gemini(content("system", "Noon"), ASK)),
    ("must not be empty", gemini(ASK, systemInstruction={"parts": []})),
    ("Unknown name", gemini(content("user", {"text": "Hi", "cache_control": MARK}))),
    ("CachedContent can not", gemini(ASK, cachedContent="cachedContents/a", system_instruction=ASK)),
    ("must equal", gemini(ASK, content("model", PART_CALL), ASK, content("user", PART_RESULT))),
    ("come first", gemini(ASK, content("model", PART_CALL), content("user", "Noon", PART_RESULT))),
    ("thought_signature", gemini(ASK, content("model", PART_CALL), content("user", PART_RESULT), model=GEMINI_3)),
]

ACCEPTED = [
    claude(user(*[MARKED] * 3, text("Last")), cache_control=MARK),
    claude(user(MARKED), system=[text("Rules", cache_control=HOUR)], cache_control=MARK),
    claude(HI, assistant(THOUGHT, call("a")), user(result("a"), text("Noon")), model=OPUS),
    claude(HI, assistant(call("a")), user(result("a")), SYSTEM, model=OPUS),
    claude(user("Half an emoji: \ud83d")),
    chat(user(text("Hi", prompt_cache_breakpoint=BREAKPOINT)), CHAT_CALL, CHAT_RESULT, SYSTEM),
    responses(HI, REASONING, ITEM_CALL, ITEM_RESULT, SYSTEM),
    responses(ITEM_RESULT, previous_response_id="resp_1"),
    gemini(ASK, content("model", PART_CALL), content("user", PART_RESULT)),
    gemini(
        ASK, content("model", PART_CALL), content("user", PART_RESULT), content("model", "Yes"), ASK, model=GEMINI_3
    ),
]


@pytest.mark.parametrize(("cause", "sent"), REFUSED, ids=[cause for cause, _ in REFUSED])
def test_a_broken_rule_is_a_400_that_names_it(cause, sent):
    response = Provider().send(sent)
    assert (response.status, response.usage) == (400, None)
    assert cause in json.loads(response.body)["error"]["message"]


@pytest.mark.parametrize("sent", ACCEPTED)
def test_a_request_within_the_rules_is_answered(sent):
    assert Provider().bill(sent).input_tokens > 0


@pytest.mark.parametrize(("markers", "status"), [(4, 200), (5, 400)])
def test_a_gateway_applies_claudes_rules_to_the_chat_format(markers, status):
    request = chat(user(*[MARKED] * markers), model="anthropic/claude-sonnet-4.6")
    assert Provider().send(request, upstream=Upstream(name="router", profile="openrouter")).status == status


@pytest.mark.parametrize("body", [b"", b"{", b"[]", b"\xff", b'{"model": 1}', b"[" * 100_000])
def test_a_body_that_is_no_request_is_a_400(body):
    request = Request(NATIVE_UPSTREAMS["anthropic"], "anthropic", "/v1/messages", {}, body)
    assert Provider().simulator.respond(request, 0).status == 400


def test_no_request_that_a_real_provider_accepted_is_refused(workloads):
    provider, statuses = Provider(), []
    for file in (workloads / "recorded").glob("*.jsonl.xz"):
        for entry in map(json.loads, lzma.decompress(file.read_bytes()).splitlines()):
            if wire_for(entry["path"]):
                response = provider.send((entry["path"], entry["body"]), headers=entry.get("headers"))
                statuses.append(response.status if response.status == 200 else response.body)
    assert set(statuses) == {200}
