import asyncio
import json
import logging
import socket
import sqlite3
from contextlib import closing

import pytest
from proxy_rig import (
    ANSWER,
    FIRST_EVENT,
    HELLO,
    STREAM_HEAD,
    ask,
    chunk,
    config_for,
    ledger_rows,
    proxied,
    read_chunk,
    read_head,
    read_message,
    request,
    response,
    sending,
)

from rehit.proxy import running
from rehit.proxy.process import allow_many_connections
from rehit.store.ledger_schema import LEDGER_FILE

BOTH_KINDS = pytest.mark.parametrize("path", ["/v1/messages", "/v1/files"])
GEMINI = "/v1beta/models/gemini-2.5-flash:generateContent"
LONG = json.dumps(
    {
        "model": "claude-sonnet-4-6",
        "max_tokens": 9,
        "system": "".join(f"Rule {n}: answer briefly and name your source.\n" for n in range(600)),
        "messages": [{"role": "user", "content": "hello"}],
    }
).encode()


@BOTH_KINDS
async def test_request_arrives_as_it_was_sent(tmp_path, path):
    target = f"{path}?beta=true&a=%2f+b&a=%7E&&c"
    headers = [("X-Api-Key", "k"), ("anthropic-beta", "a"), ("anthropic-beta", "b"), ("X-Name", "Zoë")]
    hops = [("Connection", "x-hop"), ("X-Hop", "1"), ("Proxy-Authorization", "Basic eA==")]
    async with proxied(tmp_path) as (provider, url):
        await ask(url, request(target, headers=headers + hops))
    [seen] = provider.requests
    assert (seen.line, seen.body) == (f"POST {target} HTTP/1.1", HELLO)
    assert seen.headers == [("Host", provider.url[7:]), *headers, ("Content-Length", str(len(HELLO)))]


async def test_get_keeps_its_escapes_and_gains_no_header(tmp_path):
    async with proxied(tmp_path) as (provider, url):
        await ask(url, request("/anthropic/v1/files/a%2Fb%7e//c", None, method="GET"))
    assert provider.requests[0].line == "GET /v1/files/a%2Fb%7e//c HTTP/1.1"
    assert [name for name, _ in provider.requests[0].headers] == ["Host"]


@BOTH_KINDS
@pytest.mark.parametrize("status", ["200 Fine", "307 Elsewhere", "429 Slow Down", "529 Overloaded"])
async def test_response_arrives_as_it_was_sent_and_is_not_acted_on(tmp_path, path, status):
    headers = [("Set-Cookie", "a=1"), ("Set-Cookie", "b=2"), ("Location", "/moved"), ("Date", "today")]
    async with proxied(tmp_path) as (provider, url):
        provider.reply = response(b"anything", status, headers)
        await ask(url, request(path))
        got = await ask(url, request(path))
    assert (got.line, got.body) == (f"HTTP/1.1 {status}", b"anything")
    assert [field for field in got.headers if field[0] != "x-rehit"] == [*headers, ("Content-Length", "8")]
    assert [seen.header("cookie") for seen in provider.requests] == [None, None]


async def test_long_error_is_relayed_whole(tmp_path):
    async with proxied(tmp_path) as (provider, url):
        provider.reply = response(b"0123456789" * 400_000, "400 Bad Request")
        assert (await ask(url)).body == b"0123456789" * 400_000


async def test_head_keeps_its_length_and_has_no_body(tmp_path):
    async with proxied(tmp_path) as (provider, url):
        provider.reply = b"HTTP/1.1 200 OK\r\nContent-Length: 12\r\n\r\n"
        async with sending(url, request("/v1/files/a", None, method="HEAD") * 2) as (reader, _):
            assert [(await read_head(reader)).header("content-length") for _ in range(2)] == ["12", "12"]


@BOTH_KINDS
async def test_headers_and_each_chunk_arrive_before_the_next_is_sent(tmp_path, path):
    pieces = asyncio.Queue()

    async def stream(_, writer):
        writer.write(STREAM_HEAD)
        for _ in range(3):
            writer.write(chunk(await pieces.get()))

    async with proxied(tmp_path) as (provider, url), sending(url, request(path)) as (reader, _):
        provider.reply = stream
        assert (await read_head(reader)).status == 200
        for piece in (b"data: \xf0\x9f", b"\x98\x80\n\n", b""):
            pieces.put_nowait(piece)
            assert await read_chunk(reader) == piece


