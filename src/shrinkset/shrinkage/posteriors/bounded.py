"""A posterior for true values that cannot pass known bounds."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr, ndtri, ndtri_exp

from shrinkset.arrays import Floats
from shrinkset.laws.law import Law
from shrinkset.laws.truncated import Clipped
from shrinkset.shrinkage.method import Method
from shrinkset.shrinkage.posterior import Posterior, Units
from shrinkset.shrinkage.sampling import Sharing


@dataclass(frozen=True, eq=False)
class Bounded(Posterior):
    free: Posterior
    method: Method

    def units(self) -> Units:
        return confine(self.free.units(), self.method)

    def law(self) -> Law:
        assert self.method.bounds is not None
        return Clipped(self.free.law(), *self.method.bounds)

    def sharing(self) -> Sharing:
        return self.free.sharing()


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
