import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from proxy_rig import ask, proxied, request, response
from simulated import chat, claude, content, gemini, prose, responses, text, user

from rehit.dedup.gateway import Holder, UnrestorableError
from rehit.dedup.protocol import HELD, MAGIC, PACKED_TYPE, hash_of
from rehit.dedup.sender import Sender
from rehit.dedup.settings import Settings

PERSONA = prose('"Zoë" 🦉 \\n', 100)
TOOLS = [{"name": f"tool{n}", "description": prose("tools", 2)} for n in range(5)]
WORDS = prose("the question", 10)
FORMATS = {
    "anthropic": lambda prompt: claude(user(WORDS), system=[text(prompt)], tools=TOOLS),
    "chat": lambda prompt: chat({"role": "system", "content": prompt}, user(WORDS), tools=TOOLS),
    "instructions": lambda prompt: responses(user(WORDS), instructions=prompt, tools=TOOLS),
    "input": lambda prompt: responses(
        {"type": "additional_tools", "tools": TOOLS}, {"role": "developer", "content": prompt}, user(WORDS)
    ),
    "gemini": lambda prompt: gemini(content("user", WORDS), systemInstruction=content("user", prompt), tools=TOOLS),
}


def body_of(prompt, **spelling):
    return json.dumps(FORMATS["anthropic"](prompt)[1], **spelling).encode()


def deliver(sender, holder, body, scope="a"):
    """Return what the gateway passed on, and the turn."""
    turn = sender.turn("gateway", body)
    while True:
        try:
            whole, held = holder.receive(scope, turn.attempt.headers, turn.attempt.body or body)
        except UnrestorableError:
            whole, held = None, None
        if turn.answered(held):
            return whole, turn


async def post(url, path, turn, body, key="key"):
    headers = [("x-api-key", key), *turn.attempt.headers.items()]
    return await ask(url, request(f"/anthropic{path}", turn.attempt.body or body, headers))


@pytest.mark.parametrize("spelling", [{}, {"ensure_ascii": False, "separators": (",", ":")}, {"indent": 2}])
@pytest.mark.parametrize("name", FORMATS)
async def test_the_provider_gets_the_senders_exact_bytes(tmp_path, name, spelling):
    sender, turns = Sender(Settings()), []
    async with proxied(tmp_path, mode="observe") as (provider, url):
        for prompt in (PERSONA, PERSONA, PERSONA.replace("Rule 50 ", "Règle "), PERSONA):
            path, fields = FORMATS[name](prompt)
            body = json.dumps(fields, **spelling).encode()
            turns.append(turn := sender.turn("gateway", body))
            assert turn.answered((await post(url, path, turn, body)).header(HELD))
            assert provider.requests[-1].body == body
    assert [turn.reason for turn in turns] == ["new", "unchanged", "edited", "unchanged"]
    for turn in turns[1:]:
        assert b"tool1" not in turn.attempt.body and b"Rule 49" not in turn.attempt.body
        assert json.dumps(WORDS).encode() in turn.attempt.body
    assert "rehit" not in str([sent.headers for sent in provider.requests])
    assert provider.requests[-1].header("content-type") == "application/json"
    assert not [file for file in tmp_path.iterdir() if b"politely" in file.read_bytes()]


@given(st.lists(st.lists(st.text('ab\\n\n},"é🦉', max_size=6) | st.just("x" * 300), max_size=12), max_size=6))
def test_any_run_of_edits_is_restored_without_a_resend(versions):
    sender, holder = Sender(Settings()), Holder()
    for lines in versions:
        body = body_of("\n".join(lines), ensure_ascii=False)
        whole, turn = deliver(sender, holder, body)
        assert whole == body and turn.reason != "resent"


def test_a_reference_is_of_no_use_in_another_scope():
    sender, holder = Sender(Settings()), Holder()
    deliver(sender, holder, body_of(PERSONA), "a")
    whole, turn = deliver(sender, holder, body_of(PERSONA), "b")
    assert (whole, turn.reason) == (body_of(PERSONA), "resent")


