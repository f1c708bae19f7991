"""What --gemini-cache saves in the simulator, by how often implicit hits happen: python -m benchmarks.gemini_cache"""

import json

from rehit.policy import Policy
from rehit.replay import replay
from rehit.replay.entry import Entry

START = 1_798_900_000
REQUESTS = 300
MODELS = ("gemini-3.8-flash", "gemini-2.5-flash-lite", "gemini-3.1-pro-preview")
GAPS = (5, 60, 150)
SHARES = (0.0, 0.6, 0.9, 0.97, 1.0)
PATH = "/v1beta/models/gemini-3.8-flash:generateContent"
SYSTEM = "\n".join(f"Shelf {number} holds the books that were bought in week {number}." for number in range(600))


def traffic(gap: float) -> list[Entry]:
    def body(number: int) -> bytes:
        contents = [{"role": "user", "parts": [{"text": f"Where is book {number}?"}]}]
        return json.dumps({"systemInstruction": {"parts": [{"text": SYSTEM}]}, "contents": contents}).encode()

    return [Entry(START + gap * number, "", PATH, body(number)) for number in range(REQUESTS)]


def relative_cost(model: str, gap: float, share: float) -> float:
    result = replay(traffic(gap), Policy(gemini_cache=True), implicit_hits=share, model=model)
    return result.optimized.cost / result.original.cost


def main() -> None:
    print("| Model | Seconds apart |", *(f"{share:.0%} |" for share in SHARES))
    print("|---" * (len(SHARES) + 2) + "|")
    for model in MODELS:
        for gap in GAPS:
            print(f"| `{model}` | {gap} |", *(f"{relative_cost(model, gap, share):.2f} |" for share in SHARES))


if __name__ == "__main__":
    main()
