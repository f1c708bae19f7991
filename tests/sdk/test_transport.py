"""Streams, failures and the user's own HTTP settings."""

import asyncio
import gc
import gzip
import json
import socket

import aiohttp
import anthropic
import httpx
import httpx2
import openai
import pytest
from anthropic.lib.credentials import AccessToken
from google import genai
from proxy_rig import ANSWER, FIRST_EVENT
from wrapping import PLAIN, REPLY, SLOTS, chat_fields, claude_fields, gemini_fields

import rehit
from rehit.plan.planner import Planner

EVENT = b"event: message_start\n" + FIRST_EVENT
SSE, JSON = {"content-type": "text/event-stream"}, {"content-type": "application/json"}


def claude_over(handler, kind=anthropic.Anthropic, max_retries=0, **options):
    http = httpx2.AsyncClient if kind is anthropic.AsyncAnthropic else httpx2.Client
    client = kind(api_key="dummy", max_retries=max_retries, http_client=http(transport=httpx2.MockTransport(handler)))
    return rehit.wrap(client, slots=SLOTS, **options)


def endless(pulled):
    while True:
        pulled.append(EVENT)
        yield EVENT


def test_chunks_pass_as_they_arrive_and_closing_settles_once():
    pulled = []
    client = claude_over(lambda request: httpx2.Response(200, headers=SSE, content=endless(pulled)))
    with client.messages.create(**claude_fields(), stream=True) as events:
        next(events)
        assert (len(pulled), rehit.stats(client).requests) == (1, 0)
    assert (rehit.stats(client).requests, rehit.stats(client).input_tokens) == (1, 7)
    del events
    gc.collect()
    assert rehit.stats(client).requests == 1


def test_a_stream_that_breaks_is_settled_with_what_it_showed():
    def cut():
        yield EVENT
        raise httpx2.ReadError("cut")

    client = claude_over(lambda request: httpx2.Response(200, headers=SSE, content=cut()))
    with pytest.raises((httpx2.ReadError, anthropic.APIConnectionError)):
        list(client.messages.create(**claude_fields(), stream=True))
    assert rehit.stats(client).input_tokens == 7


def test_a_dropped_stream_that_is_collected_during_planning_is_settled_afterwards(monkeypatch):
    client = claude_over(lambda request: httpx2.Response(200, headers=SSE, content=endless([])))
    dropped = [client.messages.create(**claude_fields(), stream=True)]
    next(dropped[0])
    plan = Planner.plan

    def plan_while_collecting(*args, **kwargs):
        dropped.clear()
        gc.collect()
        return plan(*args, **kwargs)

    monkeypatch.setattr(Planner, "plan", plan_while_collecting)
    with client.messages.create(**claude_fields("Bo"), stream=True):
        assert rehit.stats(client).requests == 1


async def test_a_cancelled_call_is_settled():
    sent = asyncio.Event()

    async def never(request):
        sent.set()
        await asyncio.Event().wait()

    client = claude_over(never, anthropic.AsyncAnthropic)
    task = asyncio.create_task(client.messages.create(**claude_fields()))
    await sent.wait()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert rehit.stats(client).last.status == 0


def test_usage_is_read_from_a_compressed_response():
    pieces = [bytes([byte]) for byte in gzip.compress(ANSWER)]
    headers = {**JSON, "content-encoding": "gzip"}
    client = claude_over(lambda request: httpx2.Response(200, headers=headers, content=iter(pieces)))
    assert client.messages.create(**claude_fields()).usage.cache_read_input_tokens == 40
    assert rehit.stats(client).cache_read_tokens == 40


def test_the_sdks_retries_send_the_same_body_and_each_is_recorded():
    sent, records = [], []

    def flaky(request):
        sent.append(request.content)
        if len(sent) == 1:
            return httpx2.Response(529, headers={"retry-after-ms": "1"}, content=iter([b"{}"]))
        if len(sent) == 2:
            raise httpx2.ConnectError("down")
        return httpx2.Response(200, headers=JSON, content=ANSWER)

    claude_over(flaky, max_retries=2, on_usage=records.append).messages.create(**claude_fields())
    assert [record.status for record in records] == [529, 0, 200]
    assert len(set(sent)) == 1 and json.loads(sent[0]) != claude_fields()


