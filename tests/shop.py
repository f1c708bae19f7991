"""A shop's requests in each format, whose system prompt opens with a clock."""

import json
from datetime import UTC, datetime

from simulated import chat, claude, content, gemini, prose, responses, user

from rehit.replay import Entry

RULES = prose("refunds", 400)


def system(at):
    return f"You are a help desk.\nCurrent time: {datetime.fromtimestamp(at, UTC):%Y-%m-%d %H:%M} UTC\n{RULES}"


SHAPES = {
    "anthropic": lambda words, question, **more: claude(user(question), system=words, **more),
    "chat": lambda words, question, **more: chat({"role": "system", "content": words}, user(question), **more),
    "responses": lambda words, question, **more: responses(user(question), instructions=words, store=False, **more),
    "stored": lambda words, question, **more: responses(user(question), instructions=words, **more),
    "older-chat": lambda words, question: chat({"role": "system", "content": words}, user(question), model="gpt-4o"),
    "gemini": lambda words, question: gemini(content("user", question), systemInstruction={"parts": [{"text": words}]}),
}


def entry(request, at, session="", headers=None):
    return Entry(at, session, request[0], json.dumps(request[1]).encode(), headers or {})
