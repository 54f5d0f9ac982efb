"""Tails and limits of many mixtures of conjugate laws."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from shrinkset.arrays import Floats, Ints
from shrinkset.shrinkage.conjugate.families.base import Family

# A step from a tail that is wrong by this share leaves it wrong by a tenth of that.
LAST_GAP = 0.03
MAX_STEPS = 60
# With no more squared skewness than this, the normal tail is right to 1e-4.
NEARLY_NORMAL = 0.005
# A limit nearer than this to an end of the range is reported as that end.
NEAREST_ZERO, NEAREST_ONE = 1e-280, 1 - 1e-15


class Mixture(NamedTuple):
    """Components along the first axis, and mixtures along the second."""

    family: Family
    weight: Floats
    mean: Floats
    strength: Floats

    def take(self, index: Ints) -> Mixture:
        arrays = (self.weight, self.mean, self.strength)
        return Mixture(self.family, *(values[:, index] for values in arrays))

    def tail(self, x: Floats, above: bool) -> Floats:
        return self._tail_and_density(x, above)[0]

    def _tail_and_density(self, x: Floats, above: bool) -> tuple[Floats, Floats]:
        """The density is that of the link, to a few percent: enough to steer by."""
        family, weight, mean, strength = self
        _, a1, a2 = family.quadratic
        lost = np.maximum(strength * family.deviance(mean, x), 0)
        shape = strength * family.variance(mean)
        # The signed root of the deviance is normal to second order, once centred.
        skew = (a1 + 2 * a2 * mean) / np.sqrt(shape)
        z = np.copysign(np.sqrt(2 * lost), x - mean) + skew / 3
        tails = ndtr(-z if above else z)
        if (exact := skew * skew + 3 * abs(a2) / strength > NEARLY_NORMAL).any():
            at, own = np.broadcast_to(x, exact.shape)[exact], strength[exact]
            tails[exact] = family.tail(mean[exact] * own, own, at, above)
        heights = shape / np.sqrt(family.discrete + 2 * np.pi * shape) * np.exp(-lost)
        return (
            (weight * tails).sum(axis=0) / weight.sum(axis=0),
            (weight * heights).sum(axis=0) * family.slope(x) / family.variance(x),
        )

    def _bracket(self, sd: Floats, below: float) -> tuple[Floats, Floats]:
        """Bounds on a quantile, by Markov's inequality or else by Chebyshev's."""
        family, mean = self.family, (self.weight * self.mean).sum(axis=0)
        if family.low < 0:
            return mean - sd / np.sqrt(below), mean + sd / np.sqrt(1 - below)
        least, most = np.full_like(mean, NEAREST_ZERO), mean / (1 - below)
        if family.high == 1:
            least = np.maximum(1 - (1 - mean) / below, least)
            most = np.minimum(most, NEAREST_ONE)
        return least, most

    def limit(self, start: Floats, sd: Floats, tail: float, above: bool) -> Floats:
        """Newton's method on the log of the tail, with bisection to fall back on."""
        family, side = self.family, 1 if above else -1
        least, most = self._bracket(sd, 1 - tail if above else tail)
        low, high = family.link(np.minimum(least, most)), family.link(most)
        link = family.link(np.clip(start, least, most))
        narrow = 1e-6 * np.minimum(sd / family.slope(self.mean[0]), 1)
        going, part = np.arange(len(link)), self
        with np.errstate(all="ignore"):
            for _ in range(MAX_STEPS):
                here = link[going]
                x = family.mean(here)
                beyond, density = part._tail_and_density(x, above)
                gap = side * np.log(beyond / tail)
                low[going] = below = np.where(gap > 0, here, low[going])
                high[going] = over = np.where(gap > 0, high[going], here)
                proposal = here + gap * beyond / density
                trusted = (below <= proposal) & (proposal <= over)
                link[going] = np.where(trusted, proposal, (below + over) / 2)
                done = trusted & (np.abs(gap) < LAST_GAP)
                done |= over - below < narrow[going]
                if done.all():
                    break
                going, part = going[~done], part.take(np.flatnonzero(~done))
        x = family.mean(link)
        at_one = (family.high == 1) & (x > 2 * NEAREST_ONE - 1)
        return np.where(at_one, 1.0, np.where(np.abs(x) < 2 * NEAREST_ZERO, 0.0, x))
