"""Laws known by their distribution function at a row of points."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from shrinkset.arrays import Floats, Index
from shrinkset.laws.law import Law, Numbers
from shrinkset.numerics.interpolation import locate, through


@dataclass(frozen=True, eq=False)
class Tabulated(Law):
    """The density is constant between neighbouring points."""

    points: Floats
    """Shape (points, batch), in rising order."""
    reached: Floats
    """The distribution function there, from 0 to 1."""

    def __len__(self) -> int:
        return int(self.points.shape[1])

    def take(self, index: Index) -> Tabulated:
        return Tabulated(self.points[:, index], self.reached[:, index])

    @np.errstate(divide="ignore", invalid="ignore")
    def logpdf(self, x: Numbers) -> Floats:
        density = np.diff(self.reached, axis=0) / np.diff(self.points, axis=0)
        own = density[locate(self.points, x), np.arange(len(self))]
        return np.log(np.where((x >= self.points[0]) & (x < self.points[-1]), own, 0))

    def cdf(self, x: Numbers) -> Floats:
        inside = np.clip(x, self.points[0], self.points[-1])
        return through(self.points, self.reached, inside)

    def mass(self, x: Numbers) -> Floats:
        """A cell of no width is an atom."""
        at = np.atleast_1d(x)[..., None, :]
        on = (self.points[1:] == at) & (self.points[:-1] == at)
        return np.asarray((on * np.diff(self.reached, axis=0)).sum(axis=-2))

    def quantile(self, q: Numbers) -> Floats:
        return through(self.reached, self.points, q)

    def cells(self) -> tuple[Floats, Floats, Floats]:
        """Their masses, middles and widths."""
        width = np.diff(self.points, axis=0)
        return np.diff(self.reached, axis=0), self.points[:-1] + width / 2, width

    def mean(self) -> Floats:
        mass, middle, _ = self.cells()
        return np.asarray((mass * middle).sum(axis=0))

    def variance(self) -> Floats:
        mass, middle, width = self.cells()
        squares = (middle - self.mean()) ** 2 + width**2 / 12
        return np.asarray((mass * squares).sum(axis=0))
