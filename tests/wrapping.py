"""The three SDKs behind one face, for the tests of `rehit.wrap`."""

import json
from dataclasses import dataclass

import anthropic
import openai
from google import genai
from simulated import prose, user

RULES = prose("rules", 500)
SLOTS = ["tag:profile"]
CLAUDE, GPT, GEMINI = "claude-sonnet-4-6", "gpt-5.6-terra", "gemini-3.5-flash"
REPLY = "This is a simulated reply."


def system(name):
    return f"<profile>\nName: {name}\n</profile>\n{RULES}"


def bodies(received):
    return [json.loads(request.body) for request in received]


def claude_fields(name="Ann"):
    return {"model": CLAUDE, "max_tokens": 99, "system": system(name), "messages": [user(f"Hi from {name}")]}


def chat_fields(name="Ann"):
    return {"model": GPT, "messages": [{"role": "system", "content": system(name)}, user(f"Hi from {name}")]}


def gemini_fields(name="Ann"):
    return {"model": GEMINI, "contents": f"Hi from {name}", "config": {"system_instruction": system(name)}}


async def _awaited(value):
    return await value if hasattr(value, "__await__") else value


async def _listed(stream):
    stream = await _awaited(stream)
    return [item async for item in stream] if hasattr(stream, "__aiter__") else list(stream)


@dataclass(frozen=True)
class Sdk:
    api: str
    is_async: bool
    stream: bool

    def __str__(self):
        return f"{self.api}{'-async' * self.is_async}{'-stream' * self.stream}"

    @property
    def profile(self):
        return "openai" if self.api in ("chat", "responses") else self.api

    def client(self, url):
        if self.api == "anthropic":
            return (anthropic.AsyncAnthropic if self.is_async else anthropic.Anthropic)(base_url=url, api_key="dummy")
        if self.api == "gemini":
            return genai.Client(api_key="dummy", vertexai=False, http_options={"base_url": url})
        return (openai.AsyncOpenAI if self.is_async else openai.OpenAI)(base_url=f"{url}/v1", api_key="dummy")

    async def ask(self, client, name="Ann"):
        """Return the text of the reply."""
        return await getattr(self, f"_{self.api}")(client, name)

    async def _anthropic(self, client, name):
        if not self.stream:
            return (await _awaited(client.messages.create(**claude_fields(name)))).content[0].text
        events = await _listed(client.messages.create(**claude_fields(name), stream=True))
        return "".join(event.delta.text for event in events if event.type == "content_block_delta")

    async def _chat(self, client, name):
        create = client.chat.completions.create
        if not self.stream:
            return (await _awaited(create(**chat_fields(name)))).choices[0].message.content
        chunks = await _listed(create(**chat_fields(name), stream=True, stream_options={"include_usage": True}))
        return "".join(choice.delta.content or "" for chunk in chunks for choice in chunk.choices)

    async def _responses(self, client, name):
        fields = {"model": GPT, "input": chat_fields(name)["messages"], "store": False}
        if not self.stream:
            return (await _awaited(client.responses.create(**fields))).output_text
        return (await _listed(client.responses.create(**fields, stream=True)))[-1].response.output_text

    async def _gemini(self, client, name):
        models = client.aio.models if self.is_async else client.models
        if not self.stream:
            return (await _awaited(models.generate_content(**gemini_fields(name)))).text
        chunks = await _listed(models.generate_content_stream(**gemini_fields(name)))
        return "".join(chunk.text or "" for chunk in chunks)


APIS = ("anthropic", "chat", "responses", "gemini")
EVERY_WAY = [Sdk(api, is_async, stream) for api in APIS for is_async in (False, True) for stream in (False, True)]
PLAIN = [Sdk(api, False, False) for api in APIS]
