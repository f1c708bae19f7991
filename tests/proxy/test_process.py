import asyncio
import re
import signal
import sys
from contextlib import asynccontextmanager
from subprocess import PIPE

import pytest
from proxy_rig import (
    ANSWER,
    FIRST_EVENT,
    HELLO,
    STREAM_HEAD,
    ask,
    chunk,
    ledger_rows,
    providing,
    read_chunk,
    read_head,
    read_message,
    request,
    sending,
)

from rehit.wire.codings import zstd

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")


@asynccontextmanager
async def serving(folder, *flags):
    async with providing() as provider:
        command = ["-m", "rehit", "serve", "--port=0", f"--data-dir={folder}", f"--upstream=anthropic={provider.url}"]
        process = await asyncio.create_subprocess_exec(
            sys.executable, *command, *flags, stdout=PIPE, stderr=PIPE, cwd=folder
        )
        try:
            yield provider, re.search(r"http://\S+", (await process.stdout.readline()).decode())[0], process
        finally:
            if process.returncode is None:
                process.kill()
            await process.communicate()


async def start_draining(process):
    process.send_signal(signal.SIGTERM)
    await process.stderr.readuntil(b"open calls")


async def test_sigterm_lets_open_calls_finish_and_flushes_the_ledger(tmp_path):
    finish = asyncio.Event()

    async def stream(_, writer):
        writer.write(STREAM_HEAD + chunk(FIRST_EVENT))
        await finish.wait()
        writer.write(chunk(b""))

    head = request(headers=[("Expect", "100-continue")]).removesuffix(HELLO)
    async with serving(tmp_path) as (provider, url, process):
        provider.reply = stream
        async with sending(url, request()) as (streaming, _), sending(url, head) as (uploading, upload):
            await streaming.readuntil(chunk(FIRST_EVENT))
            await read_head(uploading)
            await start_draining(process)
            with pytest.raises(ConnectionRefusedError):
                await ask(url)
            finish.set()
            upload.write(HELLO)
            assert await read_chunk(streaming) == b""
            assert (await read_message(uploading)).body == FIRST_EVENT
            assert await process.wait() == 0
    assert [row["input_tokens"] for row in ledger_rows(tmp_path)] == [7, 7]


@pytest.mark.parametrize("flags", [(), ("--drain-seconds=0.05",)], ids=["second signal", "time is up"])
async def test_drain_that_is_cut_short_still_records_the_call(tmp_path, flags):
    async with serving(tmp_path, *flags) as (provider, url, process):
        provider.reply = STREAM_HEAD + chunk(FIRST_EVENT)
        async with sending(url, request()) as (reader, _):
            await reader.readuntil(chunk(FIRST_EVENT))
            await start_draining(process)
            if not flags:
                process.send_signal(signal.SIGINT)
            assert await reader.read() == b""
            assert await process.wait() == 0
            assert b"Traceback" not in await process.stderr.read()
    assert [row["input_tokens"] for row in ledger_rows(tmp_path)] == [7]


async def test_log_that_nobody_reads_does_not_stop_traffic(tmp_path):
    async with serving(tmp_path) as (_, url, process), sending(url, b"") as (reader, writer):
        for _ in range(1500):
            writer.write(request("/v1/files/" + "a" * 200))
            assert (await read_message(reader)).status == 200
        assert b"200 POST /v1/files/aaa" in await process.stderr.readline()


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
async def test_bombs_and_extreme_nesting_do_not_end_a_proxy_with_capped_memory(tmp_path):
    import resource

    nested = HELLO.replace(b'"hello"', b"[" * 5_000_000 + b"]" * 5_000_000)
    async with serving(tmp_path) as (provider, url, process):
        resource.prlimit(process.pid, resource.RLIMIT_DATA, (2**29, 2**29))
        bomb = request(body=zstd.compress(bytes(2**24)) * 1000, headers=[("Content-Encoding", "zstd")])
        assert [(await ask(url, bomb)).status for _ in range(5)] == [413] * 5
        assert (await ask(url, request(body=nested))).body == ANSWER
        assert provider.requests[0].body == nested
