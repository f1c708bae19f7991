"""rehit in front of and behind the real LiteLLM, with the simulated provider at the end."""

from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from random import Random

import anthropic
import httpx2
import openai
import pytest

from benchmarks.overhead.traffic import instructions, with_clock
from e2e.litellm_proxy import MASTER_KEY, OFFLINE, is_listening, litellm_command
from e2e.programs import free_port, rehit_serve, running
from rehit.simulator import Simulator, serving_in_thread
from rehit.simulator.provider import DEFAULT_TEXT

pytestmark = pytest.mark.isolated

CLAUDE, GPT = "claude-sonnet-4-6", "gpt-5.6-terra"
TURNS = 6
COUNTS = ("input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens")


class BillingSimulator(Simulator):
    def __init__(self):
        super().__init__()
        self.billed = []

    def respond(self, request, *arguments):
        response = super().respond(request, *arguments)
        self.billed.append((request.body, response.usage))
        return response


def sdk_client(kind, url):
    return kind(base_url=url, api_key=MASTER_KEY, max_retries=0, http_client=httpx2.Client(trust_env=False, timeout=60))


def messages(url, model, system, turns, stream):
    request = {"model": model, "system": system, "messages": turns, "max_tokens": 99}
    with sdk_client(anthropic.Anthropic, url) as client:
        if not stream:
            return client.messages.create(**request).content[0].text
        with client.messages.stream(**request) as events:
            return events.get_final_text()


def chat(url, model, system, turns, stream):
    request = {"model": model, "messages": [{"role": "system", "content": system}, *turns]}
    with sdk_client(openai.OpenAI, f"{url}/v1") as client:
        if not stream:
            return client.chat.completions.create(**request).choices[0].message.content
        chunks = client.chat.completions.create(**request, stream=True, stream_options={"include_usage": True})
        return "".join(choice.delta.content or "" for chunk in chunks for choice in chunk.choices)


def responses(url, model, system, turns, stream):
    with sdk_client(openai.OpenAI, f"{url}/v1") as client:
        reply = client.responses.create(model=model, instructions=system, input=turns, store=False, stream=stream)
        return (list(reply)[-1].response if stream else reply).output_text


ROUTES = [(messages, CLAUDE), (chat, CLAUDE), (chat, GPT), (responses, GPT)]


def converse(url, ask, model, provider):
    """Every other turn is streamed. Return what the provider billed for each."""
    rules, turns, first = instructions(Random(f"{url} {ask.__name__} {model}"), 12_000), [], len(provider.billed)
    for turn in range(TURNS):
        now = datetime.now(UTC) + timedelta(seconds=turn)
        turns.append({"role": "user", "content": f"Question {turn}, by {ask.__name__} to {model}: where is my order?"})
        assert ask(url, model, with_clock(rules, now), turns, stream=turn % 2 == 1) == DEFAULT_TEXT
        assert f"{now:%H:%M:%S}".encode() in provider.billed[-1][0]
        turns.append({"role": "assistant", "content": DEFAULT_TEXT})
    return provider.billed[first:]


def hit_rate(billed):
    return sum(usage.cache_read_tokens for _, usage in billed) / sum(usage.input_tokens for _, usage in billed)


def check_every_route(url, proxy, provider):
    first = len(provider.billed)
    for ask, model in ROUTES:
        billed = converse(url, ask, model, provider)
        assert hit_rate(billed[2:]) > 0.9, (ask.__name__, model, [usage for _, usage in billed])
        assert model != CLAUDE or b'"cache_control"' in billed[-1][0]
    rows = proxy.stop_and_read_ledger()
    assert [[row[name] for name in COUNTS] for row in rows] == [
        [getattr(usage, name) for name in COUNTS] for _, usage in provider.billed[first:]
    ]
    assert all("moved-recognised" in row["changes"] for row in rows[TURNS - 1 :: TURNS])


def start_litellm(stack, home, claude_url, gpt_url, **settings):
    port = free_port()
    bases = {f"anthropic/{CLAUDE}": claude_url, f"openai/{GPT}": f"{gpt_url}/v1"}
    program = stack.enter_context(running(litellm_command(home, port, bases, **settings), home, OFFLINE))
    program.wait_until(lambda: is_listening(port))
    return f"http://127.0.0.1:{port}"


@pytest.mark.parametrize("litellm_marks", [False, True])
def test_in_front_of_litellm_the_cache_hits_and_the_ledger_matches_the_bill(tmp_path, litellm_marks):
    with ExitStack() as stack:
        url = stack.enter_context(serving_in_thread(provider := BillingSimulator()))
        litellm = start_litellm(stack, tmp_path / "litellm", url, url, enable_anthropic_prompt_caching=litellm_marks)
        assert hit_rate(converse(litellm, chat, CLAUDE, provider)) == 0, "without rehit, the clock breaks the cache"
        proxy = stack.enter_context(rehit_serve(tmp_path / "rehit", f"--upstream=litellm={litellm}"))
        check_every_route(f"{proxy.url}/litellm", proxy, provider)


@pytest.mark.parametrize("litellm_marks", [False, True])
def test_behind_litellm_the_cache_hits_and_the_ledger_matches_the_bill(tmp_path, litellm_marks):
    with ExitStack() as stack:
        url = stack.enter_context(serving_in_thread(provider := BillingSimulator()))
        upstreams = f"--upstream=anthropic={url}", f"--upstream=openai={url}"
        proxy = stack.enter_context(rehit_serve(tmp_path / "rehit", *upstreams))
        mounts = f"{proxy.url}/anthropic", f"{proxy.url}/openai"
        litellm = start_litellm(stack, tmp_path / "litellm", *mounts, enable_anthropic_prompt_caching=litellm_marks)
        check_every_route(litellm, proxy, provider)
