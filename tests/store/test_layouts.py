import multiprocessing
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from rehit.steps import StoreError
from rehit.store.layouts import LAYOUTS_FILE, SqliteStore
from rehit.store.memory import MemoryStore

DAY = 86400


@pytest.fixture(params=["sqlite", "memory"])
def store(request, tmp_path):
    with closing(SqliteStore(tmp_path) if request.param == "sqlite" else MemoryStore()) as store:
        yield store


def run_python(script, *arguments):
    return subprocess.run([sys.executable, "-c", script, *map(str, arguments)], capture_output=True, text=True)


def test_first_value_wins_unless_replaced(store):
    assert store.save({b"a": b"1"}) == {b"a": b"1"}
    assert store.save({b"a": b"2", b"b": b""}, sync=True) == {b"a": b"1", b"b": b""}
    assert store.save({b"a": b"3"}, replace=True) == {b"a": b"3"}
    assert store.load([b"a", b"b", b"missing"]) == {b"a": b"3", b"b": b""}


@pytest.mark.parametrize("count", [0, 3, 257, 40_000])
def test_any_number_of_keys_loads(store, count):
    rows = {b"%d" % number: b"v%d" % number for number in range(count)}
    store.save(rows)
    assert store.load(list(rows)) == rows


def test_racing_threads_agree_on_one_value(store):
    with ThreadPoolExecutor(8) as pool:
        held = pool.map(lambda number: store.save({b"key": b"%d" % number})[b"key"], range(64))
    assert len(set(held)) == 1


def test_full_memory_store_forgets_the_row_saved_longest_ago():
    store = MemoryStore(max_rows=2)
    for key in (b"a", b"b", b"a", b"c"):
        store.save({key: b""})
    assert set(store.load([b"a", b"b", b"c"])) == {b"a", b"c"}


def test_saved_row_survives_a_kill(tmp_path):
    script = """
import os, sys
from rehit.store.layouts import SqliteStore
store = SqliteStore(sys.argv[1])
store.save({b"a": b"1"})
os.kill(os.getpid(), 9)
"""
    assert run_python(script, tmp_path).returncode == -9
    assert SqliteStore(tmp_path).load([b"a"]) == {b"a": b"1"}


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_forked_children_and_their_parent_share_the_store(tmp_path):
    store = SqliteStore(tmp_path)
    keys = [b"%d" % number for number in range(4)]
    children = [multiprocessing.get_context("fork").Process(target=store.save, args=({key: key},)) for key in keys]
    for child in children:
        child.start()
    for child in children:
        child.join()
    assert store.load(keys) == dict(zip(keys, keys, strict=True))


def test_rows_go_thirty_days_after_their_last_save(tmp_path):
    now = 100 * DAY - 1
    store = SqliteStore(tmp_path, clock=lambda: now)
    old = {b"old%d" % number: b"" for number in range(1000)}

    def keep_busy():
        for _ in range(400):
            store.save({b"busy": b""})

    store.save(old | {b"renewed": b"1"})
    now += 30 * DAY
    store.save({b"renewed": b"2"})
    keep_busy()
    assert store.load(list(old)) == old
    now += DAY
    keep_busy()
    assert store.load([*old, b"renewed"]) == {b"renewed": b"1"}


@pytest.mark.parametrize("opened_first", [True, False])
def test_lock_fails_saves_is_logged_once_and_passes(tmp_path, caplog, opened_first):
    store = SqliteStore(tmp_path) if opened_first else None
    with closing(sqlite3.connect(tmp_path / LAYOUTS_FILE)) as other:
        other.execute("BEGIN EXCLUSIVE")
        store = store or SqliteStore(tmp_path)
        for _ in range(20):
            with pytest.raises(StoreError, match="locked"):
                store.save({b"a": b"1"})
    assert len(caplog.records) == 1
    assert store.save({b"a": b"2"}) == {b"a": b"2"}


def test_full_disk_fails_saves_until_there_is_room(tmp_path):
    script = """
import resource, sys
from rehit.steps import Save
from rehit.store.layouts import SqliteStore
store = SqliteStore(sys.argv[1])
store.save({b"a": b"1"})
before = resource.getrlimit(resource.RLIMIT_FSIZE)
resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, before[1]))
assert Save({b"big": bytes(500_000)}, sync=True).run(store) is None
assert store.load([b"a", b"big"]) == {b"a": b"1"}
resource.setrlimit(resource.RLIMIT_FSIZE, before)
assert Save({b"big": bytes(500_000)}).run(store)
"""
    result = run_python(script, tmp_path)
    assert result.returncode == 0, result.stderr


def test_damaged_file_is_set_aside_and_a_new_one_begun(tmp_path):
    (tmp_path / LAYOUTS_FILE).write_bytes(b"not a database" * 500)
    assert SqliteStore(tmp_path).save({b"a": b"1"}) == {b"a": b"1"}
    (aside,) = tmp_path.glob("*.damaged-*")
    assert aside.read_bytes() == b"not a database" * 500


def test_damage_deep_in_the_file_fails_one_load_then_passes(tmp_path):
    rows = {b"%d" % number: bytes(100) for number in range(2000)}
    with closing(SqliteStore(tmp_path)) as store:
        store.save(rows)
    with (tmp_path / LAYOUTS_FILE).open("r+b") as file:
        file.seek(40960)
        file.write(b"\xff" * 40960)
    store = SqliteStore(tmp_path)
    with pytest.raises(StoreError, match="malformed"):
        store.load(list(rows))
    assert store.save({b"0": b"new"}) == {b"0": b"new"}


def test_store_follows_a_file_that_was_replaced(tmp_path):
    first = SqliteStore(tmp_path / "data")
    (tmp_path / "data").rename(tmp_path / "old")
    second = SqliteStore(tmp_path / "data")
    first.save({b"a": b"1"})
    assert second.load([b"a"]) == {b"a": b"1"}
