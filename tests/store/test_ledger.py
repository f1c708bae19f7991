import multiprocessing
import sqlite3
import threading
import time
from contextlib import closing
from pathlib import Path

import pytest
from ledger_records import record, write_ledger

from rehit.prompt import Usage
from rehit.store.database import Database
from rehit.store.ledger import Ledger
from rehit.store.ledger_schema import LEDGER_FILE, MIGRATIONS


def select(folder, columns="model"):
    with closing(sqlite3.connect(folder / LEDGER_FILE)) as connection:
        return connection.execute(f"SELECT {columns} FROM requests ORDER BY id").fetchall()


def test_record_becomes_one_row(tmp_path):
    write_ledger(tmp_path, record(time=5, usage=Usage(9, 4, 3, 2, 1), changes=("split", "marked"), restraint="prose"))
    names = ("anthropic", "anthropic", "anthropic", "claude-sonnet-4-6", "s", "", "", "f", "c")
    bill = (9, 4, 3, 2, 1, 0.5, 0.25, 1.0, *[None] * 4, 0.0, 0.0)
    no_miss, no_trial, outcome = ("", "", 0, None, 0), ("", "", None, None), ("split,marked", "prose", "")
    assert select(tmp_path, "*") == [(1, "request", 5, 0.5, *names, 200, *bill, *no_miss, *no_trial, *outcome)]


def test_rows_reach_the_file_without_a_close(tmp_path):
    with closing(Ledger(tmp_path, None)) as ledger:
        for count in (1, 2):
            ledger.add(record())
            for _ in range(1000):
                if len(select(tmp_path)) == count:
                    break
                time.sleep(0.01)
            assert len(select(tmp_path)) == count


def test_without_background_add_writes_at_once_and_starts_no_thread(tmp_path):
    threads = set(threading.enumerate())
    with closing(Ledger(tmp_path, None, background=False)) as ledger:
        ledger.add(record())
        assert len(select(tmp_path)) == 1
        assert set(threading.enumerate()) <= threads


def test_odd_model_names_survive(tmp_path):
    names = ["'); DROP TABLE requests; --", "모델\n\x00😀", ""]
    write_ledger(tmp_path, *(record(model=name) for name in [*names, "lone\ud800"]))
    assert [model for (model,) in select(tmp_path)] == [*names, "lone\\ud800"]


def test_absurd_usage_is_unknown_and_spares_its_batch(tmp_path):
    write_ledger(tmp_path, record(usage=Usage(10**30)), record())
    assert select(tmp_path, "input_tokens, cost") == [(None, None), (1000, 0.5)]


def test_retention_drops_only_older_rows(tmp_path):
    write_ledger(tmp_path, *(record(model=str(days), time=time.time() - days * 86400) for days in (8, 6)))
    with closing(Ledger(tmp_path, 7)) as ledger:
        ledger.add(record(model="0"))
    assert select(tmp_path) == [("6",), ("0",)]


def test_rows_wait_out_a_lock_up_to_the_queues_bound(tmp_path, caplog):
    with closing(Ledger(tmp_path, None, background=False, max_queue=3)) as ledger:
        with closing(sqlite3.connect(tmp_path / LEDGER_FILE)) as other:
            other.execute("BEGIN EXCLUSIVE")
            for number in range(5):
                ledger.add(record(model=str(number)))
        assert (ledger.dropped, len(caplog.records)) == (2, 2)
    assert select(tmp_path) == [("0",), ("1",), ("2",)]


def test_newer_schema_is_refused_and_left_unharmed(tmp_path, caplog):
    with closing(sqlite3.connect(tmp_path / LEDGER_FILE)) as connection:
        connection.execute("PRAGMA user_version = 99")
    before = (tmp_path / LEDGER_FILE).read_bytes()
    write_ledger(tmp_path, record())
    assert "newer rehit" in caplog.text
    assert (tmp_path / LEDGER_FILE).read_bytes() == before


def test_later_migration_keeps_old_rows(tmp_path):
    write_ledger(tmp_path, record())
    later = (*MIGRATIONS, ("ALTER TABLE requests ADD COLUMN extra DEFAULT 7",))
    for _ in range(2):
        with closing(Database(tmp_path / LEDGER_FILE, later, 1)) as database:
            assert database.read(lambda c: c.execute("SELECT cost, extra FROM requests").fetchall()) == [(0.5, 7)]


def test_damaged_ledger_is_set_aside(tmp_path):
    (tmp_path / LEDGER_FILE).write_bytes(b"junk" * 2000)
    write_ledger(tmp_path, record())
    assert len(select(tmp_path)) == len(list(tmp_path.glob("*.damaged-*"))) == 1


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_fork_neither_repeats_nor_loses_rows(tmp_path):
    def in_child():
        ledger.add(record(model="child"))
        ledger.close()

    with closing(Ledger(tmp_path, None)) as ledger:
        ledger.add(record(model="parent"))
        child = multiprocessing.get_context("fork").Process(target=in_child)
        child.start()
        child.join()
    assert sorted(select(tmp_path)) == [("child",), ("parent",)]


def test_manual_names_every_column(tmp_path):
    write_ledger(tmp_path)
    manual = (Path(__file__).parents[2] / "docs" / "ledger.md").read_text()
    with closing(sqlite3.connect(tmp_path / LEDGER_FILE)) as connection:
        columns = [row[1] for row in connection.execute("PRAGMA table_info(requests)")]
    assert columns and [name for name in columns if f"`{name}`" not in manual] == []
