"""The official SDKs against the simulator's HTTP server."""

import socket

import aiohttp
import anthropic
import openai
import pytest
from google import genai
from simulated import MARK, chat, claude, prose, text, user

from rehit.simulator import Answer, Simulator, ToolCall, serving, serving_in_thread

RULES = prose("rules", 500)
WORDS = "안녕하세요, here is an answer long enough to come in pieces."
CITY = {"city": "서울"}
streaming = pytest.mark.parametrize("stream", [False, True])


@pytest.fixture
def url():
    with serving_in_thread(Simulator(script=lambda body: Answer(WORDS, [ToolCall("weather", CITY)]))) as base:
        yield base


@streaming
def test_anthropic_parses_replies_and_can_send_them_back(url, stream):
    def ask(*messages):
        fields = {"model": "claude-opus-5-6", "max_tokens": 99, "system": RULES, "cache_control": MARK}
        if not stream:
            return client.messages.create(messages=messages, **fields)
        with client.messages.stream(messages=messages, **fields) as events:
            return events.get_final_message()

    with anthropic.Anthropic(base_url=url, api_key="dummy", _strict_response_validation=True) as client:
        first = ask(user("Hi"))
        thinking, said, call = first.content
        answer = user({"type": "tool_result", "tool_use_id": call.id, "content": "Sunny"})
        second = ask(user("Hi"), {"role": "assistant", "content": first.content}, answer)
    assert thinking.signature and (said.text, call.input, first.stop_reason) == (WORDS, CITY, "tool_use")
    assert second.usage.cache_read_input_tokens == first.usage.cache_creation.ephemeral_5m_input_tokens > 0
    assert second.usage.input_tokens < 10 < second.usage.output_tokens


@streaming
def test_openai_parses_chat_completions(url, stream):
    def ask():
        fields = {"model": "gpt-5.6-terra", "messages": [user(RULES)]}
        if not stream:
            return client.chat.completions.create(**fields)
        with client.chat.completions.stream(stream_options={"include_usage": True}, **fields) as events:
            return events.get_final_completion()

    with openai.OpenAI(base_url=f"{url}/v1", api_key="dummy", _strict_response_validation=True) as client:
        first, second = ask(), ask()
    message = first.choices[0].message
    assert (message.content, message.tool_calls[0].function.name) == (WORDS, "weather")
    assert second.usage.prompt_tokens_details.cached_tokens == first.usage.prompt_tokens_details.cache_write_tokens > 0


@streaming
def test_openai_parses_responses_and_can_send_them_back(url, stream):
    def ask(*items):
        if not stream:
            return client.responses.create(model="gpt-5.6-terra", input=items)
        with client.responses.stream(model="gpt-5.6-terra", input=items) as events:
            return events.get_final_response()

    with openai.OpenAI(base_url=f"{url}/v1", api_key="dummy", _strict_response_validation=True) as client:
        first = ask(user(RULES))
        answer = {"type": "function_call_output", "call_id": first.output[-1].call_id, "output": "Sunny"}
        second = ask(user(RULES), *first.output, answer)
    assert first.output[0].encrypted_content and first.output_text == WORDS
    assert second.usage.input_tokens_details.cached_tokens == first.usage.input_tokens_details.cache_write_tokens > 0


@streaming
def test_google_parses_replies_and_can_send_them_back(url, stream):
    def say(message):
        return list(session.send_message_stream(message)) if stream else [session.send_message(message)]

    with genai.Client(api_key="dummy", vertexai=False, http_options={"base_url": url}) as client:
        session = client.chats.create(model="gemini-3.5-flash", config={"system_instruction": RULES})
        first = say("Hi")
        second = say(genai.types.Part.from_function_response(name="weather", response={"sky": "clear"}))
    *said, call = [part for chunk in first for part in chunk.candidates[0].content.parts]
    assert ("".join(part.text for part in said), call.function_call.args) == (WORDS, CITY)
    assert call.thought_signature
    assert second[-1].usage_metadata.prompt_token_count > second[-1].usage_metadata.cached_content_token_count > 4096


def test_a_refusal_reaches_the_sdk_as_a_bad_request(url):
    with anthropic.Anthropic(base_url=url, api_key="dummy") as client, pytest.raises(anthropic.BadRequestError):
        client.messages.create(model="claude-sonnet-4-6", max_tokens=9, messages=[user(text(""))])


async def test_the_server_keeps_the_given_clock_and_lists_what_it_received():
    path, body = claude(user(RULES), cache_control=MARK)
    received, reads = [], []
    async with serving(clock=iter([0, 200, 600]).__next__, received=received) as url, aiohttp.ClientSession() as http:
        for _ in range(3):
            reply = await (await http.post(url + path, json=body, headers={"X-Api-Key": "dummy"})).json()
            reads.append(reply["usage"]["cache_read_input_tokens"] > 0)
        assert (await http.get(url + "/v1/models")).status == 404
    assert reads == [False, True, False]
    assert [request.headers["x-api-key"] for request in received] == ["dummy"] * 3


async def test_a_chat_stream_has_no_usage_unless_it_is_asked_for():
    path, body = chat(user("Hi"), stream=True)
    async with serving() as url, aiohttp.ClientSession() as http:
        events = await (await http.post(url + path, json=body)).text()
    assert "usage" not in events and events.endswith("data: [DONE]\n\n")


def test_a_port_in_use_is_an_error_and_not_a_hang():
    with (
        socket.create_server(("127.0.0.1", 0)) as taken,
        pytest.raises(OSError, match="in use"),
        serving_in_thread(port=taken.getsockname()[1]),
    ):
        pass
