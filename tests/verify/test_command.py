import json
import re

import pytest
from typer.testing import CliRunner

from rehit.cli import app
from rehit.errors import UserError
from rehit.simulator import Simulator, serving_in_thread

SHELVES = "\n".join(f"Shelf {number} holds the books that were bought in week {number}." for number in range(600))
SYSTEM = f"You are Marlowe.\nCurrent time: 2026-03-04 09:41 UTC\n{SHELVES}"
HELLO = [{"role": "user", "content": "Hello"}]
SAMPLES = {
    "anthropic": {"model": "claude-sonnet-4-6", "max_tokens": 50, "system": SYSTEM, "messages": HELLO, "stream": True},
    "openai": {"model": "gpt-4.1", "messages": [{"role": "system", "content": SYSTEM}, *HELLO]},
    "responses:openai": {"model": "gpt-4.1", "instructions": SYSTEM, "input": "Hello", "store": False},
    "gemini": {
        "path": "/v1beta/models/gemini-3.8-flash:streamGenerateContent?alt=sse&key=logged",
        "body": {"systemInstruction": {"parts": [{"text": SYSTEM}]}, "contents": [{"parts": [{"text": "Hello"}]}]},
    },
}


def attentive(body):
    return " ".join(re.findall(r"Marlowe|\d\d:\d\d", json.dumps(body)))


def deaf_to_context(body):
    return attentive(re.sub(r"<context>.*?</context>", "", json.dumps(body)))


@pytest.fixture
def verify(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("ANTHROPIC", "OPENAI", "GOOGLE"):
        monkeypatch.setenv(f"{name}_API_KEY", f"{name}-dummy")
    (tmp_path / "questions.csv").write_text("question,expected\nWho are you?,marlowe\n")

    def run(upstream, *flags, model=attentive, sample=None):
        (tmp_path / "sample.json").write_text(json.dumps(sample or SAMPLES.get(upstream, SAMPLES["openai"])))
        with serving_in_thread(Simulator(script=model), received=run.received) as url:
            arguments = ["verify", "sample.json", f"--upstream={upstream}={url}", "--questions=questions.csv", *flags]
            return CliRunner().invoke(app, arguments, catch_exceptions=False)

    run.received = []
    return run


def scores(result):
    report = json.loads(result.stdout)
    return result.exit_code, report["original"], report["rewritten"]


@pytest.mark.parametrize("upstream", SAMPLES)
def test_a_model_that_reads_moved_values_passes_and_one_that_does_not_fails(verify, upstream):
    assert scores(verify(upstream, "--json")) == (0, 2, 2)
    assert scores(verify(upstream, "--json", model=deaf_to_context)) == (1, 2, 1)
    assert all("logged" not in request.query and "-dummy" in str(request.headers) for request in verify.received)


def test_the_table_shows_both_scores_and_keeps_the_models_words_as_text(verify):
    result = verify("openai", model=lambda body: deaf_to_context(body) + "[red]\x1b[2J")
    assert re.search(r"Score +2 of 2 +1 of 2", result.stdout)
    assert "FAIL" in result.stdout
    assert "\x1b" not in result.stdout


def test_dedup_passes_because_the_gateway_restores_the_prompt(verify):
    result = verify("anthropic", "--dedup", "--json")
    assert scores(result) == (0, 2, 2)
    assert "deduped" in json.loads(result.stdout)["changes"]


@pytest.mark.parametrize("route", [(), ("--dedup",)])
def test_stateful_fails_on_a_back_end_that_forgets(verify, route):
    assert scores(verify("vllm", "--stateful", "--json", *route)) == (1, 1, 0)


def test_stateful_passes_on_a_back_end_that_remembers(verify):
    kept = [""]

    def remembering(body):
        kept[0] = attentive(body) or kept[0]
        return kept[0]

    result = verify("vllm", "--stateful", "--json", model=remembering)
    assert scores(result) == (0, 1, 1)
    assert b"Marlowe" not in verify.received[-1].body


def test_earlier_requests_of_a_log_teach_what_varies_and_are_not_sent(verify):
    def request(name):
        messages = [{"role": "system", "content": f"Member: {name}\n{SHELVES}"}, {"role": "user", "content": "Hi"}]
        return {"model": "gpt-4.1", "messages": messages}

    result = verify("openai", "--json", sample=[request(name) for name in ("Ada", "Bo", "Cy", "Marlowe")])
    assert [row["question"] for row in json.loads(result.stdout)["rows"]] == ["Who are you?", "What is the member?"]
    assert len(verify.received) == 4


def test_a_local_engine_gets_no_key(verify):
    verify("llamacpp")
    assert verify.received
    assert "dummy" not in str([request.headers for request in verify.received])


def test_a_missing_key_names_its_variable_and_sends_nothing(verify, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    with pytest.raises(UserError, match="set OPENAI_API_KEY"):
        verify("openai")
    assert verify.received == []


def test_a_refused_sample_is_an_error_and_not_a_score(verify):
    sample = SAMPLES["anthropic"] | {"messages": [{"role": "user", "content": [{"type": "text", "text": ""}]}]}
    with pytest.raises(UserError, match="answered 400 to the original"):
        verify("anthropic", sample=sample)


def test_a_gateway_that_is_really_a_provider_is_refused(verify):
    with serving_in_thread() as provider, pytest.raises(UserError, match="not a rehit gateway"):
        verify("openai", f"--gateway={provider}")
