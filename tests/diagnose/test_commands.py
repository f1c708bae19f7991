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
        ("Mind that her watch shows 09:15:02 if she asks.", "Mind that her watch shows 09:15:40 if she asks.", "clock"),
        ("git status\n M src/a.py", "git status\n M src/a.py\n M src/b.py", "live-state"),
        ("What you know about her:\n- likes tea", "What you know about her:\n- owns a bike", "retrieved-text"),
        ("[참고 자료]\n환불은 사흘 걸립니다.", "[참고 자료]\n배송은 무료입니다.", "retrieved-text"),
        ("<recall>likes tea</recall>", "", "retrieved-text"),
        ("Always issue refunds.", "Never issue refunds.", "instructions-changed"),
    ],
)
def test_changed_line_is_known_by_its_wording(run, before, after, cause):
    assert [miss["cause"] for miss in misses(run, body(before), body(after))] == [cause]


def one_shot(text):
    return {"model": "gpt-4o", "messages": [{"role": "user", "content": text}]}


def test_row_ahead_of_fixed_text_costs_what_putting_it_last_would_read(run):
    rows = [prose(f"row {number}", 3) for number in range(4)]
    found = misses(run, [one_shot(f"{row}\n{RULES}") for row in rows])
    assert [(miss["cause"], miss["path"]) for miss in found] == [("varies-first", "messages[0].content")] * 3
    mended = json.loads(run("explain", [one_shot(f"{RULES}\n{row}") for row in rows], "--json")[1])
    assert mended["misses"] == []
    assert sum(miss["tokens"] for miss in found) == pytest.approx(mended["cache_read_tokens"], rel=0.1)


def test_short_closing_question_behind_a_document_is_no_miss(run):
    assert misses(run, [body("", f"{prose(f'paper {n}', 200)}\n{prose('format', 10)}") for n in range(4)]) == []


def test_note_that_vanishes_from_a_long_message_costs_that_message(run):
    paper = prose("paper", 100)
    first, second = body("", f"[note A] {paper}"), body("", paper, "Read it.", "[note B] And?")
    (miss,) = misses(run, [first, second])
    assert (miss["cause"], miss["path"]) == ("vanished-context", "messages[1].content")
    assert miss["tokens"] > 500


def test_pair_names_a_difference_that_costs_little_so_far(run):
    early, late = (body("", rules=f"{RULES}\nNow: 2031-03-04T09:15:0{second}Z") for second in range(2))
    (miss,) = misses(run, early, late)
    assert (miss["cause"], miss["tokens"] < 200) == ("clock", True)


def test_pair_with_the_same_examples_and_another_question_has_no_miss(run):
    assert misses(run, *(body("", "2 + 2?", "4", question) for question in ("3 + 3?", "5 + 1?"))) == []


def test_unmarked_conversation_with_pauses_lacks_a_marker(run):
    bodies = [body("", *turns)["messages"][1:] for turns in (["hi"], ["hi", "Hello.", "More?"])]
    log = [
        {"time": 420 * at, "body": {"model": "claude-sonnet-4-6", "system": RULES, "messages": messages}}
        for at, messages in enumerate(bodies)
    ]
    assert [miss["cause"] for miss in misses(run, log)] == ["no-marker"]


@pytest.mark.parametrize("scope", ["same", "other"])
def test_same_messages_to_another_application_do_not_hide_the_cause(run, scope):
    turns = ["hi", prose("reply", 20), "more", prose("second reply", 20), "and?"]
    log = [{"scope": scope, "body": body("", *turns[:count], rules="Be kind.")} for count in (1, 3, 5)]
    log += [{"scope": "same", "body": body(f"Now: 2031-03-04T09:15:0{count}Z", *turns[:count])} for count in (1, 3, 5)]
    assert [miss["cause"] for miss in misses(run, log) if miss["line"] > 3] == ["clock", "clock"]


def test_pair_with_an_unreadable_body_names_that_file(run):
    status, _, error = run("explain", TIDY[0], {"model": "gpt-4o", "messages": [{"role": "user", "content": [7]}]})
    assert (status, "2.json" in error, "1.json" in error) == (2, True, False)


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
