import json
from hashlib import sha256

import pytest
from simulated import MARK, MESSAGES, claude, prose, text, user
from typer.testing import CliRunner

from rehit.cli import app
from rehit.config import load_config
from rehit.engine import Engine
from rehit.errors import UserError
from rehit.policy import Policy, Upstream
from rehit.providers.rulebook import Rulebook
from rehit.report.summary import summarise
from rehit.scopes import scope_of
from rehit.simulator import Simulator
from rehit.steps import Reply, Request
from rehit.store.ledger import Ledger
from rehit.store.memory import MemoryStore

DIRECT = Upstream(name="anthropic", profile="anthropic")
NOW = 1_798_900_000


def scope(profile="anthropic", by="credential", path=MESSAGES, **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return scope_of(Request(Upstream(name=profile, profile=profile, scope=by), "anthropic", path, headers, b""))


def configured(tmp_path, lines):
    (tmp_path / "rehit.toml").write_text(f'[[upstream]]\nprofile = "anthropic"\n{lines}')
    return load_config(tmp_path / "rehit.toml", {}).upstreams[0]


def body(topic="returns", question="hello", marker=MARK):
    return claude(user(question), system=[text(prose(topic), **{"cache_control": marker} if marker else {})])[1]


def report_of(tmp_path, *sendings, upstream=DIRECT):
    """Each sending is a key, a time and a body. Each has an engine of its own, as separate runs would."""
    provider, ledger = Simulator(), Ledger(tmp_path, background=False)
    for key, seconds, sent in sendings:
        request = Request(upstream, "anthropic", MESSAGES, {"x-api-key": key}, json.dumps(sent).encode())
        engine = Engine(Policy(mode="observe"), Rulebook(), bytes(32))
        exchange = engine.exchange(request, lambda seconds=seconds: NOW + seconds)
        exchange.run(MemoryStore(), lambda _: Reply(200))
        ledger.add(exchange.settle(200, provider.respond(request, NOW + seconds).usage, False))
    ledger.close()
    return summarise(tmp_path)


def test_each_key_is_a_scope_unless_the_upstream_is_one():
    assert scope(x_api_key="a") == scope(authorization="Bearer a") != scope(x_api_key="b")
    assert scope(by="upstream", x_api_key="a") == scope(by="upstream", x_api_key="b")


def test_a_trusted_header_joins_keys_and_its_absence_does_not():
    by = "header:x-team"
    assert scope(by=by, x_team="red", x_api_key="a") == scope(by=by, x_team="red", x_api_key="b")
    assert scope(by=by, x_team="red") != scope(by=by, x_team="blue")
    assert scope(by=by, x_api_key="a") != scope(by=by, x_api_key="b")


@pytest.mark.parametrize("by", ["credential", "upstream", "header:x-team"])
def test_no_setting_joins_organisations_or_workspaces(by):
    for header in ("openai_organization", "anthropic_workspace_id"):
        assert scope(by=by, x_team="red", **{header: "1"}) != scope(by=by, x_team="red", **{header: "2"})


def test_a_new_vertex_token_keeps_the_scope_of_its_project():
    def vertex(project, token):
        return scope("vertex", path=f"/v1/projects/{project}/locations/us/x:rawPredict", authorization=token)

    assert vertex("p", "Bearer 1") == vertex("p", "Bearer 2") != vertex("q", "Bearer 1")
    assert scope("vertex", x_goog_api_key="a") != scope("vertex", x_goog_api_key="b")


def test_new_aws_signatures_and_sessions_keep_the_scope_of_their_account():
    def signed(key_id, signature="1", profile="bedrock"):
        return scope(profile, authorization=f"AWS4-HMAC-SHA256 Credential={key_id}/20270102/r, Signature={signature}")

    first, next_session, other_account = (
        f"ASIA{rest}" for rest in ("QQQQQQQQA" + "B" * 7, "QQQQQQQQA" + "C" * 7, "R" * 16)
    )
    assert signed(first) == signed(first, "2") == signed(next_session) != signed(other_account)
    assert signed(first, profile="anthropic") != signed(next_session, profile="anthropic")


def test_a_set_of_credentials_shares_the_simulators_cache_and_is_named_in_the_report(tmp_path, monkeypatch):
    monkeypatch.setenv("CI_KEY", "key-a\n")
    upstream = configured(tmp_path, f'credentials.team = ["CI_KEY", "sha256:{sha256(b"key-b").hexdigest().upper()}"]')
    sendings = [(key, seconds, body()) for seconds, key in enumerate(("key-a", "key-b", "key-c"))]
    scopes = {each.name: each for each in report_of(tmp_path, *sendings, upstream=upstream).scopes}
    assert (scopes["team"].requests, scopes["team"].duplicate_writes, scopes[""].duplicate_writes) == (2, 0, 1)
    assert scopes["team"].hit_rate > 0.45 and scopes[""].hit_rate == 0
    assert "key-a" not in repr(upstream)


@pytest.mark.parametrize("member", ["sk-ant-secret", "AIzaSecret", "SECRET123", "sha256:secret", "ab" * 32])
def test_what_may_be_a_key_in_the_file_is_refused_without_being_shown(tmp_path, member):
    with pytest.raises(UserError, match=r"credentials\.team") as raised:
        configured(tmp_path, f'credentials.team = ["{member}"]')
    assert member not in str(raised.value)


def test_an_unset_variable_and_a_key_in_two_sets_are_named(tmp_path, monkeypatch):
    monkeypatch.delenv("CI_KEY", raising=False)
    with pytest.raises(UserError, match="CI_KEY is not set"):
        configured(tmp_path, 'credentials.team = ["CI_KEY"]')
    monkeypatch.setenv("CI_KEY", "a")
    with pytest.raises(UserError, match="both 'red' and 'blue'"):
        configured(tmp_path, 'credentials = { red = ["CI_KEY"], blue = ["CI_KEY"] }')


def test_the_file_accepts_project(tmp_path):
    assert configured(tmp_path, 'scope = "project"').scope == "project"


def test_duplicate_writes_are_priced_at_what_one_scope_would_have_saved(tmp_path):
    apart = report_of(tmp_path / "apart", *((key, 60 * n, body(question=key)) for n, key in enumerate("abc")))
    together = report_of(tmp_path / "together", *(("a", 60 * n, body(question=key)) for n, key in enumerate("abc")))
    assert apart.duplicate_cost == pytest.approx(apart.cost - together.cost)
    assert apart.duplicate_cost > together.duplicate_cost == 0
    assert sorted(each.duplicate_writes for each in apart.scopes) == [0, 1, 1]
    shown = CliRunner().invoke(app, ["report", "--data-dir", str(tmp_path / "apart")]).output
    assert "another scope held: 2." in shown and apart.scopes[0].scope[:8] in shown


@pytest.mark.parametrize(
    ("first", "second", "seconds", "duplicates"),
    [
        (body(), body(), 301, 0),
        (body(), body("shipping"), 1, 0),
        (body(marker=None), body(), 1, 0),
        (body(marker={**MARK, "ttl": "1h"}), body(), 3000, 1),
    ],
    ids=["expired", "other-prompt", "never-cached", "long-lived"],
)
def test_a_write_is_a_duplicate_only_while_another_scope_holds_it(tmp_path, first, second, seconds, duplicates):
    summary = report_of(tmp_path, ("a", 0, first), ("b", seconds, second))
    assert sum(each.duplicate_writes for each in summary.scopes) == duplicates


def replayed(tmp_path, fields, *flags):
    lines = [{"time": NOW + 10 * n, "path": MESSAGES, "body": body(), **each} for n, each in enumerate(fields)]
    (tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, lines)))
    return CliRunner().invoke(app, ["replay", str(tmp_path / "log.jsonl"), "--merge-scopes", *flags]).stdout


