"""What the dashboard and `rehit report` make of a ledger."""

import csv
import json
import re
import time
from datetime import UTC, datetime

import pytest
from ledger_records import record, write_ledger
from typer.testing import CliRunner

from rehit.cli import app
from rehit.dashboard.figures import read_figures
from rehit.dashboard.files import write_files
from rehit.diagnose.causes import ADVICE
from rehit.errors import UserError
from rehit.prompt import Trial
from rehit.report.reading import reading
from rehit.report.summary import summarise
from rehit.report.window import ALL_TIME, Window, window_of
from rehit.store.ledger_schema import LEDGER_FILE

UNPRICED = {"cost": None, "input_cost": None, "direct_input_cost": None}
NOON = datetime(2026, 3, 1, 12, tzinfo=UTC).timestamp()
DAY = 86400


def miss(cause="clock", lost=0.125, path="system[0]", **fields):
    return record(miss_cause=cause, miss_path=path, miss_tokens=150, miss_cost=lost, miss_at=800, **fields)


def figures_of(folder, window=ALL_TIME):
    with reading([folder], window) as ledger:
        return read_figures(ledger, window)


def page_of(folder):
    return write_files([folder], ALL_TIME, folder / "page.html")[0].read_text("utf-8")


def report(*flags):
    return CliRunner().invoke(app, ["report", *map(str, flags)], catch_exceptions=False).stdout


@pytest.mark.parametrize("window", [ALL_TIME, Window(NOON + 7000, NOON + 70_000)])
def test_every_part_adds_up_to_the_report(tmp_path, window):
    rows = [miss(time=NOON + 3500 * n, model=f"m{n % 3}", label=f"l{n % 2}", scope=f"s{n % 4}") for n in range(40)]
    ping = record(kind="ping", time=NOON + 9000, cost=0.5, input_cost=0.5, direct_input_cost=0.0)
    write_ledger(tmp_path, *rows, ping, record(time=NOON + 8000, **UNPRICED))
    figures, summary = figures_of(tmp_path, window), summarise(tmp_path, window=window)
    assert summary.requests == (19 if window.since else 41)
    for parts in ([figures.total], figures.timeline.periods, *(each.rows for each in figures.breakdowns)):
        for name in ("requests", "input_tokens", "cache_read_tokens", "saved", "lost"):
            assert sum(getattr(part, name) or 0 for part in parts) == getattr(summary, name)


def test_causes_are_ranked_by_money_with_their_commonest_place(tmp_path):
    write_ledger(tmp_path, miss(), miss(path="system[1]"), miss(path="system[1]"), miss("expired", 2.0), record())
    causes = json.loads(report("--data-dir", tmp_path, "--json"))["causes"]
    assert [(each["cause"], each["misses"], each["cost"]) for each in causes] == [
        ("expired", 1, 2),
        ("clock", 3, 0.375),
    ]
    text = " ".join(report("--data-dir", tmp_path).split())
    assert "3 misses at system[1]" in text
    assert f"{ADVICE['expired'].fix} Or try --keep-warm." in text


def test_each_cause_gets_an_example_conversation(tmp_path):
    clocks = [miss(conversation=f"c{n}", lost=1.0 + n) for n in range(9) for _ in range(2)]
    write_ledger(tmp_path, *clocks, record(conversation="rare"), miss("expired", conversation="rare"))
    first, second, *_ = figures_of(tmp_path).conversations
    assert (first.name, first.lost, second.name) == ("c8", 18, "rare")
    assert [(turn.read, turn.written, turn.uncached, turn.broke_at) for turn in second.turns] == [
        (800, 100, 100, 0),
        (800, 100, 100, 800),
    ]


@pytest.mark.parametrize("fields", [UNPRICED, UNPRICED | {"usage": None}])
def test_unknown_money_is_never_shown_as_zero(tmp_path, fields):
    write_ledger(tmp_path, miss(lost=None, **fields))
    page = page_of(tmp_path)
    assert "unknown" in page
    assert "$0" not in page


