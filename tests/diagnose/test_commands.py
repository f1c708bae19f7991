import json
import sys

import pytest
from simulated import prose

import rehit
from rehit.cli import main

RULES = prose("refunds", 300)


def body(line, *turns, model="gpt-4o", rules=RULES):
    messages = [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(turns or ["hi"])]
    return {"model": model, "messages": [{"role": "system", "content": f"Help.\n{line}\n{rules}"}, *messages]}


CLOCKED = [body(f"Now: 2031-03-04T09:15:0{second}Z") for second in range(4)]
TIDY = [body("Be kind.", f"question {number}") for number in range(8)]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    def run(*arguments):
        named = []
        for index, argument in enumerate(arguments):
            if not isinstance(argument, str):
                file = tmp_path / f"{index}.json"
                is_log = isinstance(argument, list)
                file.write_text("\n".join(map(json.dumps, argument)) if is_log else json.dumps(argument, indent=1))
            named.append(argument if isinstance(argument, str) else str(file))
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", ["rehit", *named])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code or 0, *capsys.readouterr()

    return run


def misses(run, *files):
    return json.loads(run("explain", *files, "--json")[1])["misses"]


def test_two_bare_bodies_give_line_column_and_price(run):
    (miss,) = misses(run, *CLOCKED[:2])
    assert (miss["cause"], miss["path"]) == ("clock", "messages[0].content")
    assert "line 2, column 24" in miss["detail"]
    assert miss["cost"] == pytest.approx(miss["tokens"] * 1.25e-6)
    assert miss["fix"]


@pytest.mark.parametrize(
    ("before", "after", "cause"),
    [
        ("Tuesday, March 4, 2031 at 09:15:02 AM PST", "Tuesday, March 4, 2031 at 09:16:02 AM PST", "clock"),
        ("Tue Mar 04 2031", "Wed Mar 05 2031", "clock"),
        ("Order 12 placed 2024-01-01", "Order 13 placed 2024-02-03", "live-state"),
        ("<recall>likes tea</recall>", "", "retrieved-text"),
        ("Always issue refunds.", "Never issue refunds.", "instructions-changed"),
    ],
)
def test_changed_line_is_known_by_its_wording(run, before, after, cause):
    assert [miss["cause"] for miss in misses(run, body(before), body(after))] == [cause]


def test_two_small_requests_still_show_what_differs(run):
    found = misses(run, body("Ticket: 1", rules="Be kind."), body("Ticket: 2", rules="Be kind."))
    assert [miss["cause"] for miss in found] == ["live-state", "too-short"]


def test_same_request_twice_is_no_miss(run):
    assert misses(run, TIDY[0], TIDY[0]) == []


def test_model_without_a_price_costs_unknown_not_zero(run):
    unpriced = [{**each, "model": "mystery"} for each in CLOCKED]
    assert {miss["cost"] for miss in misses(run, unpriced)} == {None}
    assert "cost unknown" in run("explain", unpriced)[1]
    assert "s of prefill" in run("explain", unpriced, "--prefill-rate", "500")[1]


def test_short_prefix_says_by_how_much(run):
    (miss,) = misses(run, [body("Be kind.", words, rules=prose("refunds", 50)) for words in ("a", "b")])
    assert miss["cause"] == "too-short"
    assert f"{1024 - miss['tokens']} short of the minimum of 1,024" in miss["detail"]


def test_prompt_text_stays_text(run):
    printed = run("explain", body("Name: 1"), body("Name: 2\x1b[2J[red]안녕[/red]\u202e"))[1]
    assert "+ Name: 2\\x1b[2J[red]안녕[/red]\\u202e" in printed
    assert "\x1b" not in printed


@pytest.mark.parametrize("rate", ["0.8", "80%"])
def test_check_fails_with_the_causes_only_below_the_rate(run, rate):
    assert run("check", TIDY, "--min-hit-rate", rate)[0] == 0
    status, printed, _ = run("check", CLOCKED, "--min-hit-rate", rate)
    assert status == 1
    assert "A clock or date" in printed


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("check", TIDY, "--min-hit-rate", "80"), "0.8 or 80%"),
        (("check", TIDY, "--min-hit-rate", "nan"), "0.8 or 80%"),
        (("check", "absent.jsonl", "--min-hit-rate", "0.5"), "absent.jsonl"),
        (("check", [{"path": "/v1/embeddings", "body": {}}], "--min-hit-rate", "0"), "no request"),
        (("explain", TIDY, TIDY[0]), "8 requests"),
        (("explain", "a", "b", "c"), "3 files"),
    ],
)
def test_bad_input_exits_2_with_the_cause(run, arguments, cause):
    status, _, error = run(*arguments)
    assert status == 2
    assert cause in error


def test_empty_ledger_says_so(run, tmp_path):
    assert "No requests are recorded" in run("explain", "--data-dir", str(tmp_path))[1]


def test_assertion_fails_with_the_causes():
    assert rehit.assert_hit_rate(TIDY, "80%").hit_rate >= 0.8
    with pytest.raises(AssertionError, match=r"(?s)below the required 50%.*A clock or date"):
        rehit.assert_hit_rate(CLOCKED, 0.5)
    with pytest.raises(rehit.UserError, match="request 1"):
        rehit.assert_hit_rate(["hello"], 0.5)