def test_a_full_gateway_forgets_the_oldest_text():
    sender, holder = Sender(Settings()), Holder(capacity=50_000)
    for number in range(30):
        deliver(sender, holder, body_of(prose(number, 100)))
    assert deliver(sender, holder, body_of(prose(29, 100)))[1].reason == "unchanged"
    assert deliver(sender, holder, body_of(prose(0, 100)))[1].reason == "resent"


def test_nothing_is_left_out_until_a_gateway_says_that_it_holds_it():
    sender = Sender(Settings())
    for held in (None, "none", "0" * 64, None):
        turn = sender.turn("provider", body_of(PERSONA))
        assert turn.attempt.body is None and turn.answered(held)


def test_force_interval_sends_every_nth_turn_in_full():
    sender, holder = Sender(Settings(force_interval=3)), Holder()
    reasons = [deliver(sender, holder, body_of(PERSONA))[1].reason for _ in range(4)]
    assert reasons == ["new", "unchanged", "forced", "unchanged"]


@pytest.mark.parametrize("body", [b"", b"[]", b'{"messages":[3]}', b'{"system":"%b"}' % (b"\xff" * 300), b"{" * 9999])
def test_an_odd_body_passes_unchanged(body):
    sender, holder = Sender(Settings()), Holder()
    assert [deliver(sender, holder, body)[0] for _ in range(2)] == [body, body]


KNOWN = hash_of(b'"held"')
PACKED = [("content-type", PACKED_TYPE)]


def packed(*references):
    return MAGIC + json.dumps(references).encode() + b'\n{"system":}'


@pytest.mark.parametrize(
    ("path", "body", "headers"),
    [
        ("/v1/messages", packed([10, "0" * 64]), PACKED),
        ("/v1/messages", packed([10, "0" * 64]), []),
        ("/v1/messages", packed([10, KNOWN]), [*PACKED, ("x-api-key", "another")]),
        ("/v1/messages", packed([99, KNOWN]), PACKED),
        ("/v1/messages", packed([10, KNOWN], [11, KNOWN]), PACKED),
        ("/v1/messages", packed([-1, KNOWN]), PACKED),
        ("/v1/messages", packed([10, "0" * 64, KNOWN, [[0, 3], "x"]]), PACKED),
        ("/v1/messages", packed(*[[6 * n, KNOWN] for n in range(17)]), PACKED),
        ("/v1/messages", MAGIC + b"[]\n" + packed([10, KNOWN]), PACKED),
        ("/v1/messages", MAGIC + b"[[", []),
        ("/v1/messages", b"{}", PACKED),
        ("/v1/messages", gzip.compress(packed([10, "0" * 64])), [("content-encoding", "gzip")]),
        ("/v1/messages", packed([10, "0" * 64]), [("content-encoding", "gzip")]),
        ("/v1/messages/count_tokens", packed([10, KNOWN]), PACKED),
    ],
)
async def test_what_cannot_be_restored_stops_at_the_gateway(tmp_path, path, body, headers):
    async with proxied(tmp_path, mode="observe") as (provider, url):
        offer = await ask(url, request(body=b'{"system":"held"}', headers=[("x-rehit-hold", "10-16, 5-2,x,0-99")]))
        assert offer.header(HELD) == KNOWN
        assert (await ask(url, request(body=packed([10, KNOWN]), headers=PACKED))).status == 200
        refusal = await ask(url, request(path, body, headers))
    assert (refusal.status, refusal.header(HELD)) == (412, None)
    assert [sent.body for sent in provider.requests] == [b'{"system":"held"}'] * 2


async def test_a_providers_own_error_causes_no_resend(tmp_path):
    sender, body = Sender(Settings()), body_of(PERSONA)
    async with proxied(tmp_path, mode="observe") as (provider, url):
        provider.reply = response(b"{}", "412 Precondition Failed")
        for reason in ("new", "unchanged"):
            turn = sender.turn("gateway", body)
            assert turn.answered((await post(url, "/v1/messages", turn, body)).header(HELD))
            assert turn.reason == reason