def test_loss_against_going_direct_is_called_one(tmp_path):
    write_ledger(tmp_path, record(cost=1.5, input_cost=1.5, direct_input_cost=1.0))
    assert "50.0% more than going direct" in page_of(tmp_path)


def test_observe_mode_shows_what_it_would_save(tmp_path):
    write_ledger(tmp_path, record(input_cost=4.0, direct_input_cost=4.0, trial=Trial(optimized_input_cost=1.0)))
    assert "would have saved about $3.00" in page_of(tmp_path)


def test_names_stay_text_in_the_page(tmp_path):
    odd = '"><u>{{ 6 * 7 }}\u202e'
    names = dict.fromkeys(("model", "label", "scope_name", "family", "conversation", "upstream"), odd)
    write_ledger(tmp_path, miss(odd, path=odd, **names))
    page = page_of(tmp_path)
    assert not re.search("<u>|\u202e", page)
    assert "&lt;u&gt;{{ 6 * 7 }}\\u202e" in page


def test_names_stay_text_in_csv_and_negative_sums_stay_numbers(tmp_path):
    names = ["=1+1", "+1", "-1", "@a", " =1", "\t=1", 'a,"b"\n한']
    write_ledger(tmp_path, *(record(model=name, direct_input_cost=0.0) for name in names))
    report("--data-dir", tmp_path, "--csv", tmp_path / "out.csv")
    rows = csv.DictReader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines())
    models = {row["name"]: row["saved_estimate"] for row in rows if row["group"] == "model"}
    assert models == dict.fromkeys(["'=1+1", "'+1", "'-1", "'@a", "' =1", "\\t=1", 'a,"b"\\n한'], "-0.25")


def test_page_does_not_grow_with_the_ledger(tmp_path):
    for count in (400, 2000):
        names = (dict.fromkeys(("model", "label", "family", "conversation"), f"{n:05}") for n in range(count))
        write_ledger(tmp_path / str(count), *(miss(time=NOON, **each) for each in names))
    assert len(page_of(tmp_path / "2000")) < 1.05 * len(page_of(tmp_path / "400"))


def test_ledgers_merge_and_a_repeated_folder_counts_once(tmp_path):
    folders = [tmp_path / str(n) for n in range(12)]
    for folder in folders:
        write_ledger(folder, miss(), record(time=time.time() - 3 * DAY))
    flags = [f"--data-dir={folder}" for folder in (*folders, tmp_path / "1" / ".." / "0")]
    summary = json.loads(report(*flags, "--json", "--since=1d", "--html", tmp_path / "page.html"))
    assert (summary["requests"], summary["lost"]) == (12, 1.5)
    assert "for 12 requests" in (tmp_path / "page.html").read_text("utf-8")
    with pytest.raises(UserError, match="absent: no such folder"):
        report(*flags, f"--data-dir={tmp_path / 'absent'}")


def test_ages_and_times_give_a_window():
    assert window_of(" 2D ", "90m", NOON) == (NOON - 2 * DAY, NOON - 5400)
    assert window_of("2026-03-01T21:00+09:00", None, 0) == (NOON, None)


@pytest.mark.parametrize(("since", "until"), [("soon", ""), ("-1d", ""), ("2026-13-01", ""), ("1h", "2h")])
def test_bad_window_is_refused(since, until):
    with pytest.raises(UserError, match="since"):
        window_of(since, until, NOON)


@pytest.mark.parametrize(("name", "message"), [("absent/page.html", "cannot write"), (LEDGER_FILE, "is a database")])
def test_bad_target_is_refused_and_nothing_is_lost(tmp_path, name, message):
    write_ledger(tmp_path, record())
    with pytest.raises(UserError, match=message):
        report("--data-dir", tmp_path, "--html", tmp_path / name)
    assert summarise(tmp_path).requests == 1
