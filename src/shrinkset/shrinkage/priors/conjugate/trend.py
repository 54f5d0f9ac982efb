"""A conjugate prior whose mean and spread follow the units' size."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from shrinkset.arrays import Floats, Index
from shrinkset.numerics.coded import (
    Regressors,
    above,
    variance_along,
)
from shrinkset.shrinkage.priors.conjugate.parameters import Counts
from shrinkset.shrinkage.priors.conjugate.update import VAGUEST, UnitPriors

# Gauss's three-point rule for a normal law, with its middle first.
NODES, WEIGHTS = np.sqrt(3) * np.array([0, -1, 1]), np.array([4, 1, 1]) / 6


class SizeTrend(NamedTuple):
    """Tables run along the first axis."""

    weight: Floats
    """Against the prior that has no trend."""
    pivots: Floats
    """Least, most and typical log size; typical square and value of `smallness`."""
    coefficients: Floats
    """Of the link: for the covariates, then for smallness and its square."""
    covariance: Floats
    spread: Floats
    """The log concentration, and the power of the error that the prior's SD follows."""
    spread_covariance: Floats

    def take(self, index: Index) -> SizeTrend:
        return SizeTrend._make(values[index] for values in self)

    def beside(self, plain: UnitPriors, tables: Counts) -> UnitPriors:
        """The nodes of both priors. A unit of unknown size has only the plain one."""
        if not self.weight.any():
            return plain
        x, z = columns(tables, self.pivots)
        eta = (self.coefficients[:, None] @ x)[:, 0]
        if tables.offset is not None:
            eta += tables.offset
        doubt = np.sqrt(variance_along(z, self.spread_covariance))
        logs = np.vecmat(self.spread, z) + NODES[:, None, None] * doubt
        # The peak is that of the variance, which lies this far beyond that of its log.
        logs -= self.spread_covariance[:, :1, 0]
        weight = self.weight[:, None] * (tables.size > 0)
        blur = np.minimum(variance_along(x, self.covariance), VAGUEST)
        own = WEIGHTS[:, None, None] * weight, np.exp(logs), eta, blur
        others = np.broadcast_arrays(plain.weight * (1 - weight), *plain[1:])
        pairs = zip(np.broadcast_arrays(*own), others, strict=True)
        return UnitPriors(*map(np.concatenate, pairs))


def smallness(size: Floats, pivots: Floats) -> Floats:
    """The log of each unit's standard error, over that of a typical unit."""
    least, most, typical = pivots.T[:3, :, None]
    with np.errstate(divide="ignore"):
        return np.asarray((typical - np.clip(np.log(size), least, most)) / 2)


def columns(tables: Counts, pivots: Floats) -> tuple[Regressors, Floats]:
    """What the link depends on, and what the log concentration does."""
    small, (square, middle) = smallness(tables.size, pivots), pivots.T[3:, :, None]
    powers = np.stack([small, small * small - square], axis=1)
    # A known prior mean is left as it is.
    x = above(tables.x, powers * (tables.offset is None))
    return x, np.stack([np.ones_like(small), 2 * (middle - small)], axis=1)