async def test_upload_reaches_the_upstream_before_it_has_ended(tmp_path):
    first = asyncio.Future()

    async def serve(reader, writer):
        await read_head(reader)
        first.set_result(await read_chunk(reader))
        writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        config = config_for(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}", tmp_path)
        start = request("/v1/files", None, [("Transfer-Encoding", "chunked")]) + chunk(b"part one")
        async with running(config) as url, sending(url, start):
            assert await first == b"part one"


@BOTH_KINDS
async def test_caller_that_expects_100_is_invited_to_send(tmp_path, path):
    head = request(path, headers=[("Expect", "100-continue")]).removesuffix(HELLO)
    async with proxied(tmp_path) as (provider, url), sending(url, head) as (reader, writer):
        assert (await read_head(reader)).status == 100
        writer.write(HELLO)
        assert (await read_message(reader)).body == ANSWER
    assert provider.requests[0].header("expect") is None


@pytest.mark.parametrize("head", [STREAM_HEAD, STREAM_HEAD.replace(b"200 OK", b"429 No")])
async def test_cut_stream_looks_cut_and_loses_no_byte(tmp_path, head):
    async def cut(_, writer):
        writer.write(head + chunk(FIRST_EVENT) + b"ff\r\ndata: half")
        writer.close()

    async with proxied(tmp_path) as (provider, url), sending(url, request()) as (reader, _):
        provider.reply = cut
        await read_head(reader)
        received = b""
        with pytest.raises(asyncio.IncompleteReadError):
            while data := await read_chunk(reader):
                received += data
    assert received == FIRST_EVENT + b"data: half"
    assert ledger_rows(tmp_path)[0]["input_tokens"] == 7


async def test_stream_that_turns_malformed_looks_cut(tmp_path):
    relayed = asyncio.Event()

    async def garble(_, writer):
        writer.write(STREAM_HEAD + chunk(FIRST_EVENT))
        await relayed.wait()
        writer.write(b"no chunk size\r\n")

    async with proxied(tmp_path) as (provider, url), sending(url, request()) as (reader, _):
        provider.reply = garble
        await read_head(reader)
        assert await read_chunk(reader) == FIRST_EVENT
        relayed.set()
        assert await reader.read() == b""
    assert ledger_rows(tmp_path)[0]["input_tokens"] == 7


async def test_body_shorter_than_its_length_looks_cut(tmp_path):
    async def cut(_, writer):
        writer.write(response()[:-9])
        writer.close()

    async with proxied(tmp_path) as (provider, url):
        provider.reply = cut
        with pytest.raises(asyncio.IncompleteReadError) as cut_short:
            await ask(url)
    assert cut_short.value.partial == ANSWER[:-9]
    assert ledger_rows(tmp_path)[0]["input_tokens"] is None


@pytest.mark.parametrize(("start", "status"), [(b"", 0), (STREAM_HEAD + chunk(FIRST_EVENT), 200)])
async def test_caller_that_leaves_cancels_the_upstream_call(tmp_path, start, status):
    asked, hung_up = asyncio.Event(), asyncio.Event()

    async def think(reader, writer):
        writer.write(start)
        asked.set()
        await reader.read()
        hung_up.set()

    async with proxied(tmp_path) as (provider, url):
        provider.reply = think
        async with sending(url, request()) as (reader, _):
            await (reader.readuntil(FIRST_EVENT) if start else asked.wait())
        await hung_up.wait()
    assert [row["status"] for row in ledger_rows(tmp_path)] == [status]


async def test_upstream_may_be_silent_for_a_quarter_of_an_hour(tmp_path, monkeypatch):
    loop = asyncio.get_running_loop()
    asked, answer = asyncio.Event(), asyncio.Event()
    timers = []
    call_at = loop.call_at

    def noting_call_at(when, *arguments, **context):
        timers.append(timer := call_at(when, *arguments, **context))
        return timer

    async def think(_, writer):
        asked.set()
        await answer.wait()
        writer.write(response())

    async with proxied(tmp_path) as (provider, url), sending(url, b"") as (reader, writer):
        provider.reply = think
        monkeypatch.setattr(loop, "call_at", noting_call_at)
        writer.write(request())
        await asked.wait()
        assert [timer for timer in timers if not timer.cancelled() and timer.when() < loop.time() + 960] == []
        answer.set()
        assert (await read_message(reader)).body == ANSWER


