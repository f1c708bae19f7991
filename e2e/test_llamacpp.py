import re

import openai
import pytest

from e2e.clock_chat import TIME_QUESTION, chat, warm_hit_rate
from e2e.endpoints import chat_completions, messages, responses

REFUSAL = "this template takes no tags"
STRICT_TEMPLATE = (
    "{% for message in messages %}"
    "{% if '</' in message.content %}{{ raise_exception('" + REFUSAL + "') }}{% endif %}"
    "<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>{{ '\\n' }}"
    "{% endfor %}<|im_start|>assistant{{ '\\n' }}"
)
with_strict_template = pytest.mark.llama_flags("--chat-template", STRICT_TEMPLATE)
# A template's exception is a 400 while the engine derives a reply parser from it, and otherwise a 500.
refusing_with_500 = pytest.mark.llama_flags("--skip-chat-parsing")
# Without flash attention this build generates faster, and reads long prompts more slowly.
short_prompts = pytest.mark.llama_flags("--flash-attn", "off")


def engine_counts(turns):
    return [(turn.answer.prompt_tokens, turn.answer.cached_tokens) for turn in turns]


def ledger_counts(rows):
    return [(row["input_tokens"], row["cache_read_tokens"]) for row in rows]


def assert_tells_the_time(turns):
    asked = [turn for turn in turns if turn.question == TIME_QUESTION]
    assert len({turn.clock for turn in asked}) > 1
    for turn in asked:
        assert turn.clock in turn.answer.text


def test_clock_in_the_system_prompt_defeats_the_cache_when_direct(llama):
    turns = chat(llama.url)

    assert 0 < warm_hit_rate(turns) < 0.05


def test_same_chat_through_rehit_is_cached_and_knows_the_time(rehit):
    turns = chat(rehit.url, stream=True)

    assert len(turns) == 8
    assert turns[0].answer.cached_tokens == 0
    assert warm_hit_rate(turns) > 0.9
    assert ledger_counts(rehit.stop_and_read_ledger()) == engine_counts(turns)
    assert_tells_the_time(turns)


@short_prompts
@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
@pytest.mark.parametrize("endpoint", [chat_completions, messages, responses])
def test_each_endpoint_reuses_the_system_prompt_after_the_clock_changes(rehit, endpoint, stream):
    first, second = turns = chat(rehit.url, endpoint, stream=stream, questions=[TIME_QUESTION] * 2, subjects=4)

    # All of the first prompt but its one turn; the text ahead of the clock is only a tenth of it.
    assert second.answer.cached_tokens > 0.7 * first.answer.prompt_tokens
    assert ledger_counts(rehit.stop_and_read_ledger()) == engine_counts(turns)
    assert_tells_the_time(turns)


@short_prompts
@with_strict_template
@pytest.mark.parametrize(
    ("status", "stream"),
    [pytest.param(500, False, marks=refusing_with_500), pytest.param(500, True, marks=refusing_with_500), (400, True)],
)
def test_template_that_refuses_our_block_gets_the_original_from_then_on(llama, rehit, status, stream):
    turns = chat(rehit.url, stream=stream, questions=[TIME_QUESTION] * 2, subjects=4)

    assert all(turn.answer.text for turn in turns)
    rows = rehit.stop_and_read_ledger()
    assert [(row["status"], row["changes"], row["restraint"]) for row in rows] == [(200, "", "refused")] * 2
    assert ledger_counts(rows) == engine_counts(turns)
    llama.program.stop()
    assert re.findall(r'"code":(\d+)', llama.program.output()) == [str(status)]


@with_strict_template
@refusing_with_500
def test_template_that_refuses_the_callers_own_words_answers_the_caller(rehit):
    with pytest.raises(openai.InternalServerError, match=REFUSAL):
        chat(rehit.url, questions=["Where are the books on <b>drama</b>?"], subjects=4)

    assert [row["status"] for row in rehit.stop_and_read_ledger()] == [500]
