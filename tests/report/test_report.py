import json
import sqlite3
from contextlib import closing

import pytest
from ledger_records import record, write_ledger
from typer.testing import CliRunner

from rehit.cli import app
from rehit.errors import UserError
from rehit.plan.reasons import MEANINGS
from rehit.report.summary import summarise
from rehit.store.ledger import Ledger
from rehit.store.ledger_schema import LEDGER_FILE

UNPRICED = {"cost": None, "input_cost": None, "direct_input_cost": None}


def report(folder, *flags):
    result = CliRunner().invoke(app, ["report", "--data-dir", str(folder), *flags], catch_exceptions=False)
    assert result.exit_code == 0
    return result.stdout


def test_json_sums_the_ledger(tmp_path):
    write_ledger(tmp_path, record(), record(model="other", cost=2.0, changes=("split", "marked"), restraint="prose"))
    summary = json.loads(report(tmp_path, "--json"))
    expected = {"requests": 2, "input_tokens": 2000, "cache_read_tokens": 1600, "cache_write_tokens": 200}
    expected |= {"output_tokens": 100, "cost": 2.5, "input_cost": 0.5, "saved": 1.5, "hit_rate": 0.8}
    assert {key: summary[key] for key in expected} == expected
    assert [(row["model"], row["cost"]) for row in summary["models"]] == [("other", 2.0), ("claude-sonnet-4-6", 0.5)]
    assert [(row["reason"], row["requests"]) for row in summary["changes"]] == [("marked", 2), ("split", 1)]
    assert summary["restraints"] == [{"reason": "prose", "requests": 1, "meaning": MEANINGS["prose"]}]


def test_loss_shows_as_a_negative_saving(tmp_path):
    write_ledger(tmp_path, record(input_cost=1.25))
    assert summarise(tmp_path).saved == -0.25
    assert "-$0.2500" in report(tmp_path)


def test_unknown_price_is_never_zero(tmp_path):
    write_ledger(tmp_path, record(**UNPRICED))
    summary = summarise(tmp_path)
    assert (summary.cost, summary.saved, summary.unknown_price) == (None, None, 1)
    assert "$" not in report(tmp_path)


def test_partial_sums_say_what_they_leave_out(tmp_path):
    unread = record(usage=None, status=400, changes=(), restraint="unreadable", **UNPRICED)
    write_ledger(tmp_path, record(), record(model="local", **UNPRICED), unread, unread)
    summary = summarise(tmp_path)
    assert (summary.cost, summary.unknown_price, summary.unknown_usage) == (0.5, 1, 2)
    assert (summary.unreadable, summary.failed, summary.changed) == (2, 2, 2)
    assert "unknown price" in report(tmp_path)


def test_model_name_stays_text_in_the_terminal(tmp_path):
    write_ledger(tmp_path, record(model="[/b]:cat:\x1b[2J"))
    assert "[/b]:cat:\\x1b[2J" in report(tmp_path)


def test_missing_ledger_reports_nothing_and_creates_nothing(tmp_path):
    assert json.loads(report(tmp_path / "none", "--json"))["requests"] == 0
    assert "No requests" in report(tmp_path / "none")
    assert list(tmp_path.iterdir()) == []


def test_report_works_during_a_write_in_an_oddly_named_folder(tmp_path):
    folder = tmp_path / "a?b#c %41 한"
    with closing(Ledger(folder, None, background=False)) as ledger:
        ledger.add(record())
        with closing(sqlite3.connect(folder / LEDGER_FILE)) as writer:
            writer.execute("BEGIN IMMEDIATE")
            assert summarise(folder).requests == 1


def test_newer_ledger_is_refused_by_name(tmp_path):
    with closing(sqlite3.connect(tmp_path / LEDGER_FILE)) as connection:
        connection.execute("PRAGMA user_version = 99")
    with pytest.raises(UserError, match="newer rehit"):
        summarise(tmp_path)


def test_damaged_ledger_is_refused_and_left_alone(tmp_path):
    (tmp_path / LEDGER_FILE).write_bytes(b"junk" * 2000)
    with pytest.raises(UserError, match="not a database"):
        summarise(tmp_path)
    assert (tmp_path / LEDGER_FILE).read_bytes() == b"junk" * 2000