@pytest.mark.parametrize(
    "naming",
    [
        lambda n: {"scope": n},
        lambda n: {"headers": {"X-Api-Key": n}},
        lambda n: {"headers": {"anthropic-workspace-id": n}},
    ],
)
def test_merging_a_logs_scopes_costs_what_one_scope_does(tmp_path, naming):
    one, two = (json.loads(replayed(tmp_path, map(naming, names), "--json")) for names in ("aa", "ab"))
    assert two["merged"]["optimized"] == one["optimized"] and one["merged"]["saved"] == 0
    assert two["merged"]["saved"] == pytest.approx(two["optimized"]["cost"] - one["optimized"]["cost"])
    assert two["original"]["hit_rate"] == 0 < two["merged"]["original"]["hit_rate"]
    assert "Merging would save" in replayed(tmp_path, map(naming, "ab"))


def test_a_named_scope_beats_the_keys_and_merging_keeps_organisations_apart(tmp_path):
    keys = [{"scope": "team", "headers": {"x-api-key": key}} for key in "ab"]
    assert json.loads(replayed(tmp_path, keys, "--json"))["original"]["hit_rate"] > 0
    organisations = [{"headers": {"openai-organization": name}} for name in "ab"]
    assert json.loads(replayed(tmp_path, organisations, "--json"))["merged"]["original"]["hit_rate"] == 0
