"""LangChain and pydantic-ai against the simulated provider."""

import gc
import json

import pytest
from langchain_anthropic import ChatAnthropic
from langchain_core.output_parsers import StrOutputParser
from langchain_google_genai import ChatGoogleGenerativeAI
from langchain_openai import ChatOpenAI
from pydantic import BaseModel
from pydantic_ai import Agent
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.google import GoogleModel
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.models.test import TestModel as OfflineModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.google import GoogleProvider
from pydantic_ai.providers.openai import OpenAIProvider
from wrapping import CLAUDE, GEMINI, GPT, REPLY, SLOTS, bodies, system

import rehit
from rehit.simulator import Answer, Simulator, ToolCall, serving_in_thread

CHATS = {
    "anthropic": lambda url: ChatAnthropic(model=CLAUDE, api_key="dummy", base_url=url, max_tokens=99),
    "openai": lambda url: ChatOpenAI(model=GPT, api_key="dummy", base_url=f"{url}/v1", stream_usage=True),
    "gemini": lambda url: ChatGoogleGenerativeAI(model=GEMINI, api_key="dummy", base_url=url, vertexai=False),
}
each_chat = pytest.mark.parametrize("profile", CHATS)
LATE = [("system", "Be brief."), ("user", "Hi"), ("ai", "Hello"), ("system", "It rains."), ("user", "Coat?")]


class Weather(BaseModel):
    """The weather in a city."""

    city: str


def messages(name):
    return [("system", system(name)), ("user", f"Hi from {name}")]


@each_chat
async def test_a_chat_model_hits_however_it_is_called(profile, url):
    model = rehit.wrap(CHATS[profile](url), profile=profile, slots=SLOTS)
    gc.collect()
    replies = [
        model.invoke(messages("Ann")).text,
        (await model.ainvoke(messages("Bo"))).text,
        "".join(chunk.text for chunk in model.stream(messages("Cy"))),
        "".join([chunk.text async for chunk in model.astream(messages("Di"))]),
    ]
    assert replies == [REPLY] * 4
    assert rehit.stats(model).requests == 4 and rehit.stats(model).hit_rate > 0.5


@each_chat
def test_the_original_chat_model_is_left_alone_and_wrapping_twice_changes_nothing(profile, url, received):
    original = CHATS[profile](url)
    original.invoke(messages("Ann"))
    model = rehit.wrap(original, profile=profile, slots=SLOTS)
    assert isinstance(model, type(original)) and rehit.wrap(model) is model
    assert model.to_json() == original.to_json()
    model.invoke(messages("Ann"))
    del model
    gc.collect()
    original.invoke(messages("Ann"))
    assert received[0].body == received[2].body != received[1].body


@each_chat
@pytest.mark.parametrize("wrap_first", [True, False])
@pytest.mark.parametrize(
    ("build", "result"),
    [
        (lambda model: model.bind_tools([Weather]), lambda reply: Weather(**reply.tool_calls[0]["args"])),
        (lambda model: model.with_structured_output(Weather), lambda reply: reply),
        (lambda model: model.with_structured_output(Weather, include_raw=True), lambda reply: reply["parsed"]),
    ],
    ids=["tools", "structured", "with-raw"],
)
def test_tools_and_structured_output_work_before_and_after_wrapping(profile, wrap_first, build, result):
    def script(body):
        return Answer(calls=[ToolCall("Weather", {"city": "Oslo"})]) if body.get("tools") else '{"city": "Oslo"}'

    def wrap(runnable):
        return rehit.wrap(runnable, profile=profile, slots=SLOTS)

    with serving_in_thread(Simulator(script=script)) as url:
        chain = build(wrap(CHATS[profile](url))) if wrap_first else wrap(build(CHATS[profile](url)))
        assert [result(chain.invoke(messages(name))) for name in ("Ann", "Bo", "Cy")] == [Weather(city="Oslo")] * 3
    assert rehit.stats(chain).requests == 3 and rehit.stats(chain).hit_rate > 0.5


@pytest.mark.parametrize(
    ("profile", "head", "turns"), [("anthropic", "system", "messages"), ("gemini", "systemInstruction", "contents")]
)
def test_a_late_system_message_rides_the_next_user_turn_where_the_model_has_no_such_role(
    profile, head, turns, url, received
):
    rehit.wrap(CHATS[profile](url), profile=profile).invoke(LATE)
    (body,) = bodies(received)
    assert "It rains." in json.dumps(body[turns][-1]) and "It rains." not in json.dumps(body[head])
    assert body[turns][-1]["role"] == "user"


def test_a_late_system_message_stays_where_the_model_takes_one(url, received):
    rehit.wrap(CHATS["openai"](url), profile="openai").invoke(LATE)
    assert bodies(received)[0]["messages"][3]["role"] in ("system", "developer")


def test_observing_leaves_a_late_system_message_to_langchain(url, received):
    rehit.wrap(CHATS["gemini"](url), profile="gemini", mode="observe").invoke(LATE)
    CHATS["gemini"](url).invoke(LATE)
    assert received[0].body == received[1].body


def test_a_copy_of_a_wrapped_chat_model_uses_its_own_settings(url, received):
    model = rehit.wrap(CHATS["anthropic"](url), profile="anthropic")
    model.model_copy(update={"max_tokens": 5}).invoke("Hi")
    assert bodies(received)[0]["max_tokens"] == 5 and rehit.stats(model).requests == 1


@pytest.mark.parametrize("thing", [StrOutputParser(), OfflineModel()], ids=["runnable", "model"])
def test_a_framework_object_without_a_known_client_is_refused(thing):
    with pytest.raises(TypeError, match="It supports"):
        rehit.wrap(thing)


def _openai(url):
    return OpenAIProvider(api_key="dummy", base_url=f"{url}/v1")


MODELS = [
    ("anthropic", lambda url: AnthropicModel(CLAUDE, provider=AnthropicProvider(api_key="dummy", base_url=url))),
    ("openai", lambda url: OpenAIChatModel(GPT, provider=_openai(url))),
    ("openai", lambda url: OpenAIResponsesModel(GPT, provider=_openai(url), settings={"openai_store": False})),
    ("gemini", lambda url: GoogleModel(GEMINI, provider=GoogleProvider(api_key="dummy", base_url=url))),
    ("openai", lambda url: FallbackModel(OpenAIChatModel(GPT, provider=_openai(url)))),
]


@pytest.mark.parametrize(("profile", "make"), MODELS, ids=["anthropic", "chat", "responses", "google", "fallback"])
async def test_a_pydantic_ai_model_hits_also_after_its_provider_has_reopened(profile, make, url):
    original = make(url)
    model = rehit.wrap(original, profile=profile, slots=SLOTS)
    assert isinstance(model, type(original)) and rehit.wrap(model) is model
    for name in ("Ann", "Bo"):
        async with Agent(model, instructions=system(name)) as agent:
            assert (await agent.run("Hi")).output == REPLY
    async with Agent(model, instructions=system("Cy")) as agent, agent.run_stream("Hi") as run:
        assert await run.get_output() == REPLY
    async with Agent(original) as agent:
        await agent.run("Hi")
    assert rehit.stats(model).requests == 3 and rehit.stats(model).hit_rate > 0.5
