"""Prints the demo: the bills, what changed in one request, and how to use rehit for real."""

import difflib
import json
from collections.abc import Iterator, Sequence

from rich.console import Console
from rich.table import Table

from rehit.config import Config
from rehit.demo import shop
from rehit.demo.run import Bill, Comparison
from rehit.prompt import Json
from rehit.report.text import dollars, figures_table, percent

_STYLES = {"-": "red", "+": "green"}


def print_demo(comparisons: Sequence[Comparison], console: Console) -> None:
    console.print(
        f"A shop's assistant holds {shop.CUSTOMERS} chats of {shop.TURNS} turns. Its system prompt opens with the time "
        "and the customer's details, so no two requests start alike. The proxy is real; the provider is simulated.\n"
    )
    console.print("Simulated input bill, direct -> through rehit", style="bold")
    console.print(_bills(comparisons))
    console.print("Real OpenAI and Gemini caches are best effort, and may hit far less often.\n")
    first = comparisons[0]
    console.print(f"What rehit changed in the last request to {first.model}", style="bold")
    for line in changed_lines(first.written, first.sent):
        console.print(line, style=_STYLES.get(line[0], "dim"), no_wrap=True, overflow="crop")
    defaults = Config()
    console.print("\nTo use it, run `rehit serve` and change one line", style="bold")
    console.print(f'  client = Anthropic(base_url="http://{defaults.host}:{defaults.port}/anthropic")', soft_wrap=True)


def changed_lines(written: bytes, sent: bytes) -> list[str]:
    """A diff of two requests in the Anthropic format, by the lines that the model reads."""
    diff = difflib.unified_diff(list(_lines(json.loads(written))), list(_lines(json.loads(sent))), n=1, lineterm="")
    return ["  ..." if line.startswith("@@") else f"{line[0]} {line[1:]}" for line in list(diff)[3:]]


def _lines(body: Json) -> Iterator[str]:
    for message in [{"role": "system", "content": body["system"]}, *body["messages"]]:
        content = message["content"]
        for block in [{"text": content}] if isinstance(content, str) else content:
            yield from (f"{message['role']:<9} | {line}" for line in block["text"].splitlines() if line)
            if "cache_control" in block:
                yield f"{message['role']:<9} | (cache marker)"


def _bills(comparisons: Sequence[Comparison]) -> Table:
    table = figures_table("Model", "Read from cache", "Input cost", "Saved")
    for row in comparisons:
        hits = f"{percent(row.direct.hit_rate)} -> {percent(row.proxied.hit_rate)}"
        costs = f"{dollars(row.direct.input_cost)} -> {dollars(row.proxied.input_cost)}"
        table.add_row(row.model, hits, costs, percent(_saving(row.direct, row.proxied)))
    return table


def _saving(direct: Bill, proxied: Bill) -> float | None:
    return 1 - proxied.input_cost / direct.input_cost if direct.input_cost and proxied.input_cost else None
