"""A Claude agent that looks through a warehouse with tools.

It is written with no thought for the cache: no markers, and a clock at the top of the system prompt.
`rehit.wrap` is the only line that concerns caching.

    python examples/claude_agent.py                               # simulated, no key
    ANTHROPIC_API_KEY=... python examples/claude_agent.py --real
"""

import json
from datetime import datetime

import anthropic
from harness import chosen_provider

import rehit
from rehit.simulator import Answer, ToolCall

MODEL = "claude-sonnet-4-6"
AISLES = "ABCDEFGH"

# Claude caches nothing below 1,024 tokens. The table takes this prompt past that.
RULES = "You check warehouse stock. Count every aisle before you answer, one at a time.\n" + "\n".join(
    f"Shelf {aisle}{shelf} must hold at least {5 * shelf} boxes; below that, reorder {20 * shelf}."
    for aisle in AISLES
    for shelf in range(1, 9)
)
COUNT_AISLE = {
    "name": "count_aisle",
    "description": "Returns the number of boxes on each shelf of an aisle.",
    "input_schema": {
        "type": "object",
        "properties": {"aisle": {"type": "string", "enum": list(AISLES)}},
        "required": ["aisle"],
    },
}


def count_aisle(aisle):
    return json.dumps({f"{aisle}{shelf}": 2 if (aisle, shelf) == ("F", 3) else 50 for shelf in range(1, 9)})


def run_agent(client, task):
    messages = [{"role": "user", "content": task}]
    while True:
        system = f"Current time: {datetime.now().isoformat()}\n\n{RULES}"
        reply = client.messages.create(
            model=MODEL, max_tokens=1024, system=system, tools=[COUNT_AISLE], messages=messages
        )
        calls = [block for block in reply.content if block.type == "tool_use"]
        if not calls:
            return "".join(block.text for block in reply.content if block.type == "text")
        print(*(f"{call.name}({call.input})" for call in calls))
        results = [{"type": "tool_result", "tool_use_id": c.id, "content": count_aisle(**c.input)} for c in calls]
        messages += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": results}]


def simulated_model(body):
    counted = sum(message["role"] == "assistant" for message in body["messages"])
    if counted < len(AISLES):
        return Answer(calls=[ToolCall("count_aisle", {"aisle": AISLES[counted]})])
    return "Shelf F3 is down to 2 boxes: reorder 60."


def main():
    with chosen_provider(simulated_model, "ANTHROPIC_API_KEY") as provider:
        client = anthropic.Anthropic(api_key=provider.key, base_url=provider.url)
        client = rehit.wrap(client, profile="anthropic", store=provider.store)
        print(run_agent(client, "What do we need to reorder?"))
        provider.print_figures(client)


if __name__ == "__main__":
    main()
