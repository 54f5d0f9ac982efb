"""Each unit's likelihood, integrated against normal laws on the link's scale.

The laws run along the first axis and the units along the last. Normal errors have a
closed form; every other likelihood is tabulated on a grid of the unit's own.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from shrinkset.arrays import Floats
from shrinkset.laws.transformed import Identity, Link
from shrinkset.shrinkage.likelihoods.base import Likelihood
from shrinkset.shrinkage.likelihoods.normal import NormalErrors

# A grid's points are CORE × sinh(u) posterior SDs out, for u evenly spaced up to REACH.
CORE, REACH = 1.5, 3.5
# Enough for a marginal likelihood; and for limits within about 0.02 posterior SDs,
# or 0.15 beside a spike.
COARSE, FINE = 32, 96
# A law narrower than this share of the gap between points could fall between them. At
# 0.6 each unit's density could be a part in 1,000 too high, which a long table adds up.
NARROWEST = 1.0
# In squared SDs from the prior: where a grid moves over to the unit's own data.
CONFLICT = 16.0


class Tilted(NamedTuple):
    """The integral; its log's derivative in the mean; twice that in the variance."""

    density: Floats
    slope: Floats
    widening: Floats


class Exact(NamedTuple):
    value: Floats
    noise: Floats

    def tilted(self, mean: Floats, variance: Floats) -> Tilted:
        precision, gap = 1 / (variance + self.noise), self.value - mean
        score = gap * precision
        density = np.exp(np.maximum(gap * score / -2, -700))
        density *= np.sqrt(precision / (2 * np.pi))
        return Tilted(density, score, score * score - precision)

    @property
    def ends(self) -> Floats:
        return np.zeros((2, len(self.value)))

    @property
    def log_scale(self) -> Floats:
        return np.zeros(len(self.value))


class Grid(NamedTuple):
    centre: Floats
    scale: Floats
    height: Floats
    """Shape (units, points): the likelihood, times the width of each point's cell."""
    ends: Floats
    """Shape (2, units): the likelihood at each end of the link, on the same scale."""
    log_scale: Floats
    """What the likelihood was divided by."""

    def _edges(self) -> Floats:
        return CORE * np.sinh(np.linspace(-REACH, REACH, self.height.shape[1] + 1))

    def edges(self) -> Floats:
        """Of the cells, shape (points + 1, units)."""
        return self.centre + self.scale * self._edges()[:, None]

    def kernel(self, mean: Floats, variance: Floats) -> tuple[Floats, Floats, Floats]:
        """The laws' densities, shape (units, laws, points); and their means and
        precisions in the units of the grid.
        """
        points = _points(self.height.shape[1])[0]
        mean = (mean - self.centre) / self.scale
        gap = (NARROWEST * 2 * REACH / len(points)) ** 2 * (CORE**2 + mean * mean)
        precision = 1 / np.maximum(variance / self.scale**2, gap)
        slope = mean * precision
        level = np.log(precision / (2 * np.pi)) - mean * slope
        terms = np.stack([level.T / 2, slope.T, precision.T / -2], axis=-1)
        logs = terms.reshape(-1, 3) @ np.vander(points, 3, increasing=True).T
        density = np.exp(np.maximum(logs, -300, out=logs), out=logs)
        return density.reshape(*terms.shape[:2], len(points)), mean, precision

    def tilted(self, mean: Floats, variance: Floats) -> Tilted:
        kernel, mean, precision = self.kernel(mean, variance)
        powers = np.vander(_points(self.height.shape[1])[0], 3, increasing=True)
        density, first, second = (kernel @ (self.height[..., None] * powers)).T
        first, second = first / density, second / density
        score = (first - mean) * precision
        bend = ((second - first * first) * precision - 1) * precision
        # What the grid widened a law by depends on the data, so it must be taken out
        # again. This is exact where the likelihood is normal.
        added = 1 / precision - variance / self.scale**2
        left = np.maximum(1 + bend * added, 0.2)
        density *= np.exp(score * score * added / left / -2) / np.sqrt(left)
        score /= left * self.scale
        return Tilted(density, score, score * score + bend / left / self.scale**2)


def _points(count: int) -> tuple[Floats, Floats]:
    """The middles of a grid's cells, and their widths."""
    u = REACH * np.linspace(1 / count - 1, 1 - 1 / count, count)
    return CORE * np.sinh(u), CORE * np.cosh(u) * 2 * REACH / count


def has_closed_form(likelihood: Likelihood, link: Link) -> bool:
    return isinstance(likelihood, NormalErrors) and isinstance(link, Identity)


def locate(
    likelihood: Likelihood, link: Link, mean: Floats, variance: Floats
) -> tuple[Floats, Floats]:
    """Roughly, each posterior's mean (from the prior's) and its SD."""
    gap, se = likelihood.apart(link, mean)
    noise = se * se
    surprise = np.minimum(gap * gap / (variance + noise) / CONFLICT, 1e10)
    variance = variance + noise * surprise**3
    kept = variance / (variance + noise)
    return kept * gap, np.sqrt(kept * noise)


def tabulate(
    likelihood: Likelihood, link: Link, mean: Floats, variance: Floats, count: int
) -> Grid:
    """Measured from each unit's prior `mean`."""
    centre, scale = locate(likelihood, link, mean, variance)
    points, widths = _points(count)
    with np.errstate(all="ignore"):
        logs = likelihood.loglik(link.value(mean + centre + scale * points[:, None]))
    logs = np.fmax(logs, -1e300)
    top = logs.max(axis=0)
    ends = np.where(likelihood.at_ends(), np.exp(np.minimum(-top, 600)), 0)
    height = np.exp(np.maximum(logs - top, -300)).T * widths
    return Grid(centre, scale, height, ends, top)


def of(
    likelihood: Likelihood, link: Link, mean: Floats, variance: Floats
) -> Exact | Grid:
    """As a fit needs it."""
    if not has_closed_form(likelihood, link):
        return tabulate(likelihood, link, mean, variance, COARSE)
    value, se = likelihood.working()
    return Exact(value - mean, se * se)


def flat(centre: Floats, scale: Floats) -> Grid:
    """For units with no data."""
    height, zero = np.tile(_points(FINE)[1], (len(centre), 1)), 0 * centre
    return Grid(centre, scale, height, np.array([zero, zero]) + 1, zero)
