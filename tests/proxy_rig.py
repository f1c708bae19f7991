"""Both ends of the proxy as raw sockets, so that no HTTP library can tidy up what the tests look at."""

import asyncio
import json
import sqlite3
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

from rehit.config import Config
from rehit.policy import Policy, Upstream
from rehit.proxy import running
from rehit.store.ledger_schema import LEDGER_FILE

PATIENCE = 20
HELLO = b'{"model": "claude-sonnet-4-6",  "max_tokens":9,"messages":[{"role":"user","content":"hello"}]}'
ANSWER = b'{"content":[],"usage":{"input_tokens":3,"cache_read_input_tokens":40,"output_tokens":5}}'
STREAM_HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"
FIRST_EVENT = b'data: {"type":"message_start","message":{"usage":{"input_tokens":7,"output_tokens":1}}}\n\n'


@dataclass
class Message:
    line: str
    headers: list[tuple[str, str]]
    body: bytes = b""

    @property
    def status(self):
        return int(self.line.split()[1])

    def header(self, name):
        return next((value for key, value in self.headers if key.lower() == name), None)

    def json(self):
        return json.loads(self.body)


def chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


def serialised(line, headers, body):
    length = [] if body is None else [("Content-Length", len(body))]
    head = "".join(f"{name}: {value}\r\n" for name, value in [*headers, *length])
    return f"{line}\r\n{head}\r\n".encode(errors="surrogateescape") + (body or b"")


def response(body=ANSWER, status="200 OK", headers=(("Content-Type", "application/json"),)):
    return serialised(f"HTTP/1.1 {status}", headers, body)


def request(path="/v1/messages", body=HELLO, headers=(), method="POST", host="localhost"):
    return serialised(f"{method} {path} HTTP/1.1", [("Host", host), *headers], body)


async def read_head(reader):
    line, *fields = (await reader.readuntil(b"\r\n\r\n")).decode(errors="surrogateescape").split("\r\n")[:-2]
    return Message(line, [tuple(field.split(": ", 1)) for field in fields])


async def read_chunk(reader):
    return (await reader.readexactly(int(await reader.readuntil(b"\r\n"), 16) + 2))[:-2]


async def read_message(reader):
    message = await read_head(reader)
    if message.header("transfer-encoding"):
        while data := await read_chunk(reader):
            message.body += data
    else:
        message.body = await reader.readexactly(int(message.header("content-length") or 0))
    return message


class Provider:
    """Answers with `reply`: bytes, or a coroutine function that takes the connection's reader and writer."""

    def __init__(self):
        self.requests = []
        self.reply = response()
        self.url = ""

    async def serve(self, reader, writer):
        with closing(writer), suppress(asyncio.IncompleteReadError, ConnectionError):
            while not writer.is_closing():
                self.requests.append(await read_message(reader))
                if callable(self.reply):
                    await self.reply(reader, writer)
                else:
                    writer.write(self.reply)


@asynccontextmanager
async def providing(tls=None):
    provider = Provider()
    with closing(await asyncio.start_server(provider.serve, "127.0.0.1", 0, ssl=tls, backlog=2048)) as server:
        provider.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        async with asyncio.timeout(3 * PATIENCE):
            yield provider


def config_for(url, data_dir, profile="anthropic", mode="optimize", **settings):
    upstreams = (Upstream(name=profile, profile=profile, url=url),)
    return Config(port=0, data_dir=data_dir, upstreams=upstreams, policy=Policy(mode=mode), **settings)


@asynccontextmanager
async def proxied(data_dir, **settings):
    async with providing() as provider, running(config_for(provider.url, data_dir, **settings)) as url:
        yield provider, url


@asynccontextmanager
async def sending(url, data, tls=None):
    parts = urlsplit(url)
    reader, writer = await asyncio.open_connection(parts.hostname, parts.port, ssl=tls)
    with closing(writer):
        writer.write(data)
        async with asyncio.timeout(PATIENCE):
            yield reader, writer


async def ask(url, data=None, tls=None):
    async with sending(url, data or request(), tls) as (reader, _):
        return await read_message(reader)


def ledger_rows(data_dir):
    with closing(sqlite3.connect(data_dir / LEDGER_FILE)) as connection:
        connection.row_factory = sqlite3.Row
        return [dict(row) for row in connection.execute("SELECT * FROM requests ORDER BY id")]
