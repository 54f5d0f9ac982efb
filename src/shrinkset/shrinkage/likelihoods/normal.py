"""Estimates with normal errors of known size."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from shrinkset.arrays import Bools, Floats, Index
from shrinkset.laws.law import Law
from shrinkset.laws.normal import Normal
from shrinkset.shrinkage.likelihoods.base import Likelihood
from shrinkset.shrinkage.units import Units


@dataclass(frozen=True, eq=False)
class NormalErrors(Likelihood):
    y: Floats
    """NaN, like `se`, where there is no observation."""
    se: Floats

    @property
    def present(self) -> Bools:
        return ~np.isnan(self.se)

    @property
    def known(self) -> Bools:
        return np.asarray(self.se == 0)

    def take(self, index: Index) -> NormalErrors:
        return replace(self, y=self.y[index], se=self.se[index])

    def loglik(self, truth: Floats) -> Floats:
        return -0.5 * ((self.y - truth) / self.se) ** 2

    def direct(self) -> Law:
        return Normal(self.y, self.se**2)

    def simulate(self, truth: Floats, rng: np.random.Generator) -> NormalErrors:
        return replace(self, y=truth + self.se * rng.standard_normal(len(truth)))

    def raw(self) -> Floats:
        return self.y

    def unaided(self, level: float) -> Units:
        half = -ndtri((1 - level) / 2) * self.se
        nothing = np.full_like(self.y, np.nan)
        return Units(self.y, self.y - half, self.y + half, self.se, 0 * half, nothing)

    def working(self) -> tuple[Floats, Floats]:
        return self.y, self.se
