"""A replay's result as text."""

from collections.abc import Iterator, Sequence

from rehit.plan.reasons import MEANINGS
from rehit.replay.comparing import Compared
from rehit.replay.result import Result, Total


def summary(result: Result, rewrite_signed: Result | None = None) -> str:
    """`rewrite_signed` is the same log replayed with that flag."""
    lines = [
        f"{_requests(result.requests)}. All figures are simulated; costs are of input, in USD.",
        "",
        f"{'':<12}{'input tokens':>15}{'read':>15}{'written':>15}{'hit rate':>10}{'cost':>13}",
        _table_row("original", result.original),
        _table_row("with rehit", result.optimized),
        "",
        *_verdict(result, rewrite_signed),
        *_merging(result),
        *_reasons("Changed", result.changes),
        *_reasons("Held back", result.restraints),
        *_left_out(result),
    ]
    return "\n".join(lines)


def comparison(original: Total, policies: Sequence[Compared]) -> str:
    def row(name: str, total: Total, own_cost: float, ratio: float | None) -> str:
        share = "unknown" if ratio is None else f"{ratio:.3f}"
        return f"{name:<24}{total.hit_rate:>10.1%}{_dollars(total.priced_cost):>15}{_dollars(own_cost):>15}{share:>13}"

    heading = f"{'Policies':<24}{'hit rate':>10}{'cost':>15}{'own spending':>15}{'of original':>13}"
    rows = (row(each.policy, each.optimized, each.own_cost, each.ratio) for each in policies)
    return "\n".join([heading, row("original", original, 0, 1), *rows])


def _table_row(name: str, total: Total) -> str:
    counts = f"{total.input_tokens:>15,}{total.cache_read_tokens:>15,}{total.cache_write_tokens:>15,}"
    return f"{name:<12}{counts}{total.hit_rate:>10.1%}{_dollars(total.cost):>13}"


def _verdict(result: Result, rewrite_signed: Result | None) -> Iterator[str]:
    for model, count in result.unpriced.items():
        yield f"The price of {model!r} ({_requests(count)}) is unknown: use --model, --upstream or an alias."
    where = " on the requests that have a price" if result.unpriced else ""
    if saving := _saving(result):
        yield f"rehit would {saving}{where}."
    else:
        yield "The saving is unknown."
    if result.own_cost:
        pings = f" Pings: {result.pings:,}." if result.pings else ""
        yield f"That counts {_dollars(result.own_cost)} that rehit would spend of its own accord.{pings}"
    if rewrite_signed and (saving := _saving(rewrite_signed)):
        rate = rewrite_signed.optimized.hit_rate
        yield f"With --rewrite-signed it would {saving}{where}, at a hit rate of {rate:.1%}."


def _merging(result: Result) -> Iterator[str]:
    if merged := result.merged:
        yield "\nWith the scopes merged"
        yield _table_row("original", merged.original)
        yield _table_row("with rehit", merged.optimized)
        if saving := _change(result.optimized, merged.optimized):
            yield f"Merging would {saving} with rehit, and {_change(result.original, merged.original)} without."


def _saving(result: Result) -> str:
    return _change(result.original, result.optimized)


def _change(first: Total, second: Total) -> str:
    before, after = first.priced_cost, second.priced_cost
    if before is None or after is None:
        return ""
    difference = abs(before - after)
    return f"{'save' if after <= before else 'add'} {_dollars(difference)} ({difference / (before or 1):.1%})"


def _reasons(heading: str, counts: dict[str, int]) -> Iterator[str]:
    if counts:
        yield f"\n{heading}"
    for reason, count in counts.items():
        yield f"{count:>9,}  {MEANINGS.get(reason, reason)}"


def _left_out(result: Result) -> Iterator[str]:
    passed = {"on paths that rehit does not read": result.other_paths, "with a body it cannot read": result.unreadable}
    yield from _reasons("Passed through, and not in the figures", {why: n for why, n in passed.items() if n})
    if result.refused:
        first = next(row.refused for row in result.rows if row.refused)
        yield f"\nThe provider would refuse rehit's version of {_requests(result.refused)}. The first: {first}"


def _requests(count: int) -> str:
    return f"{count:,} request{'' if count == 1 else 's'}"


def _dollars(cost: float | None) -> str:
    return "unknown" if cost is None else f"${cost:,.4f}"
