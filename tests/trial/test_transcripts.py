"""The lines have the fields of Claude Code 2.1 and Pi 1.11, and no text of theirs."""

import json
from datetime import UTC, datetime

import pytest
from ledger_records import record, write_ledger
from typer.testing import CliRunner

from rehit.cli import app
from rehit.config import Config
from rehit.errors import UserError

START, MODEL = 1_798_900_000, "claude-sonnet-4-6"
CLAUDE, PI = ".claude/projects/-shop", ".pi/agent/sessions/--shop--"


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    for name in ("CLAUDE_CONFIG_DIR", "PI_CODING_AGENT_DIR", "PI_CODING_AGENT_SESSION_DIR", "REHIT_DATA_DIR"):
        monkeypatch.delenv(name, raising=False)
    for name in ("HOME", "USERPROFILE", "XDG_DATA_HOME", "XDG_CONFIG_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    return tmp_path


def stamp(at):
    return datetime.fromtimestamp(START + at, UTC).isoformat().replace("+00:00", "Z")


def claude(at, read, written, output=10, long=0, model=MODEL, **fields):
    usage = {"input_tokens": 0, "cache_read_input_tokens": read, "cache_creation_input_tokens": written}
    usage |= {"output_tokens": output, "cache_creation": {"ephemeral_1h_input_tokens": long}}
    message = {"id": f"msg_{at}", "model": model, "content": [{"type": "text", "text": "비밀 \ud83d"}], "usage": usage}
    return {"type": "assistant", "timestamp": stamp(at), "message": message, **fields}


def pi(at, read, written, provider="anthropic", model=MODEL, plain=0):
    usage = {"input": plain, "output": 10, "cacheRead": read, "cacheWrite": written, "cost": {"total": 0.5}}
    message = {"role": "assistant", "provider": provider, "model": model, "usage": usage}
    message["timestamp"] = (START + at) * 1000
    return {"type": "message", "id": f"{at:08x}", "timestamp": stamp(at + 2), "message": message}


def write(path, *lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


def report(*flags):
    return CliRunner().invoke(app, ["report", *map(str, flags)], catch_exceptions=False).stdout


def found(*flags):
    return json.loads(report("--json", *flags))["transcripts"]


def only_client(*flags):
    (client,) = found(*flags)["clients"]
    return client


def test_newcomer_sees_hit_rate_cost_and_expiry(home):
    write(home / CLAUDE / "a.jsonl", claude(0, 0, 10_000), claude(60, 10_000, 0), claude(400, 0, 10_000))
    client = only_client()
    assert client["hit_rate"] == pytest.approx(1 / 3)
    assert client["cost"] == pytest.approx((20_000 * 3.75 + 10_000 * 0.3 + 30 * 15) / 1e6)
    assert (client["expiries"], client["expiry_cost"]) == (1, pytest.approx(10_000 * (3.75 - 0.3) / 1e6))
    assert "33.3%" in report() and "비밀" not in report()


def test_reply_counts_once_across_lines_and_resumed_files_and_sub_agents_count(home):
    first = [claude(0, 0, 5000, output=1), claude(0, 0, 5000, output=40), claude(5, 0, 0, model="<synthetic>")]
    write(home / CLAUDE / "a.jsonl", *first)
    write(home / CLAUDE / "b.jsonl", *first, claude(900, 0, 5100))
    write(home / CLAUDE / "a/subagents/agent-1.jsonl", claude(800, 0, 3000, isSidechain=True, agentId="1"))
    client = only_client()
    assert (client["requests"], client["output_tokens"], client["expired_tokens"]) == (3, 60, 5000)


@pytest.mark.parametrize(
    "lines",
    [
        [claude(0, 0, 5000), claude(200, 0, 5000)],
        [claude(0, 0, 5000, long=5000), claude(10, 5000, 0), claude(900, 0, 5000)],
        [claude(0, 0, 5000), claude(900, 5000, 10)],
        [claude(0, 0, 5000), claude(900, 0, 5000, model="claude-opus-5-5")],
        [claude(0, 0, 5000), claude(900, 0, 5000, isSidechain=True)],
        [claude(0, 0, 5000), {"type": "system", "subtype": "compact_boundary"}, claude(900, 0, 6000)],
        [pi(0, 0, 5000), {"type": "compaction"}, pi(900, 0, 6000)],
    ],
)
def test_other_misses_and_hits_are_no_expiry(home, lines):
    assert only_client("--transcripts", write(home / "one.jsonl", *lines))["expiries"] == 0


def test_pi_forks_count_once_and_its_own_requests_count(home):
    warming = pi(250, 5000, 0)["message"] | {"type": "usage", "kind": "cache_warm", "id": "w", "timestamp": stamp(250)}
    summary = {"type": "compaction", "id": "c", "timestamp": stamp(950), "usage": {"input": 700, "output": 10}}
    write(home / PI / "a.jsonl", {"type": "session"}, pi(0, 0, 5000), warming, pi(500, 0, 5000))
    write(home / PI / "b.jsonl", pi(0, 0, 5000), warming, pi(500, 0, 5000), pi(900, 0, 5000), summary)
    client = only_client()
    assert (client["client"], client["requests"], client["input_tokens"], client["expiries"]) == ("Pi", 5, 20_700, 1)


def test_model_with_no_list_price_takes_pis_own(home):
    write(home / PI / "a.jsonl", pi(0, 0, 0, "mine", "own", 5000), pi(900, 0, 0, "mine", "own", 5000))
    assert (only_client()["cost"], only_client()["expiries"]) == (1.0, 0)


@pytest.mark.parametrize(
    ("variable", "inside"),
    [("CLAUDE_CONFIG_DIR", "projects/x"), ("PI_CODING_AGENT_DIR", "sessions/x"), ("PI_CODING_AGENT_SESSION_DIR", "")],
)
def test_variable_moves_the_folder(home, monkeypatch, variable, inside):
    write(home / "moved" / inside / "a.jsonl", pi(0, 0, 5000))
    assert found() is None
    monkeypatch.setenv(variable, "~/moved")
    assert only_client()["requests"] == 1


def test_ledger_figures_keep_their_meaning_and_a_named_data_dir_reads_only_what_is_asked(home):
    write(home / CLAUDE / "a.jsonl", claude(0, 0, 5000))
    write_ledger(Config().data_dir, record())
    both = json.loads(report("--json"))
    assert (both["requests"], both["input_tokens"], both["transcripts"]["files"]) == (1, 1000, 1)
    assert found("--data-dir", Config().data_dir) is None
    assert found("--data-dir", Config().data_dir, "--transcripts", home / CLAUDE)["files"] == 1
    assert found("--no-transcripts") is None


def test_saved_another_way_gives_the_same_and_a_cut_line_is_named(home):
    file = write(home / "a.jsonl", claude(0, 0, 5000), claude(900, 0, 5000))
    clean = found("--transcripts", file)["clients"]
    first, second = file.read_bytes().splitlines()
    file.write_bytes(b"\xef\xbb\xbf" + second + b"\r\n\r\n" + first + b"\r\n" + first[:90])
    again = found("--transcripts", file, "--transcripts", home)
    assert again["clients"] == clean and len(again["notes"]) == 1 and "a.jsonl, line 4: cut short" in again["notes"][0]


@pytest.mark.parametrize(("name", "cause"), [("gone", "no such file"), ("other.jsonl", "no usage of Claude Code")])
def test_path_without_transcripts_is_an_error(home, name, cause):
    write(home / "other.jsonl", {"type": "user"})
    with pytest.raises(UserError, match=cause):
        report("--transcripts", home / name)


def test_time_range_applies_and_an_earlier_reply_still_shows_the_expiry(home):
    write(home / CLAUDE / "a.jsonl", claude(0, 0, 5000), claude(900, 0, 5000), claude(950, 5000, 0))
    client = only_client("--since", stamp(100), "--until", stamp(920))
    assert (client["requests"], client["expiries"]) == (1, 1)


def test_newcomer_without_transcripts_learns_that_they_were_looked_for():
    sought, skipped = (CliRunner().invoke(app, ["report", *flags]).output for flags in ([], ["--no-transcripts"]))
    assert "No transcripts" in sought and "No transcripts" not in skipped
