"""Asks through the official SDKs, and reads the engine's own token counts without any of rehit's code."""

import time
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import anthropic
import httpx2
import openai

from e2e.programs import MODEL

Messages = list[dict[str, str]]
REPLY_TOKENS = 24


class Answer(NamedTuple):
    text: str
    prompt_tokens: int
    """Cached or not."""
    cached_tokens: int
    first_token_seconds: float | None = None
    """Known only for a stream."""


Endpoint = Callable[[str, str, Messages, bool], Answer]


def chat_completions(url: str, system: str, turns: Messages, stream: bool) -> Answer:
    request = {"messages": [{"role": "system", "content": system}, *turns], "max_tokens": REPLY_TOKENS}
    with _client(openai.OpenAI, f"{url}/v1") as client:
        if stream:
            options = {"stream": True, "stream_options": {"include_usage": True}}
            chunks, seconds = _timed(
                lambda: client.chat.completions.create(**request, **options, **_GREEDY), _chunk_text
            )
            text, usage = "".join(map(_chunk_text, chunks)), chunks[-1].usage
        else:
            reply = client.chat.completions.create(**request, **_GREEDY)
            text, usage, seconds = reply.choices[0].message.content, reply.usage, None
    return Answer(text, usage.prompt_tokens, usage.prompt_tokens_details.cached_tokens, seconds)


def messages(url: str, system: str, turns: Messages, stream: bool) -> Answer:
    request = {"system": system, "messages": turns, "max_tokens": REPLY_TOKENS, **_GREEDY}
    with _client(anthropic.Anthropic, url) as client:
        if stream:
            with client.messages.stream(**request) as events:
                reply = events.get_final_message()
        else:
            reply = client.messages.create(**request)
    cached = reply.usage.cache_read_input_tokens
    return Answer(reply.content[0].text, reply.usage.input_tokens + cached, cached)


def responses(url: str, system: str, turns: Messages, stream: bool) -> Answer:
    items = [{"type": "message", **turn} for turn in turns]
    request = {"instructions": system, "input": items, "max_output_tokens": REPLY_TOKENS, "store": False, **_GREEDY}
    with _client(openai.OpenAI, f"{url}/v1") as client:
        reply = client.responses.create(**request, stream=stream)
        if stream:
            reply = list(reply)[-1].response
    return Answer(reply.output_text, reply.usage.input_tokens, reply.usage.input_tokens_details.cached_tokens)


_GREEDY = {"model": MODEL, "extra_body": {"temperature": 0}}


def _client(kind: type, base_url: str) -> Any:
    """An SDK's own retry would hide an error that reached the caller."""
    unproxied = httpx2.Client(trust_env=False, timeout=300)
    return kind(base_url=base_url, api_key="dummy", max_retries=0, http_client=unproxied)


def _chunk_text(chunk: Any) -> str:
    return "".join(choice.delta.content or "" for choice in chunk.choices)


def _timed(send: Callable[[], Iterable[Any]], text_of: Callable[[Any], str]) -> tuple[list[Any], float | None]:
    """Return a stream's events, and how long the first with any text took."""
    events, seconds, started = [], None, time.perf_counter()
    for event in send():
        events.append(event)
        if seconds is None and text_of(event):
            seconds = time.perf_counter() - started
    return events, seconds
