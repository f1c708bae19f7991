import json
from datetime import UTC, datetime

import pytest
from simulated import MARK, assistant, chat, claude, content, gemini, prose, text, user
from typer.testing import CliRunner

from rehit.cli import app
from rehit.errors import UserError
from rehit.policy import Policy, Upstream
from rehit.providers.rulebook import Rulebook
from rehit.replay import Entry, replay
from rehit.replay.log import read_log, writing_log

START = 1798902245
RULES = prose("rules")


def entry(request, at=0, session="", **fields):
    return Entry(START + at, session, request[0], json.dumps(request[1]).encode(), **fields)


def careless_chat(turns=8, **fields):
    """A clock opens the system prompt, and nothing is marked."""
    for turn in range(turns):
        clock = datetime.fromtimestamp(START + turn * 61, UTC).strftime("Current time: %Y-%m-%d %H:%M:%S\n")
        history = [message for n in range(turn) for message in (user(f"Question {n}"), assistant(f"Answer {n}"))]
        yield entry(claude(*history, user(f"Question {turn}"), system=clock + RULES, **fields), turn * 61, "chat")


def marked(*messages):
    return claude(*messages, system=[text(RULES, cache_control=MARK)])


def hits(entries):
    return [row.original.cache_read_tokens > 0 for row in replay(entries).rows]


@pytest.fixture
def log(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with writing_log(path := tmp_path / "traffic.jsonl") as write:
        for each in careless_chat():
            write(each)
    return path


def run(*arguments):
    return CliRunner().invoke(app, ["replay", *map(str, arguments)], catch_exceptions=False).stdout


def test_a_careless_chat_gets_cheaper():
    result = replay(careless_chat())
    assert result.original.hit_rate == 0 and result.optimized.hit_rate > 0.7
    assert result.optimized.cost < result.original.cost / 2 and result.refused == 0


def test_observing_changes_nothing():
    sent = []
    result = replay(careless_chat(), Policy(mode="observe"), emit=sent.append)
    assert result.optimized == result.original and sent == list(careless_chat())


def test_requests_launched_together_all_miss():
    assert hits(entry(marked(user(f"At {at}")), at) for at in (0, 0.2, 0.9, 1)) == [False, False, False, True]


def test_a_request_of_the_same_session_waited_for_the_reply():
    assert hits(entry(marked(user(words)), 0, "one") for words in ("One", "Two")) == [False, True]


def test_a_request_that_extends_another_waited_for_its_reply():
    first, later = marked(user("One")), marked(user("One"), assistant("Yes"), user("Two"))
    assert hits([entry(first), entry(first, 0.1), entry(later, 0.2)]) == [False, False, True]


def test_two_keys_in_a_log_have_two_caches():
    requests = (entry(marked(user("Hi")), 9 * n, headers={"x-api-key": key}) for n, key in enumerate("aba"))
    assert hits(requests) == [False, False, True]


def test_other_paths_and_unreadable_bodies_are_counted_and_passed_through():
    entries, sent = [Entry(1, "", "/v1/embeddings", b"{}"), Entry(2, "", "/v1/messages", b"{oops")], []
    result = replay(entries, emit=sent.append, model="claude-sonnet-4-6")
    assert (result.requests, result.other_paths, result.unreadable, result.original.cost) == (2, 1, 1, None)
    assert sent == entries


def test_an_unknown_price_makes_the_total_unknown_until_an_alias_names_the_model():
    entries = [entry(chat(user(RULES), model="ours")), entry(chat(user(RULES)), 5)]
    result = replay(entries)
    assert (result.original.cost, result.saved, result.unpriced) == (None, None, {"ours": 1})
    assert result.original.priced_cost == result.rows[1].original.cost > 0
    assert replay(entries, upstreams=[Upstream(name="a", profile="azure", aliases={"ours": "gpt-4.1"})]).original.cost


def test_a_path_that_two_upstreams_speak_needs_a_mount():
    upstreams, (path, body) = [Upstream(name=name, profile="vllm") for name in "ab"], chat(user("Hi"))
    assert replay([entry(("/b" + path, body))], upstreams=upstreams).original.input_tokens > 0
    with pytest.raises(UserError, match="could go to a, b"):
        replay([entry((path, body))], upstreams=upstreams)


def test_another_model_goes_into_geminis_path_and_is_priced():
    entries, sent = [entry(gemini(content("user", RULES)))], []
    assert replay(entries, model="gemini-3.5-flash", emit=sent.append).original.cost > 3 * replay(entries).original.cost
    assert sent[0].path == "/v1beta/models/gemini-3.5-flash:generateContent"


def test_a_rewrite_that_the_provider_would_refuse_is_counted_and_the_original_follows():
    mistaken = Rulebook([{"models": ["claude-*"], "max_markers": 9}])
    notes = [text(f"Note {n}", cache_control=MARK) for n in range(4)]
    turns = [[user(*notes, text(RULES)), *[assistant(RULES), user("More")] * n] for n in range(4)]
    entries, sent = [entry(claude(*messages, system=RULES), 9 * n) for n, messages in enumerate(turns)], []
    result = replay(entries, rulebook=mistaken, emit=sent.append)
    refused = [row for row in result.rows if row.refused]
    assert result.refused == len(refused) == len(sent) - len(entries) > 0
    assert "maximum of 4" in refused[0].refused


def test_json_has_totals_and_a_row_for_each_request(log):
    found = json.loads(run(log, "--json"))
    assert found["requests"] == len(found["rows"]) == 8 and found["simulated"]
    for side in ("original", "optimized"):
        assert found[side]["cost"] == pytest.approx(sum(row[side]["cost"] for row in found["rows"]))


def test_the_emitted_log_costs_what_was_promised(log, tmp_path):
    promised = json.loads(run(log, "--json", "--emit", tmp_path / "out.jsonl.xz"))["optimized"]["cost"]
    assert replay(read_log(tmp_path / "out.jsonl.xz")).original.cost == pytest.approx(promised)


def test_emit_never_overwrites_the_log(log, tmp_path):
    (tmp_path / "link").symlink_to(log)
    with pytest.raises(UserError, match="the log itself"):
        run(log, "--emit", tmp_path / "link")


def test_text_says_that_figures_are_simulated_and_that_a_price_is_unknown(log):
    output = run(log, "--model", "ours")
    assert "simulated" in output and "The saving is unknown" in output and "$0.0000" not in output


def test_text_says_what_rewrite_signed_would_save_where_it_matters(log):
    assert "With --rewrite-signed it would save" in run(log, "--model", "claude-opus-5-5")
    assert "--rewrite-signed" not in run(log)
