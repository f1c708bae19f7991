"""Sums of amounts, some of which may be unknown."""

from collections.abc import Iterable


def known_sum(amounts: Iterable[float | None]) -> float | None:
    """Return the sum of those that are known, or None if there are some and none is."""
    listed = list(amounts)
    known = [amount for amount in listed if amount is not None]
    # Rounding drops the noise of adding floats, which could show a tie as a loss.
    return None if listed and not known else round(sum(known), 12) + 0.0
