"""A comparison for the terminal."""

from rich.console import Console
from rich.table import Column, Table

from rehit.plan.reasons import MEANINGS
from rehit.report.text import printable
from rehit.verify.comparison import DEDUPED, Answer, Comparison

_MEANINGS = {**MEANINGS, DEDUPED: "sent the system prompt to the gateway by its hash"}
_LONGEST_ANSWER = 160


def print_comparison(result: Comparison, console: Console) -> None:
    titles = ("Question", "Expected", "Original", "Through rehit")
    table = Table(*(Column(title, overflow="fold") for title in titles), box=None, pad_edge=False)
    for row in result.rows:
        asked = printable(row.question), printable(" | ".join(row.expected))
        table.add_row(*asked, _verdict(row.original), _verdict(row.rewritten))
    scores = (f"{score} of {result.questions}" for score in (result.original, result.rewritten))
    table.add_row("Score", "", *scores, style="bold")
    console.print(table)
    console.line()
    for change in result.changes:
        console.print(f"rehit {printable(_MEANINGS.get(change, change))}.")
    if result.restraint:
        console.print(f"Held back: {_MEANINGS[result.restraint]}.")
    console.print(_conclusion(result))


def _verdict(answer: Answer) -> str:
    words = printable(" ".join(answer.text.split())[:_LONGEST_ANSWER]) or "(no text)"
    return "right" if answer.right else f"wrong: {words}"


def _conclusion(result: Comparison) -> str:
    if result.dropped:
        return "FAIL: the model answers fewer questions through rehit."
    if not result.original:
        return "Inconclusive: the model answers no question with the original either. Try easier ones."
    if not result.changes:
        return "No drop, but rehit changes nothing in this request."
    return "PASS: no drop."
