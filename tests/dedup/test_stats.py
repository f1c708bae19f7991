import json

import pytest
from typer.testing import CliRunner

from rehit.cli import app
from rehit.errors import UserError
from rehit.report.dedup import summarise_dedup


def lines(hashes):
    return [
        json.dumps({"turn": turn, "length": 1000, "hash": name, "deduped": turn > 1, "reason": "why\x1b"})
        for turn, name in enumerate(hashes, 1)
    ]


@pytest.mark.parametrize(("start", "between"), [("", "\n"), ("\ufeff", "\r\n"), ("[\n", ",\n"), ("\n ", "\n\n\ufeff")])
def test_turns_changes_and_share_are_the_same_however_it_was_saved(tmp_path, start, between):
    (tmp_path / "stats").write_bytes((start + between.join(lines("aaaabbbaaa"))).encode())
    summary = summarise_dedup(tmp_path / "stats")
    assert (summary.turns, summary.changes, summary.share_saved, summary.warning) == (10, 2, 0.9, None)


def test_report_warns_under_ninety_percent_and_counts_a_torn_line(tmp_path, monkeypatch):
    monkeypatch.setenv("PI_CODING_AGENT_DIR", str(tmp_path))
    (folder := tmp_path / "extensions/system-prompt-dedup").mkdir(parents=True)
    (folder / "dedup-stats.jsonl").write_text("\n".join([*lines("aaaa"), '{"turn": 5, "len']))
    output = CliRunner().invoke(app, ["report", f"--data-dir={tmp_path}"]).output
    assert "4 turns, 0 changes" in output and "75.0%" in output and "under 90%" in output and "left out: 1" in output
    assert "\x1b" not in output


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(UserError, match="absent: No such file"):
        summarise_dedup(tmp_path / "absent")