async def test_a_thousand_streams_are_open_at_once(tmp_path):
    allow_many_connections()
    everyone = asyncio.Barrier(1000)

    async def stream(_, writer):
        writer.write(STREAM_HEAD + chunk(FIRST_EVENT))
        await everyone.wait()
        writer.write(chunk(b""))

    async with proxied(tmp_path) as (provider, url):
        provider.reply = stream
        answers = await asyncio.gather(*(ask(url) for _ in range(1000)))
    assert {answer.body for answer in answers} == {FIRST_EVENT}
    assert len(ledger_rows(tmp_path)) == 1000


async def test_changed_request_is_named_in_the_header_the_ledger_and_the_log(tmp_path, caplog):
    caplog.set_level(logging.INFO, "rehit")
    async with proxied(tmp_path) as (provider, url):
        answers = [await ask(url, request(body=LONG, headers=[("Content-MD5", "x")])) for _ in range(3)]
    assert b"cache_control" in provider.requests[-1].body
    assert provider.requests[-1].header("content-md5") is None
    assert "marked" in answers[-1].header("x-rehit")
    assert "marked" in ledger_rows(tmp_path)[-1]["changes"]
    assert len(caplog.messages) == 3
    assert "43 in (93% read, 0 written), 5 out" in caplog.messages[-1]


async def test_refused_change_is_followed_by_the_original(tmp_path):
    async def refuse_markers(_, writer):
        refusal = response(b'{"error":{"message":"cache_control: Extra inputs are not permitted"}}', "400 Bad Request")
        writer.write(refusal if b"cache_control" in provider.requests[-1].body else response())

    async with proxied(tmp_path) as (provider, url):
        provider.reply = refuse_markers
        answers = [await ask(url, request(body=LONG)) for _ in range(3)]
    assert [answer.body for answer in answers] == [ANSWER] * 3
    assert [seen.body == LONG for seen in provider.requests].count(False) == 1


@pytest.mark.parametrize(
    ("path", "field", "value"),
    [("/v1/messages", "type", "api_error"), ("/v1/responses", "type", "server_error"), (GEMINI, "code", 502)],
)
async def test_unreachable_upstream_gives_502_in_the_providers_shape(tmp_path, caplog, path, field, value):
    caplog.set_level(logging.DEBUG)
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        async with running(
            config_for(f"http://127.0.0.1:{not_listening.getsockname()[1]}", tmp_path, "litellm")
        ) as url:
            got = await ask(url, request(f"{path}?key=SECRET"))
    assert (got.status, got.json()["error"][field]) == (502, value)
    assert "connection refused" in got.json()["error"]["message"]
    assert "SECRET" not in caplog.text + got.body.decode()
    assert len(ledger_rows(tmp_path)) == 1


async def test_websocket_upgrade_gets_426(tmp_path):
    upgrade = [("Connection", "Upgrade"), ("Upgrade", "websocket")]
    async with proxied(tmp_path, profile="openai") as (provider, url):
        assert (await ask(url, request("/v1/responses", None, upgrade, "GET"))).status == 426
    assert provider.requests == []


async def test_offer_of_http2_is_ignored(tmp_path):
    offer = [("Connection", "Upgrade, HTTP2-Settings"), ("Upgrade", "h2c"), ("HTTP2-Settings", "AAMAAABk")]
    async with proxied(tmp_path) as (provider, url):
        assert (await ask(url, request(headers=offer))).body == ANSWER
    assert (provider.requests[0].body, provider.requests[0].header("upgrade")) == (HELLO, None)


async def test_headers_that_are_not_utf8_do_not_break_the_call(tmp_path):
    latin1 = [("X-Title", "caf\udce9")]
    async with proxied(tmp_path) as (provider, url):
        provider.reply = response(headers=latin1)
        assert (await ask(url, request(headers=latin1))).body == ANSWER


async def test_unusable_data_folder_costs_no_traffic(tmp_path, caplog):
    (tmp_path / "file").touch()
    async with proxied(tmp_path / "file" / "data") as (_, url):
        assert (await ask(url, request(body=LONG))).body == ANSWER
    assert "layouts will not outlive this process" in caplog.text


@pytest.mark.parametrize(("retention_days", "rows"), [(None, 2), (30, 1)])
async def test_retention_setting_deletes_old_ledger_rows(tmp_path, retention_days, rows):
    async with proxied(tmp_path) as (_, url):
        await ask(url)
    with closing(sqlite3.connect(tmp_path / LEDGER_FILE, isolation_level=None)) as ledger:
        ledger.execute("UPDATE requests SET time = time - 31 * 86400")
    async with proxied(tmp_path, retention_days=retention_days) as (_, url):
        await ask(url)
    assert len(ledger_rows(tmp_path)) == rows
