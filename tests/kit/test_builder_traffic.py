"""The builder's requests, sent by the real SDKs to the simulated provider."""

import anthropic
import openai
import pytest
from google import genai
from simulated import prose

import rehit
from rehit.kit.builder import PromptBuilder
from rehit.kit.time_tool import TimeTool
from rehit.simulator import serving_in_thread

CLOCK = TimeTool()
BUILDER = PromptBuilder(prose("coaching"), time_tool=CLOCK)


def claude(url, wrap, model):
    client = wrap(anthropic.Anthropic(api_key=f"key of {url}", base_url=url), "anthropic")

    def send(turns):
        usage = client.messages.create(**BUILDER.anthropic(model, turns), tools=[CLOCK.anthropic()], max_tokens=9).usage
        read = usage.cache_read_input_tokens
        return read / (read + usage.cache_creation_input_tokens + usage.input_tokens)

    return send


def chat(url, wrap, model):
    client = wrap(openai.OpenAI(api_key=f"key of {url}", base_url=f"{url}/v1"), "openai")

    def send(turns):
        usage = client.chat.completions.create(**BUILDER.chat(model, turns), tools=[CLOCK.chat()]).usage
        return usage.prompt_tokens_details.cached_tokens / usage.prompt_tokens

    return send


def responses(url, wrap, model):
    client = wrap(openai.OpenAI(api_key=f"key of {url}", base_url=f"{url}/v1"), "openai")

    def send(turns):
        usage = client.responses.create(**BUILDER.responses(model, turns), tools=[CLOCK.responses()]).usage
        return usage.input_tokens_details.cached_tokens / usage.input_tokens

    return send


def gemini(url, wrap, model):
    client = wrap(genai.Client(api_key=f"key of {url}", http_options={"base_url": url}), "gemini")

    def send(turns):
        usage = client.models.generate_content(**BUILDER.gemini(model, turns, tools=[CLOCK.gemini()])).usage_metadata
        return (usage.cached_content_token_count or 0) / usage.prompt_token_count

    return send


def bare(client, profile):
    return client


def wrapped(client, profile):
    return rehit.wrap(client, profile=profile, store="memory")


@pytest.mark.parametrize("wrap", [bare, wrapped])
@pytest.mark.parametrize(
    ("connect", "model"),
    [
        (claude, "claude-sonnet-4-6"),
        (chat, "gpt-5.6-terra"),
        (chat, "gpt-4.1"),
        (responses, "gpt-5.6-terra"),
        (responses, "gpt-4.1"),
        (gemini, "gemini-2.5-flash"),
    ],
)
def test_every_request_after_the_first_reads_the_cache(connect, model, wrap):
    histories, shares = {"Ana": [], "Bo": [], "Cy": []}, []
    with serving_in_thread() as url:
        send = connect(url, wrap, model)
        for turn in range(3):
            for name, turns in histories.items():
                turns.append(BUILDER.message(f"Question {turn}", time=f"9:0{len(shares)}", profile={"name": name}))
                shares.append(send(turns))
                turns.append({"role": "assistant", "content": "An answer."})
    assert shares[0] == 0
    assert min(shares[1:]) > 0.9
