"""Faults of the data folder, met by the real proxy."""

import json
import signal
import sqlite3
import sys
from contextlib import asynccontextmanager, closing, contextmanager
from time import time

import aiohttp
import pytest
from conversing import DROP_BLOCK, Result, Talk, instructions

from rehit.config import Config
from rehit.policy import Policy, Upstream
from rehit.proxy import running
from rehit.simulator import serving
from rehit.simulator.signatures import BINDING_BETA
from rehit.store.layouts import LAYOUTS_FILE
from rehit.store.ledger_schema import LEDGER_FILE

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX limits and renaming of open files")
FILES = (LAYOUTS_FILE, LEDGER_FILE)


@asynccontextmanager
async def proxy(folder):
    received = []
    async with serving(received=received) as provider, aiohttp.ClientSession() as session:
        upstreams = (Upstream(name="anthropic", profile="anthropic", url=provider),)
        async with running(
            Config(port=0, data_dir=folder, upstreams=upstreams, policy=Policy(rewrite_signed=True))
        ) as url:

            async def say(talk, words, **fields):
                path, body = talk.request(words, **fields)
                received.clear()
                headers = {"x-api-key": talk.key, "anthropic-beta": BINDING_BETA}
                async with session.post(url + path, json=body, headers=headers) as response:
                    sent = [each.body for each in received]
                    result = Result(response.status, await response.read(), sent, response.headers["x-rehit"])
                if result.status == 200:
                    talk.hear(words, json.loads(result.body))
                return result

            yield say


def new_talk(**fields):
    return Talk(system=instructions(time()), **fields)


@contextmanager
def full(folder):
    """No file may grow, so each write fails as it does on a full disk."""
    import resource

    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


@contextmanager
def locked(folder):
    with closing(sqlite3.connect(folder / FILES[0])) as first, closing(sqlite3.connect(folder / FILES[1])) as second:
        first.execute("BEGIN EXCLUSIVE")
        second.execute("BEGIN EXCLUSIVE")
        yield


def damage(folder):
    for name in FILES:
        for path in folder.glob(f"{name}*"):
            path.unlink()
        (folder / name).write_bytes(b"not a database" * 1000)


@pytest.mark.parametrize("fault", [full, locked])
@pytest.mark.parametrize("fields", [{}, {"thinking": DROP_BLOCK}])
async def test_store_that_takes_no_writes_costs_only_new_savings(tmp_path, fault, fields):
    old, new = new_talk(), new_talk()
    async with proxy(tmp_path) as say:
        assert (await say(old, "Before")).moved
        with fault(tmp_path):
            during = [await say(talk, f"During {turn}", **fields) for turn in range(4) for talk in (old, new)]
            fresh = await say(new_talk(), "Also during")
        assert [(result.is_whole, result.moved) for result in during] == [(True, True), (True, False)] * 4
        assert fresh.is_whole and not fresh.moved
        assert (await say(new_talk(), "Afterwards")).moved
    async with proxy(tmp_path) as say:
        assert [(await say(talk, "Restarted", **fields)).is_whole for talk in (old, new)] == [True, True]


@pytest.mark.parametrize("fields", [{}, {"thinking": DROP_BLOCK}])
async def test_databases_damaged_under_a_running_proxy_lose_no_active_conversation(tmp_path, fields):
    talk = new_talk()
    async with proxy(tmp_path) as say:
        assert (await say(talk, "Before")).moved
        damage(tmp_path)
        assert (await say(talk, "Afterwards", **fields)).is_whole
        assert (await say(new_talk(), "Another")).is_whole
    async with proxy(tmp_path) as say:
        assert (await say(talk, "Restarted", **fields)).is_whole
    assert list(tmp_path.glob(f"{LAYOUTS_FILE}.damaged-*"))


async def test_layouts_lost_between_runs_break_a_moved_conversation_loudly_and_no_other(tmp_path):
    moved = new_talk()
    async with proxy(tmp_path) as say:
        assert (await say(moved, "Before")).moved
    damage(tmp_path)
    async with proxy(tmp_path) as say:
        refused = await say(moved, "Afterwards")
        assert refused.status == 400 and b"bound to a different conversation" in refused.body
        another = await say(new_talk(key="key-two"), "Another")
        assert another.moved, another.restraint


async def test_folder_that_cannot_be_made_moves_no_bound_text(tmp_path):
    (tmp_path / "file").touch()
    talk = new_talk()
    async with proxy(tmp_path / "file" / "data") as say:
        results = [await say(talk, f"Question {turn}") for turn in range(2)]
    assert all(result.is_whole and not result.moved for result in results)
