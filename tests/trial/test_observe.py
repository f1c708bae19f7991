import logging

import pytest
from conversing import Talk, World, instructions, moved_talk
from ledger_records import write_ledger
from proxy_rig import config_for
from typer.testing import CliRunner

from rehit.cli import app
from rehit.proxy import running
from rehit.report.summary import summarise
from rehit.steps import Load, Save
from rehit.store.layouts import SqliteStore

TRAFFIC = {
    "anthropic": {"model": "claude-sonnet-4-6", "cache_control": {"type": "ephemeral"}},
    "chat": {},
    "responses": {},
    "gemini": {},
}


def day_of(wire, **policy):
    world, results = World(**policy), []
    for customer in range(12):
        talk = Talk(world, wire, **TRAFFIC[wire])
        for turn in range(4):
            talk.system = instructions(world.now, f"Customer {customer}")
            results.append(talk.say(f"Question {turn} of customer {customer}"))
    return world, results


@pytest.mark.parametrize("wire", TRAFFIC)
def test_estimate_is_near_what_optimize_really_saves(wire):
    observed, optimized = day_of(wire, mode="observe")[0].records, day_of(wire)[0].records
    billed = sum(record.input_cost for record in observed)
    real = billed - sum(record.input_cost for record in optimized)
    estimate = billed - sum(record.trial.optimized_input_cost for record in observed)
    assert real > billed / 4
    assert estimate == pytest.approx(real, rel=0.03)


def test_original_goes_out_once_and_the_store_is_left_alone(monkeypatch):
    stores = []
    for step in (Load, Save):
        monkeypatch.setattr(step, "run", lambda self, store, run=step.run: stores.append(store) or run(self, store))
    world, results = day_of("gemini", mode="observe", keep_warm=True, gemini_cache=True, holdout=0.5)
    assert all(result.sent == [None] for result in results)
    assert stores and world.store not in stores


def test_estimate_is_reported_apart_from_saved(tmp_path):
    write_ledger(tmp_path, *day_of("chat", mode="observe")[0].records)
    summary = summarise(tmp_path)
    assert summary.saved == 0 < summary.observed.would_save < summary.input_cost
    assert "observed.would_save" in summary.estimated and summary.holdout is None
    text = CliRunner().invoke(app, ["report", "--data-dir", str(tmp_path)]).stdout
    assert "estimate; not part of Saved" in text and "would have saved about" in text


def test_fault_in_the_shadow_costs_only_the_estimate(monkeypatch):
    world = World(mode="observe")
    monkeypatch.setattr(world.engine.shadow, "optimized_usage", None)
    assert Talk(world).say().status == 200
    assert world.records[0].input_cost and world.records[0].trial.optimized_input_cost is None


@pytest.mark.parametrize(("moved", "mode", "warns"), [(1, "observe", 1), (0, "observe", 0), (1, "drain", 0)])
async def test_start_up_points_to_drain_if_text_was_moved(tmp_path, caplog, moved, mode, warns):
    world = World(rewrite_signed=bool(moved), holdout=1e-9)
    world.store = SqliteStore(tmp_path)
    moved_talk(world) if moved else Talk(world).say()
    world.store.close()
    with caplog.at_level(logging.WARNING, "rehit"):
        async with running(config_for("http://127.0.0.1:1", tmp_path, mode=mode)):
            assert caplog.text.count("--mode drain") == warns
