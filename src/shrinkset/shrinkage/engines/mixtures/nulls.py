"""Units whose true value is exactly the threshold.

A smooth prior puts half of such units on each side, and a list of discoveries then
holds far more false ones than it states. No data can tell a narrow spike from a
point, so this fits the point.
"""

from __future__ import annotations

from dataclasses import dataclass
from math import log

import numpy as np

from shrinkset.arrays import Bools, Floats
from shrinkset.laws.normal import NormalMixture
from shrinkset.numerics.batches import blocks
from shrinkset.numerics.ramp import ramp
from shrinkset.shrinkage.engines.mixtures.fitting import (
    PINNED,
    PointBatch,
    Search,
    climb,
)
from shrinkset.shrinkage.engines.mixtures.importance import Importance, explore
from shrinkset.shrinkage.engines.mixtures.points import Core, Points, condense, stack
from shrinkset.shrinkage.priors.ensemble import Ensemble, Members
from shrinkset.shrinkage.priors.imprecision import Imprecision
from shrinkset.shrinkage.priors.shapes import (
    ELASTICITY,
    POINT,
    POINT_AND_SLAB,
)

# Distances, in standard errors, beyond which a unit is simply far from the threshold.
FAR = 1e3
SE_RANGE = 1e4


@dataclass(frozen=True, eq=False)
class NullShare:
    """A prior with a point at the threshold, fitted to distances from it."""

    usable: Bools
    on_point: Floats
    """Each usable unit's probability of being exactly at the threshold."""
    above: Floats
    dominant: float
    """From 0 to 1: how surely most units are on the point."""

    @classmethod
    def fit(cls, distance: Floats, se: Floats) -> NullShare | None:
        """None if too few units have both a distance and a standard error."""
        usable = np.isfinite(distance) & np.isfinite(se) & (se > 0)
        if (count := int(usable.sum())) < 3:
            return None
        z = np.clip(distance[usable] / se[usable], -FAR, FAR)
        se = np.clip(se[usable] / np.median(se[usable]), 1 / SE_RANGE, SE_RANGE)
        weight = 1 / (1 + se**2)
        unit = np.sqrt(max(weight @ (z * se) ** 2 / weight.sum(), 1))
        value, noise = z * se / unit, (se / unit) ** 2
        imprecision = Imprecision.fit(noise, weight)(noise)
        log_noise = -2 * log(unit)
        units = Points(value, noise, imprecision, np.ones(count))
        tables = PointBatch(
            stack([condense(units, Core(0.0, 0.0, 1.5))]),
            np.array([log_noise]),
            np.array([[PINNED, ELASTICITY.scale]]),
        )
        mean = weight @ value / weight.sum()
        starts = [
            [0, 0, 1.5, 1.0, 1.0, -1.0, 2 * mean],
            [0, 0, -2.0, log(max(1 - mean**2 - unit**-2, 0.05)), 0.0, -1.0, mean],
        ]
        (modes,) = climb([Search.alone(POINT_AND_SLAB, starts)], tables)
        (cloud,) = explore(modes, tables)
        size = int(np.clip(2000 / np.sqrt(count), 4, 128))
        ensemble = Ensemble.of([Members(POINT_AND_SLAB, _resample(cloud, size))])
        point = ensemble.variance[:, 0] == POINT
        on_point, above = np.empty((2, count))
        for block in blocks(count, len(ensemble.member)):
            share, centre, variance, _ = ensemble.posterior(
                value[block], noise[block], np.zeros(1), imprecision[block]
            )
            on_point[block] = share[point].sum(axis=0)
            centre[point] = -np.inf  # On the threshold is not above it.
            above[block] = NormalMixture.of(share, centre, variance).sf(0.0)
        dominant = float(ramp(cloud.weight @ (cloud.theta[:, 2] > 0), 0.8, 0.95))
        return cls(usable, on_point, above, dominant)

    def discount(self, probability: Floats) -> Floats:
        """Lower probabilities of being above the threshold, to allow for the point."""
        own, answer = probability[self.usable], probability.copy()
        # Where the point is ruled out, the caller's better model of the rest stands.
        rest = np.maximum(self.above, own * (1 - self.on_point))
        answer[self.usable] = np.minimum(own, rest)
        answer[~self.usable] *= 1 - self.on_point.mean()
        return answer


def _resample(cloud: Importance, size: int) -> Floats:
    """Equally likely parameters, spread evenly over the share on the point.

    That share often has two peaks, which its mean and variance would not show.
    """
    order = np.argsort(cloud.theta[:, 2], kind="stable")
    evenly = (np.arange(size) + 0.5) / size
    return cloud.theta[order[np.searchsorted(cloud.weight[order].cumsum(), evenly)]]
