"""A summary for the terminal."""

from collections.abc import Iterator, Sequence

from rich.console import Console
from rich.table import Column, Table

from rehit.report.losses import Loss
from rehit.report.summary import ModelTotals, Reason, Summary

_MOST_MODELS = 20
_MOST_SCOPES = 10
_MOST_CAUSES = 5


def plain_console() -> Console:
    """Names come from callers, so nothing that is printed is read as markup."""
    return Console(markup=False, highlight=False, emoji=False)


def printable(text: str) -> str:
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def dollars(amount: float | None) -> str:
    if amount is None:
        return "unknown"
    size = abs(amount)
    places = 2 if size >= 1 or size == 0 else 4 if size >= 0.0001 else 6
    return f"{'-' if amount < 0 else ''}${size:,.{places}f}"


def percent(share: float | None) -> str:
    return "unknown" if share is None else f"{share:.1%}"


def counted(number: int, one: str, several: str = "") -> str:
    return f"{number:,} {one if number == 1 else several or one + 's'}"


def figures_table(name: str, *figures: str) -> Table:
    columns = (Column(figure, justify="right", overflow="fold") for figure in figures)
    return Table(Column(name, overflow="fold"), *columns, box=None, pad_edge=False)


def print_summary(summary: Summary, console: Console) -> None:
    console.print(_headline(summary))
    console.line()
    console.print(_models(summary.models))
    _print_scopes(summary, console)
    _print_causes(summary.causes, console)
    _print_reasons("What rehit changed (requests)", summary.changes, console)
    _print_reasons("What held it back (requests)", summary.restraints, console)
    console.line()
    for note in _notes(summary):
        console.print(note)


def _headline(summary: Summary) -> Table:
    table = Table.grid(Column(), Column(justify="right", overflow="fold"), Column(), padding=(0, 2))
    cached = f"billed; {summary.cache_read_tokens:,} read, {summary.cache_write_tokens:,} written"
    direct = f"estimate; input sent direct {dollars(summary.direct_input_cost)}"
    table.add_row("Requests", f"{summary.requests:,}", f"{summary.changed:,} changed, {summary.failed:,} failed")
    table.add_row("Input tokens", f"{summary.input_tokens:,}", cached)
    table.add_row("Output tokens", f"{summary.output_tokens:,}", "billed")
    table.add_row("Hit rate", percent(summary.hit_rate), "of input tokens were read from cache")
    table.add_row("Cost", dollars(summary.cost), f"billed tokens at list prices; input {dollars(summary.input_cost)}")
    for spending in summary.own_spending:
        note = f"spent by rehit ({spending.count:,}); in the cost, and taken off the savings"
        table.add_row(f"  {printable(spending.kind)}", dollars(spending.cost), note)
    table.add_row("Saved", dollars(summary.saved), direct)
    if summary.causes:
        misses = sum(loss.misses for loss in summary.causes)
        table.add_row("Still lost", dollars(summary.lost), f"estimate; {counted(misses, 'miss', 'misses')}")
    return table


def _models(models: Sequence[ModelTotals]) -> Table:
    table = figures_table("Model", "Requests", "Input tokens", "Hit rate", "Cost", "Saved (est.)")
    for row in models[:_MOST_MODELS]:
        counts = (f"{row.requests:,}", f"{row.input_tokens:,}", percent(row.hit_rate))
        table.add_row(printable(row.model) or "(unknown)", *counts, dollars(row.cost), dollars(row.saved))
    return table


def _print_scopes(summary: Summary, console: Console) -> None:
    if len(summary.scopes) < 2:
        return
    table = figures_table("Scope", "Requests", "Hit rate", "Cost", "Duplicate writes (est.)")
    for row in summary.scopes[:_MOST_SCOPES]:
        name = printable(f"{row.upstream} {row.name or row.scope[:8]}")
        table.add_row(name, f"{row.requests:,}", percent(row.hit_rate), dollars(row.cost), dollars(row.duplicate_cost))
    console.line()
    console.print(table)
    if len(summary.scopes) > _MOST_SCOPES:
        console.print(f"--json lists all {len(summary.scopes):,} scopes.")
    if writes := sum(row.duplicate_writes for row in summary.scopes):
        console.print(
            f"Writes of tools and a system prompt that another scope held: {writes:,}."
            f" In one workspace they would have cost about {dollars(summary.duplicate_cost)} less."
        )


def _print_causes(causes: Sequence[Loss], console: Console) -> None:
    if not causes:
        return
    table = Table.grid(Column(justify="right"), Column(overflow="fold"), padding=(0, 2))
    for loss in causes[:_MOST_CAUSES]:
        place = f" at {loss.path}" if loss.path else ""
        flag = f" Or try {loss.flag}." if loss.flag else ""
        table.add_row(dollars(loss.cost), printable(f"{loss.title}: {counted(loss.misses, 'miss', 'misses')}{place}"))
        table.add_row("", loss.fix + flag, style="dim")
    console.line()
    console.print("Top causes of misses (estimated loss)", style="bold")
    console.print(table)
    if len(causes) > _MOST_CAUSES:
        console.print(f"--json lists all {len(causes)} causes.")


def _print_reasons(title: str, reasons: Sequence[Reason], console: Console) -> None:
    if reasons:
        table = Table.grid(Column(justify="right"), Column(), padding=(0, 2))
        for reason in reasons:
            table.add_row(f"{reason.requests:,}", printable(reason.meaning))
        console.line()
        console.print(title, style="bold")
        console.print(table)


def _notes(summary: Summary) -> Iterator[str]:
    if (warm := summary.keep_warm).pings:
        net = f"Net of that they saved {dollars(warm.saved)} (estimate)."
        yield f"Pings: {warm.pings:,}, which cost {dollars(warm.cost)}. {net}"
    if warm.would_save:
        verb = "saved" if warm.would_save > 0 else "cost"
        yield f"--keep-warm would have {verb} {dollars(abs(warm.would_save))} more, pings included (estimate)."
    if (sampled := summary.verify).questions:
        scores = f"{sampled.original:,} right with the original, {sampled.rewritten:,} through rehit"
        warning = " That is a drop: look into it with `rehit verify`." * (sampled.rewritten < sampled.original)
        yield f"Questions about moved values: {sampled.questions:,}; {scores}.{warning}"
    if summary.unreadable:
        yield f"Requests that could not be read, and went out as they came: {summary.unreadable:,}."
    if summary.unknown_usage:
        yield f"Requests with unknown usage, left out of tokens and cost: {summary.unknown_usage:,}."
    if summary.unknown_price:
        yield f"Requests with an unknown price, left out of cost and savings: {summary.unknown_price:,}."
    if len(summary.models) > _MOST_MODELS:
        yield f"--json lists all {len(summary.models):,} models."
    yield "Billed figures come from the provider's usage. Savings are net of cache writes."
