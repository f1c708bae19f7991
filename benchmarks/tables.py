"""Markdown output for the cost benchmarks."""

from collections.abc import Iterable


def print_header(*names: str, labels: int = 1) -> None:
    """The first `labels` columns are text, and the rest are figures."""
    print_row(names)
    print_row("---" if index < labels else "---:" for index in range(len(names)))


def print_row(cells: Iterable[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)
