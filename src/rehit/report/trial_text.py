"""A trial for the terminal."""

from rich.console import Console

from rehit.report.interval import FEWEST_CONVERSATIONS
from rehit.report.text import dollars, figures_table, percent
from rehit.report.trial import Holdout, Observed

_BIAS = (
    "A small holdout has a colder cache than all of the traffic would have without rehit, which flatters rehit where"
    " conversations share a prefix. `--holdout 50%` treats both arms alike."
)


def print_trial(observed: Observed | None, holdout: Holdout | None, console: Console) -> None:
    if observed:
        console.print("\nObserve mode (estimate; not part of Saved)", style="bold")
        console.print(describe_observed(observed))
    if holdout:
        table = figures_table("Holdout (billed)", "Conversations", "Requests", "Input cost", "Of uncached price")
        for name, arm in (("With rehit", holdout.with_rehit), ("Without rehit", holdout.without_rehit)):
            counts = (f"{arm.conversations:,}", f"{arm.requests:,}")
            table.add_row(name, *counts, dollars(arm.input_cost), percent(arm.cost_share))
        console.line()
        console.print(table)
        console.print(_verdict(holdout))
        console.print(_BIAS)


def describe_observed(observed: Observed) -> str:
    amount = abs(observed.would_save)
    effect = "saved about" if observed.would_save >= 0 else "added about"
    share = percent(amount / observed.input_cost if observed.input_cost else None)
    return (
        f"On {observed.requests:,} requests billed {dollars(observed.input_cost)} for input,"
        f" --mode optimize would have {effect} {dollars(amount)} ({share})."
    )


def _verdict(holdout: Holdout) -> str:
    if holdout.interval is None:
        return (
            f"Too little data to compare: each arm needs {FEWEST_CONVERSATIONS} priced conversations,"
            " and more if a few of them hold most of its tokens."
        )
    low, high = holdout.interval
    doubt = " That does not show a difference." if low <= 0 <= high else ""
    return f"Saving on input cost: {percent(holdout.saving)} (95% interval {percent(low)} to {percent(high)}).{doubt}"
