"""An interval for the ratio of two arms' costs, with conversations as the unit."""

import math
from collections.abc import Sequence
from typing import NamedTuple

FEWEST_CONVERSATIONS = 30
_FEWEST_EFFECTIVE = 5
"""An arm whose weight lies in fewer conversations than this says little, however many small ones it has."""
_Z = 1.959964


class Conversation(NamedTuple):
    cost: float
    size: float
    """A measure of its prompts that rehit has no effect on."""


def rate(arm: Sequence[Conversation]) -> float:
    return sum(each.cost for each in arm) / sum(each.size for each in arm)


def is_enough(arm: Sequence[Conversation]) -> bool:
    billed = sum(each.cost > 0 for each in arm)
    return billed >= FEWEST_CONVERSATIONS and _effective(arm) >= _FEWEST_EFFECTIVE


def ratio_interval(treated: Sequence[Conversation], held: Sequence[Conversation]) -> tuple[float, float]:
    """Return a 95% interval for `rate(treated) / rate(held)`: a jackknife on its logarithm, with Welch's t."""
    variances = [_variance(treated), _variance(held)]
    spread = sum(variance**2 / (_effective(arm) - 1) for variance, arm in zip(variances, (treated, held), strict=True))
    margin = _t(sum(variances) ** 2 / spread) * math.sqrt(sum(variances)) if spread else 0
    ratio = rate(treated) / rate(held)
    return ratio * math.exp(-margin), ratio * math.exp(margin)


def _variance(arm: Sequence[Conversation]) -> float:
    cost, size = sum(each.cost for each in arm), sum(each.size for each in arm)
    without_each = [math.log((cost - each.cost) / (size - each.size)) for each in arm]
    mean = sum(without_each) / len(arm)
    return sum((value - mean) ** 2 for value in without_each) * (len(arm) - 1) / len(arm)


def _effective(arm: Sequence[Conversation]) -> float:
    """Kish's effective sample size."""
    return sum(each.size for each in arm) ** 2 / sum(each.size**2 for each in arm)


def _t(freedom: float) -> float:
    """Student's 97.5% point by its Cornish-Fisher series, which is within 0.3% from 4 degrees of freedom."""
    return _Z + 2.372272 / freedom + 2.822499 / freedom**2 + 2.555850 / freedom**3
