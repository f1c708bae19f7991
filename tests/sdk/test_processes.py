"""Imports, types, stores, threads, forks and fresh processes."""

import json
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import anthropic
import pytest
from simulated import user
from wrapping import PLAIN, REPLY, SLOTS, Sdk, bodies, claude_fields

import rehit
from rehit.report.summary import summarise
from rehit.store.memory import MemoryStore

CLAUDE = PLAIN[0]
needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="this system has no fork")

# The parent only imports, so each child starts with an engine, a secret and a store of its own.
FIFTY = """
import os, sys
import anthropic, rehit
from rehit.providers.prices import preload
from wrapping import SLOTS, claude_fields

preload(), rehit.wrap
bare = anthropic.Anthropic(base_url=sys.argv[1], api_key="dummy")
bare.messages
for number in range(50):
    if os.fork() == 0:
        client = rehit.wrap(bare, profile="anthropic", slots=SLOTS, store="memory")
        client.messages.create(**claude_fields(f"user {number}"))
        print(rehit.stats(client).hit_rate, flush=True)
        os._exit(0)
    os.wait()
"""
FORKS = """
import os, sys, threading
import anthropic, httpx2, rehit
from wrapping import SLOTS, claude_fields

def answer(request):
    return httpx2.Response(200, json={"content": [], "usage": {"input_tokens": 3, "output_tokens": 1}})

http = httpx2.Client(transport=httpx2.MockTransport(answer))
client = rehit.wrap(anthropic.Anthropic(api_key="dummy", http_client=http), slots=SLOTS)
client.messages.create(**claude_fields())
busy = threading.Thread(target=lambda: [client.messages.create(**claude_fields(n)) for n in range(100)])
busy.start()
for number in range(10):
    if os.fork() == 0:
        client.messages.create(**claude_fields(f"child {number}"))
        os._exit(0)
    os.wait()
busy.join()
"""
ONE_TURN = """
import json, sys
import anthropic, rehit
from rehit.store.layouts import SqliteStore

url, folder, kind, fields = sys.argv[1:]
store = folder if kind == "folder" else SqliteStore(folder)
client = anthropic.Anthropic(base_url=url, api_key="dummy")
client = rehit.wrap(client, profile="anthropic", slots=["tag:profile"], rewrite_signed=True, store=store)
reply = client.messages.create(**json.loads(fields))
print(json.dumps({"content": reply.to_dict()["content"], "changes": rehit.stats(client).last.changes}))
"""
TYPED = """
import anthropic, rehit
reveal_type(rehit.wrap(anthropic.AsyncAnthropic(), slots=["tag:a"]))
reveal_type(rehit.stats(1).hit_rate)
rehit.wrap(anthropic.Anthropic(), mode="fast")
"""


def python(*arguments):
    environment = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[1])}
    ran = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, env=environment, timeout=120)
    assert ran.stdout or not ran.returncode, ran.stderr
    return ran.stdout


def test_importing_loads_nothing_else_and_the_library_needs_no_sdk():
    code = "import sys; before = set(sys.modules); import rehit; print(*set(sys.modules) - before); rehit.wrap"
    first, second = python("-c", code + "; print(*sys.modules)").splitlines()
    assert [name for name in first.split() if name.partition(".")[0] not in sys.stdlib_module_names] == ["rehit"]
    assert not {"anthropic", "openai", "google.genai", "httpx2", "aiohttp", "pydantic"} & set(second.split())


def test_every_exported_name_exists():
    assert all(getattr(rehit, name).__name__ == name for name in rehit.__all__)


def test_a_type_checker_sees_the_clients_own_type(request):
    cache = request.config.rootpath / ".mypy_cache"
    said = python("-m", "mypy", "--strict", "--cache-dir", str(cache), "-c", TYPED)
    assert '"anthropic._client.AsyncAnthropic"' in said and 'float | None"' in said
    assert 'Argument "mode"' in said and "Found 1 error" in said


@needs_fork
def test_fifty_fresh_processes_send_one_prefix_from_their_first_request(url, received):
    first, *others = map(float, python("-c", FIFTY, url).split())
    assert len({json.dumps(body["system"][0]) for body in bodies(received)}) == 1
    assert first == 0 and len(others) == 49 and min(others) > 0.95


@needs_fork
def test_children_forked_from_a_busy_process_work_and_write_to_its_ledger(data_dir):
    python("-c", FORKS)
    assert summarise(data_dir).requests == 111


def test_threads_share_a_client_and_each_request_keeps_its_own_values(url, received):
    client = rehit.wrap(CLAUDE.client(url), profile="anthropic", slots=SLOTS)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda number: client.messages.create(**claude_fields(f"u{number}x")), range(40)))
    assert rehit.stats(client).requests == 40
    for number in range(40):
        (body,) = [request.body for request in received if b"u%dx" % number in request.body]
        assert b"Name: u%dx" % number in body and b"Hi from u%dx" % number in body


@pytest.mark.parametrize("store", ["memory", None])
async def test_no_thread_is_started_and_memory_needs_no_disk(store, url, tmp_path, monkeypatch):
    monkeypatch.setattr(threading.Thread, "start", lambda thread: pytest.fail("a thread was started"))
    client = rehit.wrap(CLAUDE.client(url), profile="anthropic", slots=SLOTS, store=store)
    assert await CLAUDE.ask(client) == REPLY
    assert any(tmp_path.iterdir()) == (store is None)


async def test_a_folder_that_cannot_be_written_costs_one_warning(url, data_dir, caplog):
    data_dir.touch()  # Unlike permissions, a file in the way also stops root.
    for name in ("Ann", "Bo"):
        client = rehit.wrap(CLAUDE.client(url), profile="anthropic", slots=SLOTS)
        await CLAUDE.ask(client, name)
    assert rehit.stats(client).hit_rate > 0.9 and len(caplog.records) == 1


@pytest.mark.parametrize("store", ["memory", MemoryStore(), None], ids=["memory", "object", "unwritable"])
def test_rewriting_signed_conversations_asks_for_a_durable_store(store, data_dir):
    data_dir.touch()
    with pytest.raises(rehit.UserError, match="rewrite_signed=True needs a durable store"):
        rehit.wrap(anthropic.Anthropic(api_key="dummy"), rewrite_signed=True, store=store)


@pytest.mark.parametrize("kind", ["folder", "object"])
def test_another_process_continues_a_rewritten_signed_conversation(kind, url, data_dir):
    fields = claude_fields() | {"model": "claude-opus-5-6"}
    first = json.loads(python("-c", ONE_TURN, url, str(data_dir), kind, json.dumps(fields)))
    fields["messages"] += [{"role": "assistant", "content": first["content"]}, user("And then?")]
    second = json.loads(python("-c", ONE_TURN, url, str(data_dir), kind, json.dumps(fields)))
    assert "moved-declared" in first["changes"] and "kept-layout" in second["changes"]


async def test_an_async_client_keeps_a_users_store_off_the_event_loop(url):
    class Remote(MemoryStore):
        durable = True

        def load(self, keys):
            threads.append(threading.current_thread())
            return super().load(keys)

    threads = []
    client = rehit.wrap(Sdk("anthropic", True, False).client(url), profile="anthropic", store=Remote())
    await client.messages.create(**claude_fields() | {"model": "claude-opus-5-6"})
    assert threads and threading.current_thread() not in threads
