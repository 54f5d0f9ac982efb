"""A regression and a spread that no wild value has carried off."""

from typing import NamedTuple

import numpy as np

from shrinkset.arrays import Floats
from shrinkset.numerics.coded import (
    Regressors,
)
from shrinkset.numerics.ramp import ramp
from shrinkset.shrinkage.engines.mixtures.points import MAD_TO_SD
from shrinkset.shrinkage.engines.mixtures.trend import regress
from shrinkset.shrinkage.priors.imprecision import KNOWN_VARIANCE

# Values are wild as far as they raise the kurtosis, and the variance so many times.
WILD_KURTOSIS, WILD_FACTOR = (5, 8), (15, 60)
RESISTANT_STEPS = 30


class ObservedUnits(NamedTuple):
    """One table's observed units, on the scale of its normal fit."""

    y: Floats
    variance: Floats
    x: Regressors
    """Shape (p, units)."""
    tally: Floats
    """What each counts for: 1, unless its standard error is huge."""
    tau2: float
    """Under the normal prior."""


class Resistant(NamedTuple):
    coefficients: Floats
    weight: Floats
    tau2: float


def peakedness(square: Floats, tally: Floats) -> Floats:
    """From 0 to 1: how far a few of these squared residuals make up their sum."""
    counted = tally * square
    total = np.maximum(counted.sum(axis=-1), 1e-100)
    kurtosis = tally.sum(axis=-1) * np.vecdot(counted, square) / total**2
    return ramp(kurtosis, *WILD_KURTOSIS)


def resist(units: ObservedUnits, extent: float = 1) -> Resistant:
    """The normal prior's own fit, unless its τ² dwarfs the bulk of the residuals."""
    y, variance, x, tally, tau2 = units
    plain = Resistant(np.zeros(x.shape[0]), 1 / (variance + tau2), tau2)
    if not (extent := extent * float(peakedness(y * y * plain.weight, tally))):
        return plain
    counted = tally > 0.5
    if tau2 <= WILD_FACTOR[0] * (noise := float(np.median(variance[counted]))):
        return plain
    coefficients, residual, bulk = plain.coefficients, y, np.inf
    for _ in range(RESISTANT_STEPS):
        spread = MAD_TO_SD * float(np.median(np.abs(residual[counted])))
        before, bulk = bulk, max(spread**2 - noise, noise / 10, KNOWN_VARIANCE * tau2)
        # Only values beyond ten SDs lose much weight.
        weight = 1 / (variance + bulk + (residual / 10) ** 2)
        step = regress(x, np.empty(0), y, coefficients, residual * weight, weight)
        coefficients, residual = step.coefficients, step.residual
        if bulk > 0.98 * before:
            break
    # A median understates the spread where the errors differ.
    share = (weight**2 * (variance + bulk)) ** 2
    bulk = max(bulk, float(share @ (residual**2 - variance) / share.sum()))
    extent *= float(ramp(tau2 / (bulk + noise), *WILD_FACTOR))
    return Resistant(
        extent * coefficients,
        weight**extent * plain.weight ** (1 - extent),
        bulk**extent * tau2 ** (1 - extent),
    )
