"""A Gemini health coach with memories, a rolling summary and the time tool.

All users share one static system prompt. What is known about each of them travels in their own turns.

    python examples/health_coach.py                               # simulated, no key
    GEMINI_API_KEY=... python examples/health_coach.py --real
"""

from dataclasses import dataclass, field

from google import genai
from harness import chosen_provider

import rehit
from rehit.simulator import Answer, ToolCall

MODEL = "gemini-2.5-flash"
TURNS_BETWEEN_SUMMARIES = 3
SUMMARISE = "Summarise our conversation in two sentences, including the earlier summary."

# Gemini caches nothing below 2,048 tokens. The programme takes this prompt past that.
PROGRAMME = "\n".join(
    f"Week {week}, {day}: {activity} for {minutes + 2 * week} minutes, then stretch for five."
    for week in range(1, 25)
    for day, activity, minutes in [
        ("Monday", "walk briskly", 15),
        ("Tuesday", "do squats, rows and planks", 8),
        ("Thursday", "cycle or swim at a talking pace", 15),
        ("Friday", "practise balance and mobility", 5),
        ("Saturday", "alternate jogging and walking", 12),
    ]
)
builder = rehit.PromptBuilder(
    f"You are a friendly health coach. Be brief, and leave diagnosis to doctors.\n\nThe programme:\n{PROGRAMME}",
    time_tool=rehit.TimeTool(),
)


@dataclass
class Member:
    profile: dict
    memories: list[str]
    clock: rehit.TimeTool
    summary: str = ""
    turns: list = field(default_factory=list)
    asked: int = 0


def reply(client, member):
    """Call the model until it has stopped asking for the time."""
    while True:
        response = client.models.generate_content(**builder.gemini(MODEL, member.turns, tools=[member.clock.gemini()]))
        member.turns.append(response.candidates[0].content)
        if not response.function_calls:
            return response.text
        result = {"function_response": {"name": member.clock.name, "response": {"time": member.clock()}}}
        member.turns.append({"role": "user", "parts": [result] * len(response.function_calls)})


def chat(client, member, text):
    # Turns stay in the history as they were sent, so the sections are needed only when it starts afresh.
    known = {"profile": member.profile, "memories": member.memories, "summary": member.summary}
    member.turns.append(builder.message(text, **({} if member.turns else known)))
    answer = reply(client, member)
    member.asked += 1
    if member.asked % TURNS_BETWEEN_SUMMARIES == 0:
        member.turns.append(builder.message(SUMMARISE))
        member.summary, member.turns = reply(client, member), []
    return answer


def simulated_model(body):
    last = body["contents"][-1]["parts"][-1]
    if result := last.get("functionResponse"):
        return f"It is {result['response']['time']}, so let us look at that day's session."
    if "today" in last["text"]:
        return Answer(calls=[ToolCall("get_current_time")])
    return "We covered the day's session, sleep and soreness." if SUMMARISE in last["text"] else "Take it gently."


def main():
    members = [
        Member({"name": "Member A", "week": 3}, ["Has a stiff left knee"], rehit.TimeTool("Asia/Seoul")),
        Member({"name": "Member B", "week": 11}, ["Works nights", "Dislikes pools"], rehit.TimeTool("Europe/Paris")),
    ]
    with chosen_provider(simulated_model, "GEMINI_API_KEY") as provider:
        client = genai.Client(api_key=provider.key, vertexai=False, http_options={"base_url": provider.url})
        client = rehit.wrap(client, profile="gemini", store=provider.store)
        for text in ("What should I do today?", "I slept badly.", "My legs are sore.", "Can I skip a session?"):
            for member in members:
                print(f"{member.profile['name']}: {text}\n  Coach: {chat(client, member, text)}")
        provider.print_figures(client)


if __name__ == "__main__":
    main()
