import gzip
import os
import zlib

import brotli
import pytest
from proxy_rig import ANSWER, HELLO, ask, chunk, ledger_rows, proxied, request, response

from rehit.proxy import bodies
from rehit.wire.codings import Decoder, TooLargeError, UndecodableError, decode, zstd

COMPRESS = {
    "gzip": gzip.compress,
    "deflate": zlib.compress,
    "br": lambda data: brotli.compress(data, quality=4),
    "zstd": zstd.compress,
}
EVERY_CODING = pytest.mark.parametrize("coding", COMPRESS)


@EVERY_CODING
@pytest.mark.parametrize("size", [1, 1000, 10**7])
def test_decoding_does_not_depend_on_how_the_bytes_arrive(coding, size):
    text = os.urandom(40_000) + bytes(2**20 - 40_000)
    packed, decoder = COMPRESS[coding](text), Decoder(coding)
    pieces = [piece for at in range(0, len(packed), size) for piece in decoder.feed(packed[at : at + size])]
    assert b"".join(pieces) == text
    assert decoder.complete


@pytest.mark.parametrize("coding", ["gzip", "zstd"])
def test_several_members_are_one_body(coding):
    assert decode(COMPRESS[coding](b"one ") + COMPRESS[coding](b"two"), coding, 100) == b"one two"


@EVERY_CODING
def test_truncated_or_oversized_body_is_not_decoded(coding):
    with pytest.raises(UndecodableError):
        decode(COMPRESS[coding](HELLO)[:-3], coding, 1000)
    with pytest.raises(TooLargeError):
        decode(COMPRESS[coding](HELLO), coding, len(HELLO) - 1)


@EVERY_CODING
async def test_compressed_exchange_is_read_and_relayed_as_it_is(tmp_path, coding):
    sent, answer, header = COMPRESS[coding](HELLO), COMPRESS[coding](ANSWER), [("Content-Encoding", coding)]
    async with proxied(tmp_path) as (provider, url):
        provider.reply = response(answer, headers=header)
        got = await ask(url, request(body=sent, headers=header))
    assert (provider.requests[0].body, provider.requests[0].header("content-encoding")) == (sent, coding)
    assert (got.body, got.header("content-encoding")) == (answer, coding)
    [row] = ledger_rows(tmp_path)
    assert (row["model"], row["input_tokens"]) == ("claude-sonnet-4-6", 43)


async def test_changed_body_goes_out_with_headers_that_describe_it(tmp_path):
    long = gzip.compress(HELLO.replace(b'"messages"', b'"system":"%s","messages"' % (b"Answer briefly. " * 2000)))
    async with proxied(tmp_path) as (provider, url):
        for _ in range(3):
            await ask(url, request(body=long, headers=[("Content-Encoding", "gzip")]))
    assert provider.requests[-1].header("content-encoding") is None
    assert "cache_control" in str(provider.requests[-1].json())


@pytest.mark.parametrize(
    ("coding", "body"),
    [("gzip", HELLO), ("lzma", b"\xfd7z"), ("identity", b"\xff{"), ("identity", b""), ("identity", b"[" * 500_000)],
    ids=["mislabelled", "unknown coding", "not JSON", "empty", "nested"],
)
async def test_unreadable_body_goes_out_as_it_came_and_is_counted(tmp_path, coding, body):
    async with proxied(tmp_path) as (provider, url):
        got = await ask(url, request(body=body, headers=[("Content-Encoding", coding)]))
    assert (provider.requests[0].body, provider.requests[0].header("content-encoding")) == (body, coding)
    assert got.header("x-rehit") == "changes=none; restraint=unreadable"
    assert ledger_rows(tmp_path)[0]["restraint"] == "unreadable"


async def test_undecodable_response_is_relayed_with_usage_unknown(tmp_path):
    async with proxied(tmp_path) as (provider, url):
        provider.reply = response(headers=[("Content-Encoding", "gzip")])
        assert (await ask(url)).body == ANSWER
    assert ledger_rows(tmp_path)[0]["input_tokens"] is None


async def test_declared_length_over_the_limit_gets_413_before_the_body_is_sent(tmp_path):
    async with proxied(tmp_path) as (provider, url):
        got = await ask(url, request(body=None, headers=[("Content-Length", 128 * 2**20 + 1)]))
    assert (got.status, got.json()["error"]["type"], provider.requests) == (413, "request_too_large", [])


async def test_body_that_expands_over_the_limit_gets_413(tmp_path):
    bomb = zstd.compress(bytes(2**24)) * 1000
    async with proxied(tmp_path) as (provider, url):
        got = await ask(url, request(body=bomb, headers=[("Content-Encoding", "zstd")]))
    assert (got.status, provider.requests) == (413, [])


@pytest.mark.parametrize(("path", "status"), [("/v1/messages", 413), ("/v1/files", 200)])
async def test_limit_holds_for_chunked_bodies_on_read_paths_only(tmp_path, monkeypatch, path, status):
    monkeypatch.setattr(bodies, "MAX_BODY", 1000)
    sent = request(path, None, [("Transfer-Encoding", "chunked")]) + chunk(bytes(1001)) + chunk(b"")
    async with proxied(tmp_path) as (_, url):
        assert (await ask(url, sent)).status == status
