"""Comparing a probability with a step of a distribution function."""

from typing import TypeVar

from shrinkset.arrays import Floats

Probability = TypeVar("Probability", float, Floats, Floats | float)

TIED_LOG_ODDS = 1e-8
"""Above the error of a fitted share, or of a sum of a million shares."""


def tie_margin(q: Probability) -> Probability:
    """A step that misses q by less than this reaches it.

    Ties are common: where half of the values are zero, the fitted law has a step at
    exactly 1/2. Without a margin, rounding would choose the side of the median.
    """
    return TIED_LOG_ODDS * q * (1 - q)


def significance(level: float) -> float:
    """A p-value below this rejects, as does a simulated one of exactly 1 - level."""
    return 1 - level + tie_margin(level)
