"""Tails and limits of many mixtures of conjugate laws, in the families of counts."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from shrinkset.arrays import Floats, Ints
from shrinkset.shrinkage.conjugate.families.base import Family

# A step from a tail that is wrong by this share leaves it wrong by a tenth of that.
LAST_GAP = 0.03
MAX_STEPS = 60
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
        tails = self.family.tail(self.mean * self.strength, self.strength, x, above)
        return np.asarray((self.weight * tails).sum(axis=0))

    def _density(self, x: Floats) -> Floats:
        """On the scale of the link, to a few percent, which is enough to steer by."""
        family = self.family
        shape = self.strength * family.variance(self.mean)
        height = self.weight * shape / np.sqrt(1 + 2 * np.pi * shape)
        height *= np.exp(-self.strength * family.deviance(self.mean, x))
        return np.asarray(height.sum(axis=0) * family.slope(x) / family.variance(x))

    def limit(self, start: Floats, tail: float, above: bool) -> Floats:
        """Newton's method on the log of the tail, inside Markov's bounds."""
        family, side = self.family, 1 if above else -1
        mean = (self.weight * self.mean).sum(axis=0)
        odds = 1 / (tail if above else 1 - tail)
        least, most = np.full_like(mean, NEAREST_ZERO), mean * odds
        if family.high == 1:
            least = np.maximum(1 - (1 - mean) * odds / (odds - 1), least)
            most = np.minimum(most, NEAREST_ONE)
        low, high = family.link(np.minimum(least, most)), family.link(most)
        link = family.link(np.clip(start, least, most))
        going, part = np.arange(len(link)), self
        with np.errstate(all="ignore"):
            for _ in range(MAX_STEPS):
                here = link[going]
                x = family.mean(here)
                beyond = part.tail(x, above)
                gap = side * np.log(beyond / tail)
                low[going] = below = np.where(gap > 0, here, low[going])
                high[going] = over = np.where(gap > 0, high[going], here)
                proposal = here + gap * beyond / part._density(x)
                trusted = (below <= proposal) & (proposal <= over)
                link[going] = np.where(trusted, proposal, (below + over) / 2)
                done = (trusted & (np.abs(gap) < LAST_GAP)) | (over - below < 1e-6)
                if done.all():
                    break
                going, part = going[~done], part.take(np.flatnonzero(~done))
        x = family.mean(link)
        at_one = (family.high == 1) & (x > 2 * NEAREST_ONE - 1)
        return np.where(at_one, 1.0, np.where(x < 2 * NEAREST_ZERO, 0.0, x))
