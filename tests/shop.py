"""A shop's requests in each format, whose system prompt opens with a clock."""

import json
from datetime import UTC, datetime

from simulated import MARK, assistant, chat, claude, content, gemini, prose, responses, text, user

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


def bursts_of_turns():
    """One conversation that pauses after every four turns, for longer than an entry lives."""

    def turn(number):
        said = [each for n in range(number) for each in (assistant(f"Answer {n}"), user(f"Question {n}"))]
        return claude(user(prose("orders")), *said, system=[text(RULES, cache_control=MARK)], cache_control=MARK)

    return [entry(turn(number), 1_798_848_000 + 2 * number + number // 4 * 400, "one") for number in range(16)]
