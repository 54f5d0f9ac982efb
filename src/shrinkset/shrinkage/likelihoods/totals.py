"""Counts and sums from an exponential family with quadratic variance."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from shrinkset.arrays import Bools, Floats, Index
from shrinkset.laws.conjugate.base import QuadraticFamily
from shrinkset.laws.conjugate.binomial import ALMOST_ONE
from shrinkset.laws.conjugate.law import Conjugate
from shrinkset.laws.conjugate.negative_binomial import NegativeBinomialMeans
from shrinkset.laws.law import Law
from shrinkset.laws.pieced import Pieced
from shrinkset.laws.transformed import LINKS, Link
from shrinkset.shrinkage.likelihoods.base import Likelihood, RowsVary
from shrinkset.shrinkage.units import Units


@dataclass(frozen=True, eq=False)
class Totals(Likelihood):
    family: QuadraticFamily
    total: Floats
    size: Floats
    """Zero, like `total`, where there is no observation."""
    dispersion: Floats | None = None
    """What both were divided by, as their rows vary more than the family allows."""
    growth: float = 0.0
    """The dispersion of rates rises as 1 + this × the true rate."""
    usual_rate: float = 0.0
    """That at which it is `dispersion`."""

    @property
    def link(self) -> Link:
        return LINKS[self.family.link_name]

    @property
    def present(self) -> Bools:
        return self.size > 0

    def take(self, index: Index) -> Totals:
        dispersion, noisier = (
            v if v is None else v[index] for v in (self.dispersion, self.noisier)
        )
        total, size = self.total[index], self.size[index]
        return replace(
            self, total=total, size=size, dispersion=dispersion, noisier=noisier
        )

    def dispersed(self, least: Floats | float) -> Totals:
        """The effective counts where the dispersion is at least this."""
        own = np.ones(len(self)) if self.dispersion is None else self.dispersion
        more = np.maximum(least / own, 1)
        total, size = self.total / more, self.size / more
        return replace(self, total=total, size=size, dispersion=own * more)

    def rows_vary(self) -> RowsVary:
        usual = 1 if self.dispersion is None else np.median(self.dispersion)
        return RowsVary(None, float(usual), self.growth, self.usual_rate)

    def varying_as(self, rows: RowsVary) -> Totals:
        dispersed = self.dispersed(rows.dispersion)
        return replace(dispersed, growth=rows.growth, usual_rate=rows.usual_rate)

    def is_blank(self, linked: bool) -> bool:
        """Whether the counts say nothing of how far units differ."""
        trials = self.family.high == 1
        if (
            trials
            and (self.size <= 1).all()
            and (self.size % 1 == 0).all()
            and not linked
        ):
            return True
        return bool(self.at_ends().all(axis=1).any())

    @property
    def _quasi(self) -> tuple[QuadraticFamily, Floats]:
        """The family and the sizes that give the rows' variance at every mean."""
        if not self.growth:
            return self.family, self.size
        size = self.size * (1 + self.growth * self.usual_rate)
        return NegativeBinomialMeans(1 / self.growth), size

    def loglik(self, truth: Floats) -> Floats:
        family, size = self._quasi
        return -size * family.deviance(self.raw(), truth)

    def saturated(self) -> float:
        family, mean = self.family, self.smoothed(np.ones(1))
        # A conjugate prior of all but infinite strength is a point.
        strength = family.concentration(1e9 * self.size, mean)
        at_mean = family.marginal(self.total, self.size, family.link(mean), strength)
        constant = family.constant(self.total, self.size)
        return float(np.sum(at_mean.value + constant - self.loglik(mean)))

    def direct(self) -> Law:
        """The posterior under Jeffreys' prior."""
        seen = np.flatnonzero(self.present)
        own = self.family.jeffreys_posterior(self.total[seen], self.size[seen])
        return Pieced.joined(len(self), [(seen, Conjugate(self.family, *own))])

    def simulate(self, truth: Floats, rng: np.random.Generator) -> Totals:
        seen, total = self.present, np.zeros(len(self))
        total[seen] = self.family.draw_total(rng, truth[seen], self.size[seen])
        return replace(self, total=total, noisier=None)

    def halves(self, rng: np.random.Generator) -> tuple[Totals, Totals] | None:
        """Trials are dealt out at random, and events among halves of the time."""
        _, linear, square = self.family.quadratic
        if not linear or square > 0 or (self.total % 1).any():
            return None
        counts = self.total.astype(np.int64)
        if not square:
            size, total = self.size / 2, rng.binomial(counts, 0.5)
        elif (self.size % 1).any():
            return None
        else:
            total = rng.binomial(counts, 0.5)
            size = total + rng.binomial(self.size.astype(np.int64) - counts, 0.5) + 0.0
        first = replace(self, total=total.astype(float), size=size)
        return first, replace(self, total=self.total - total, size=self.size - size)

    @np.errstate(divide="ignore", invalid="ignore")
    def working(self) -> tuple[Floats, Floats]:
        mean = self.smoothed(np.ones(1))
        se = np.sqrt(self.noise_at(mean)) / self.family.slope(mean)
        return self.family.link(mean), se

    def noise_at(self, mean: Floats) -> Floats:
        family, size = self._quasi
        return family.variance(np.minimum(mean, family.high * ALMOST_ONE)) / size

    def followed(self) -> Floats:
        return self.volume() ** -0.5

    def traits(self) -> list[Floats]:
        noisier = [] if self.noisier is None else [np.log(self.noisier)]
        # A count at an end is unlike any other.
        ends = np.array([4.0, -4.0]) @ self.at_ends()
        # Small counts far from the mean can share a residual, but not their own error.
        return [ends, self.working()[1] * self.counted, *noisier]

    @property
    def counted(self) -> bool:
        return self.family.discrete

    def at_ends(self) -> Bools:
        full = (self.total == self.size) & (self.family.high == 1)
        return np.asarray(np.array([self.total == 0, full]) & self.counted)

    def smoothed(self, share: Floats) -> Floats:
        size = self.volume() + share * (self.family.high == 1)
        return (self.total + share * self.counted / 2) / size

    def volume(self) -> Floats:
        return np.where(self.present, self.size, np.nan)

    def raw(self) -> Floats:
        return self.total / np.where(self.present, self.size, np.nan)

    def unaided(self, level: float) -> Units:
        seen = np.flatnonzero(self.present)
        total, size = self.total[seen], self.size[seen]
        limits = self.family.direct_limits(total, size, level)
        sd = self.family.direct_sd(total, size)
        own = total / size, *limits, sd, 0 * size, size * np.nan
        return Units.gathered(len(self), [(seen, own)])
