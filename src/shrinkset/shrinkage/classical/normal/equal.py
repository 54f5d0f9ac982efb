"""Closed forms that hold when all standard errors are equal.

The truncated rule, its corrected intervals and their coverage expansion are from
Shams, "Invariant empirical Bayes confidence interval for the mean vector of a
normal distribution and its generalization to the exponential family".

For B up to 0.5 and m from 100 to 3,000, the expansion's gap to the exact coverage falls
about as 1 / m².
"""

import numpy as np

from shrinkset.arrays import Floats
from shrinkset.errors import InputError

RULES = ("james-stein", "positive-part", "truncated")

Numbers = Floats | float


def is_number(value: object) -> bool:
    return isinstance(value, int | float | np.number) and bool(np.isfinite(value))


def default_d(d: float | None, p: int) -> float:
    return p + 2 if d is None else d


def check_d(d: float | None, m: int, p: int) -> None:
    if d is not None and not (is_number(d) and p < d < m):
        raise InputError(
            f"d is {d}, but must lie between the number of coefficients ({p}) and "
            f"the number of units ({m}). Leave it out to use {p + 2}."
        )


def shrinkage(rule: str, ratio: Floats, m: Numbers, p: int, d: float | None) -> Floats:
    """The estimate of B from R / D, the residual sum of squares over the variance."""
    if rule == "truncated":
        return (m - default_d(d, p)) / np.maximum(ratio, m - p)
    unbiased = (m - p - 2) / ratio
    return unbiased if rule == "james-stein" else np.minimum(unbiased, 1)


def shortfall(
    t: Numbers,
    B: Floats,
    a2: Numbers,
    leverage: Numbers,
    m: Numbers,
    p: int,
    d: float | None,
) -> Floats:
    """K, such that estimate ± t sd covers 2Φ(t) − 1 − t φ(t) K + O(m^−3/2).

    `a2` is the squared ancillary, or 1 for coverage that is not conditional.
    """
    odds = B / (1 - B)
    own = leverage + (2 * a2 + p + 2 - default_d(d, p)) / m
    return (1 + t * t) * odds**2 / (2 * m) + odds * own
