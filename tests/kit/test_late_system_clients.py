"""A late system message, from wrapped clients to the simulated provider."""

import json

import anthropic
import pytest
from langchain_google_genai import ChatGoogleGenerativeAI

import rehit
from rehit.simulator import serving_in_thread

MESSAGES = [
    {"role": "user", "content": "Hello"},
    {"role": "assistant", "content": "Hi"},
    {"role": "system", "content": "note"},
    {"role": "user", "content": "words"},
]


def test_request_that_claude_refuses_succeeds_once_wrapped():
    request = {"model": "claude-sonnet-4-6", "max_tokens": 9, "messages": MESSAGES}
    with serving_in_thread() as url:
        client = anthropic.Anthropic(api_key="k", base_url=url)
        with pytest.raises(anthropic.BadRequestError):
            client.messages.create(**request)
        client = rehit.wrap(client, profile="anthropic", store="memory")
        client.messages.create(**request)
    assert rehit.stats(client).last.changes == ("carried-system",)


def test_message_that_langchain_drops_reaches_gemini_once_wrapped():
    received = []
    with serving_in_thread(received=received) as url:
        model = ChatGoogleGenerativeAI(model="gemini-2.5-flash", api_key="k", base_url=url)
        model.invoke(MESSAGES)
        rehit.wrap(model, profile="gemini", store="memory").invoke(MESSAGES)
    assert b"note" not in received[0].body
    assert json.loads(received[1].body)["contents"][-1]["parts"] == [{"text": "<context>\nnote\n</context>\n\nwords"}]
