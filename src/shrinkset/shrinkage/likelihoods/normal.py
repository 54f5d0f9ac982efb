"""Estimates with normal errors of known size."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from shrinkset.arrays import Bools, Floats, Index
from shrinkset.laws.law import Law
from shrinkset.laws.mixture import shares_of
from shrinkset.laws.normal import Normal, NormalMixture
from shrinkset.shrinkage.likelihoods.base import Likelihood
from shrinkset.shrinkage.posterior import Units


@dataclass(frozen=True, eq=False)
class NormalErrors(Likelihood):
    y: Floats
    """NaN, like `se`, where there is no observation."""
    se: Floats
    size: Floats | None = None
    """What a prior may follow in place of `se`, and in the same units."""

    @property
    def present(self) -> Bools:
        return ~np.isnan(self.se)

    @property
    def known(self) -> Bools:
        return np.asarray(self.se == 0)

    def take(self, index: Index) -> NormalErrors:
        size = None if self.size is None else self.size[index]
        return NormalErrors(self.y[index], self.se[index], size)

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

    @property
    def sized(self) -> bool:
        return self.size is not None

    def followed(self) -> Floats:
        return self.se if self.size is None else self.size

    def update(self, prior: Law) -> Law:
        if not isinstance(prior, NormalMixture):
            return super().update(prior)
        gap, spread = self.y - prior.parts.centre, prior.parts.spread
        total = np.maximum(spread + self.se**2, 1e-300)
        with np.errstate(over="ignore"):
            logs = -0.5 * (np.log(total) + np.minimum(gap * gap / total, 1e300))
        shrinkage = self.se**2 / total
        return NormalMixture.of(
            shares_of(prior.weight, logs), self.y - shrinkage * gap, shrinkage * spread
        )