def test_a_refused_change_is_followed_by_the_original():
    def strict(request):
        if json.loads(request.content) == claude_fields():
            return httpx2.Response(200, headers=JSON, content=ANSWER)
        return httpx2.Response(400, json={"error": {"message": "system.0.cache_control: not permitted"}})

    client = claude_over(strict)
    client.messages.create(**claude_fields())
    assert (rehit.stats(client).last.status, rehit.stats(client).last.restraint) == (200, "refused")


def test_a_providers_error_reaches_the_caller_as_it_came():
    body = b'{"error": {"message": "invalid x-api-key"}}'
    client = claude_over(lambda request: httpx2.Response(401, headers=JSON, content=iter([body])))
    with pytest.raises(anthropic.AuthenticationError) as raised:
        client.messages.create(**claude_fields())
    assert raised.value.response.content == body


@pytest.mark.parametrize("library", [httpx2, httpx], ids=["httpx2", "httpx"])
def test_the_users_timeout_headers_and_hooks_apply_to_the_changed_request(library, url):
    seen = []
    http = library.Client(timeout=7, headers={"x-own": "1"}, event_hooks={"request": [seen.append]})
    client = openai.OpenAI(base_url=f"{url}/v1", api_key="dummy", http_client=http)
    client = rehit.wrap(client, profile="openai", slots=SLOTS)
    assert list(client.chat.completions.create(**chat_fields(), stream=True))
    (request,) = seen
    assert (request.extensions["timeout"]["read"], request.headers["x-own"]) == (7, "1")
    assert rehit.stats(client).last.changes and int(request.headers["content-length"]) == len(request.content)


async def test_the_users_proxy_still_carries_the_requests(url):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        nowhere = f"http://127.0.0.1:{closed.getsockname()[1]}"
        claude = anthropic.Anthropic(api_key="dummy", base_url=nowhere, http_client=httpx2.Client(proxy=url))
        options = {"base_url": nowhere, "client_args": {"proxy": url}, "async_client_args": {"proxy": url}}
        gemini = rehit.wrap(genai.Client(api_key="dummy", vertexai=False, http_options=options))
        assert await PLAIN[0].ask(rehit.wrap(claude)) == REPLY
        assert gemini.models.generate_content(**gemini_fields()).text == REPLY
        assert (await gemini.aio.models.generate_content(**gemini_fields())).text == REPLY
    assert rehit.stats(gemini).requests == 2


async def test_a_users_aiohttp_session_is_kept_and_the_log_says_what_that_costs(url, received, caplog):
    async with aiohttp.ClientSession(headers={"x-own": "1"}) as session:
        options = genai.types.HttpOptions(base_url=url, aiohttp_client=session)
        client = rehit.wrap(genai.Client(api_key="dummy", vertexai=False, http_options=options))
        await client.aio.models.generate_content(**gemini_fields())
    assert received[0].headers["x-own"] == "1" and "cannot see its async calls" in caplog.text


def test_credentials_that_are_added_after_us_still_keep_scopes_apart(url, received):
    records = []
    for token in ("one", "two"):
        client = anthropic.Anthropic(base_url=url, credentials=lambda token=token, **_: AccessToken(token))
        client = rehit.wrap(client, on_usage=records.append)
        client.messages.create(**claude_fields())
        client.with_options(timeout=5).messages.create(**claude_fields())
    assert records[0].scope == records[1].scope != records[2].scope == records[3].scope
    assert [request.headers["authorization"] for request in received[1:3]] == ["Bearer one", "Bearer two"]


class CutShort(httpx2.SyncByteStream, httpx2.AsyncByteStream):
    def __iter__(self):
        yield b'{"error":'
        raise httpx2.RemoteProtocolError("cut")

    async def __aiter__(self):
        for chunk in self:
            yield chunk


async def test_error_whose_body_is_cut_keeps_its_status():
    def refuse(_):
        return httpx2.Response(429, headers=JSON, stream=CutShort())

    with pytest.raises(anthropic.RateLimitError):
        claude_over(refuse).messages.create(**claude_fields())
    client = claude_over(refuse, anthropic.AsyncAnthropic)
    with pytest.raises(anthropic.RateLimitError):
        await client.messages.create(**claude_fields())
    assert (rehit.stats(client).requests, rehit.stats(client).last.status) == (1, 429)
