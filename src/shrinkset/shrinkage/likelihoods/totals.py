"""Counts and sums from an exponential family with quadratic variance."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from shrinkset.arrays import Bools, Floats, Index
from shrinkset.laws.conjugate.base import QuadraticFamily
from shrinkset.laws.conjugate.law import Conjugate
from shrinkset.laws.conjugate.mixture import ConjugateMixture
from shrinkset.laws.law import Law
from shrinkset.laws.mixture import shares_of
from shrinkset.laws.pieced import Pieced
from shrinkset.laws.transformed import LINKS, Link
from shrinkset.shrinkage.likelihoods.base import Likelihood
from shrinkset.shrinkage.posterior import Units


@dataclass(frozen=True, eq=False)
class Totals(Likelihood):
    family: QuadraticFamily
    total: Floats
    size: Floats
    """Zero, like `total`, where there is no observation."""
    dispersion: Floats | None = None
    """What both were divided by, as their rows vary more than the family allows."""
    noisier: Floats | None = None
    """How many times noisier than even that each unit's own rows are."""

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
        return Totals(
            self.family, self.total[index], self.size[index], dispersion, noisier
        )

    def dispersed(self, least: Floats | float) -> Totals:
        """The effective counts where the dispersion is at least this."""
        own = np.ones(len(self)) if self.dispersion is None else self.dispersion
        more = np.maximum(least / own, 1)
        total, size = self.total / more, self.size / more
        return replace(self, total=total, size=size, dispersion=own * more)

    def usual_dispersion(self) -> float:
        if self.dispersion is None or not self.present.any():
            return 1.0
        return float(np.median(self.dispersion[self.present]))

    def loglik(self, truth: Floats) -> Floats:
        return -self.size * self.family.deviance(self.raw(), truth)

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

    def update(self, prior: Law) -> Law:
        if not isinstance(prior, ConjugateMixture):
            return super().update(prior)
        family, parts = prior.parts.family, prior.parts
        mean = parts.mean()
        concentration = family.concentration(parts.strength, mean)
        with np.errstate(all="ignore"):
            eta = family.bounded(family.link(mean))
            logs = family.marginal(self.total, self.size, eta, concentration).value
        own = Conjugate(family, parts.total + self.total, parts.strength + self.size)
        return ConjugateMixture(shares_of(prior.weight, logs), own)
