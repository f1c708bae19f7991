"""An explanation as styled lines. Nothing from a request is read as markup or as a control code."""

from collections.abc import Iterator

from rich.text import Text

from rehit.diagnose.causes import ADVICE
from rehit.diagnose.sent import Diff, common_length, common_tail
from rehit.explain.result import Explanation, Finding, Group
from rehit.report.money import known_sum
from rehit.report.text import counted, dollars, percent, printable

_INDENT = "   "


def lines_of(explanation: Explanation) -> Iterator[Text]:
    yield from map(Text, _headline(explanation))
    for rank, group in enumerate(explanation.causes, 1):
        yield Text()
        yield from _group(rank, group, explanation)


def _headline(explanation: Explanation) -> Iterator[str]:
    rate, causes = percent(explanation.hit_rate), explanation.causes
    yield f"{counted(explanation.requests, 'request')}, hit rate {rate} ({explanation.figures})."
    if explanation.skipped:
        yield f"Left out: {counted(explanation.skipped, 'request')} on other paths, or with a body that cannot be read."
    yield from (f"Note: {printable(note)}." for note in explanation.notes)
    if not causes:
        yield "No misses. A cold start and a request's own new text do not count as one."
        return
    missed = len({miss.request for miss in explanation.misses})
    tokens, unpriced = sum(group.tokens for group in causes), sum(group.unpriced for group in causes)
    price = _price(known_sum(group.cost for group in causes), known_sum(group.seconds for group in causes), unpriced)
    yield f"{counted(missed, 'request')} missed about {tokens:,} tokens that had been sent before: {price}."


def _group(rank: int, group: Group, explanation: Explanation) -> Iterator[Text]:
    example = group.example
    yield Text.assemble((f"{rank}. {group.title}", "bold"), (f" ({group.cause})", "dim"))
    price = _price(group.cost, group.seconds, group.unpriced)
    yield Text.assemble(_INDENT, (price, "yellow"), f", {group.tokens:,} tokens, {counted(group.requests, 'request')}")
    place = (printable(example.path), "cyan")
    yield Text.assemble(_INDENT, place, ": " * bool(example.path), printable(example.detail))
    if source := _source(example, group.places):
        yield Text(_INDENT + source, "dim")
    if example.diff:
        yield from _diff(example.diff)
    yield Text.assemble(_INDENT, ("Fix: ", "bold"), group.fix)
    remedy = ADVICE[group.cause].remedy
    if group.handled and explanation.figures == "billed":
        remedy = "rehit handles this once it has seen it, unless held back: `rehit report` says by what."
    yield Text(_INDENT + remedy)


def _source(example: Finding, places: int) -> str:
    parts = []
    if example.line and example.earlier_line and example.line != example.earlier_line:
        parts.append(f"Log line {example.line}, against line {example.earlier_line}.")
    if places > 1:
        parts.append(f"Also at {counted(places - 1, 'other place')}.")
    return " ".join(parts)


def _diff(diff: Diff) -> Iterator[Text]:
    lead = common_length(diff.before, diff.after)
    tail = common_tail(diff.before[lead:], diff.after[lead:])
    for sign, text, colour in (("-", diff.before, "red"), ("+", diff.after, "green")):
        start, middle, end = map(printable, (text[:lead], text[lead : len(text) - tail], text[len(text) - tail :]))
        yield Text.assemble(_INDENT, (f"{sign} {start}", colour), (middle, f"reverse {colour}"), (end, colour))


def _price(cost: float | None, seconds: float | None, unpriced: int) -> str:
    prefill = [] if seconds is None else [f"{seconds:,.1f} s of prefill"]
    if cost is None:
        return ", ".join(prefill) or "cost unknown"
    return ", ".join([dollars(cost) + f" and {unpriced:,} without a price" * bool(unpriced), *prefill])
