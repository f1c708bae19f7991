"""An OpenAI job that sorts a batch of support tickets into queues.

The rules and the ticket share one system message, so no two requests have a whole message in common.
`slots=` tells rehit which part varies.

    python examples/batch_classifier.py                           # simulated, no key
    OPENAI_API_KEY=... python examples/batch_classifier.py --real
"""

import json
import re
from itertools import product

import openai
from harness import chosen_provider

import rehit

MODEL = "gpt-5.6-terra"
PRODUCTS = ["kettle", "toaster", "blender", "lamp", "heater", "fan", "radio", "scale", "iron", "mixer", "clock", "oven"]
QUEUES = {
    "late": "has not arrived, or its tracking has stopped",
    "broken": "arrived damaged, or has stopped working",
    "refund": "is to be sent back for the money",
    "invoice": "was charged wrongly, or needs a receipt",
    "manual": "works, but the customer needs help to use it",
}

# OpenAI caches nothing below 1,024 tokens. The list of queues takes this prompt past that.
RULES = "Answer with the name of one queue and nothing else.\n" + "\n".join(
    f"- {item}/{queue}: for a customer whose {item} {meaning}."
    for item, (queue, meaning) in product(PRODUCTS, QUEUES.items())
)
TICKETS = [text.format(item) for item in PRODUCTS for text in ("My {} is a week late.", "The {} came broken.")]


def classify(client, ticket):
    messages = [
        {"role": "system", "content": f"<ticket>\n{ticket}\n</ticket>\n\n{RULES}"},
        {"role": "user", "content": "Which queue?"},
    ]
    return client.chat.completions.create(model=MODEL, messages=messages).choices[0].message.content


def simulated_model(body):
    ticket = re.search("<ticket>(.*?)</ticket>", json.dumps(body))[1]
    return "/".join(name for name in (*PRODUCTS, *QUEUES) if name in ticket)


def main():
    with chosen_provider(simulated_model, "OPENAI_API_KEY") as provider:
        client = openai.OpenAI(api_key=provider.key, base_url=provider.url and f"{provider.url}/v1")
        client = rehit.wrap(client, profile="openai", slots=["tag:ticket"], store=provider.store)
        for ticket in TICKETS:
            print(f"{classify(client, ticket):16} {ticket}")
        provider.print_figures(client)


if __name__ == "__main__":
    main()
