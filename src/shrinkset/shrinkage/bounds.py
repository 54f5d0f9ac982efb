"""Answers for true values that cannot pass known bounds."""

from __future__ import annotations

import numpy as np
from scipy.special import log_ndtr, ndtri, ndtri_exp

from shrinkset.arrays import Floats
from shrinkset.shrinkage.method import Method
from shrinkset.shrinkage.units import Units


def confine(units: Units, method: Method) -> Units:
    """Cut at the bounds, which can neither lose coverage nor add error.

    Cutting alone could leave no width. So the far limit also moves out as it would
    if a normal law were truncated at the bound.
    """
    if method.bounds is None:
        return units
    (low, high), tail = method.bounds, method.tails[0]
    estimate, lower, upper, sd, shrinkage, prior_mean = units
    lower = lower - _pushed(high - estimate, sd, tail)
    upper = upper + _pushed(estimate - low, sd, tail)
    estimate, lower, upper, prior_mean = (
        np.clip(values, low, high) for values in (estimate, lower, upper, prior_mean)
    )
    # No law between the bounds has a larger deviation.
    sd = np.minimum(sd, (high - low) / 2)
    return Units(estimate, lower, upper, sd, shrinkage, prior_mean)


@np.errstate(all="ignore")
def _pushed(room: Floats, sd: Floats, tail: float) -> Floats:
    move = sd * (ndtri(tail) - ndtri_exp(np.log(tail) + log_ndtr(room / sd)))
    return np.where(np.isfinite(move), np.maximum(move, 0), 0)
