"""The default prior of counts: conjugate, until the data show a trend or a shape."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shrinkset.arrays import Bools, Floats
from shrinkset.laws.conjugate.base import QuadraticFamily
from shrinkset.laws.conjugate.binomial import ALMOST_ONE
from shrinkset.laws.conjugate.ends import WithEnds
from shrinkset.laws.conjugate.law import Conjugate
from shrinkset.laws.conjugate.mixture import ConjugateMixture
from shrinkset.laws.law import Law
from shrinkset.laws.pieced import Pieced
from shrinkset.numerics.ramp import ramp
from shrinkset.shrinkage.design import Design
from shrinkset.shrinkage.likelihoods.base import Evidence, Likelihood
from shrinkset.shrinkage.likelihoods.totals import Totals
from shrinkset.shrinkage.priors.base import FittedPrior
from shrinkset.shrinkage.priors.conjugate.departures import (
    ENDS,
    HUMPS,
    PLACES,
    Centres,
    Departures,
    part_logliks,
)
from shrinkset.shrinkage.priors.conjugate.fitted import ConjugatePrior, without_data
from shrinkset.shrinkage.priors.conjugate.parameters import Counts
from shrinkset.shrinkage.priors.conjugate.trend import SizeTrend
from shrinkset.shrinkage.priors.conjugate.update import (
    UnitPriors,
    matched_law,
    rough_mixture,
    unit_priors,
)

# In a posterior, the humps from each of these on are merged into one law.
MERGED = (0, 4, 9, 14)
DEPTH = len(PLACES) // 2
# Keeps a part that no unit's data can come from out of logarithms and quotients.
NEGLIGIBLE = 1e-200
# No count can tell a value on an end from one just beside it. As an end's share of a
# posterior goes through this range, some of it goes to the unit's own law: as much as
# if so many of the units at that end were only near it.
TAKING_OVER, NEAR_UNITS = (0.8, 0.975), 2.0


@dataclass(frozen=True, eq=False)
class Adapted:
    """The posteriors of some units of some tables."""

    family: QuadraticFamily
    tables: Counts
    priors: UnitPriors
    departures: Departures
    taught: bool = False
    """Whether these units taught the prior, so that their data must not count twice."""

    @cached_property
    def _parts(self) -> tuple[Floats, Floats, Floats]:
        """Every part's posterior weight; and the humps' means and strengths."""
        family, (total, size, *_), known = self.family, self.tables, self.departures
        centres = Centres.of(family, self.priors)
        if self.taught:
            centres = centres.left_out(family, total, size)
        eta, strength = centres.laws(family, humps=bool(known.doubt.any()))
        logs = part_logliks(family, total, size, eta, strength)
        mean = (family.mean(eta[1:]) * strength[1:] + total) / (strength[1:] + size)
        mean = np.minimum(mean, family.high * ALMOST_ONE)
        return known.shares(logs, self.taught), mean, strength[1:] + size

    @cached_property
    def _ends(self) -> tuple[Floats, Floats]:
        """The posterior weights of lying on each end, and of lying just beside one."""
        share, known = self._parts[0][ENDS], self.departures
        at_end = (known.learnt.T[ENDS] * known.units)[..., None]
        near = share * ramp(share, *TAKING_OVER) * NEAR_UNITS / (NEAR_UNITS + at_end)
        near *= self.tables.size > 0
        return share - near, near.sum(axis=0)

    @cached_property
    def _unaided(self) -> tuple[Floats, Floats]:
        """The mean and strength of each unit's own law."""
        total, size = self.tables[:2]
        total, strength = self.family.jeffreys_posterior(total, np.where(size, size, 1))
        return np.minimum(total / strength, self.family.high * ALMOST_ONE), strength

    def estimate(self, conjugate: Floats) -> Floats:
        """The conjugate prior's estimate, moved as far as the evidence warrants."""
        share, mean, _ = self._parts
        (_, at_one), near = self._ends
        others = at_one + near * self._unaided[0] + (share[HUMPS] * mean).sum(axis=0)
        move = others - share[1:].sum(axis=0) * conjugate
        return np.asarray(conjugate + self.departures.belief[:, None] * move)

    def law(self) -> Law:
        """Of the tables' units, laid end to end."""
        family, tables, share = self.family, self.tables, self._parts[0]
        total, strength, _, rough = matched_law(family, tables, self.priors)
        single = ~rough & ~share[1:].any(axis=0)
        if tables.noisier is not None:
            single &= tables.noisier == 1
        found: list[tuple[Bools, Law]] = [
            (single, Conjugate(family, total[single], strength[single]))
        ]
        if (smooth := ~rough & ~single).any():
            own = Conjugate(family, total[None, smooth], strength[None, smooth])
            matched = ConjugateMixture(np.ones((1, 1)), own)
            found.append((smooth, self._mixed(smooth, matched)))
        if rough.any():
            nodes = rough_mixture(family, tables, self.priors, rough)
            found.append((rough, self._mixed(rough, nodes)))
        return Pieced.joined(rough.size, [(np.flatnonzero(u), law) for u, law in found])

    def _mixed(self, units: Bools, conjugate: ConjugateMixture) -> Law:
        share, *humps = (values[:, units] for values in self._parts)
        parts, share = conjugate.parts, share + NEGLIGIBLE
        found = [(conjugate.weight * share[0], parts.mean(), parts.strength)]
        if len(share[HUMPS]):
            found.append(_merged(self.family, share[HUMPS], *humps))
        ends, near = self._ends
        if near[units].any():
            mean, strength = self._unaided
            found.append((near[None, units], mean[None, units], strength[None, units]))
        weight, mean, strength = map(np.concatenate, zip(*found, strict=True))
        if (noisier := self.tables.noisier) is not None:
            # Of a posterior's variance, this share is the unit's own noise.
            own = np.minimum(self.tables.size[units] / strength, 1)
            strength = strength / (1 + own * (noisier[units] - 1))
        weight /= weight.sum(axis=0)
        between = ConjugateMixture.of(self.family, weight, mean, strength)
        return WithEnds.of(ends[:, units], between)


def _merged(
    family: QuadraticFamily, weight: Floats, mean: Floats, strength: Floats
) -> tuple[Floats, Floats, Floats]:
    """Neighbouring laws as one, with the same mean and spread."""
    whole = np.add.reduceat(weight, MERGED)
    group = np.searchsorted(MERGED, np.arange(len(weight)), side="right") - 1
    share, noise = weight / whole[group], family.variance(mean)
    centre = np.minimum(np.add.reduceat(share * mean, MERGED), family.high * ALMOST_ONE)
    spread = share * (noise / strength + (mean - centre[group]) ** 2)
    strength = np.add.reduceat(share * noise, MERGED) / np.add.reduceat(spread, MERGED)
    return whole, centre, strength


@dataclass(frozen=True, eq=False)
class AdaptivePrior(FittedPrior):
    """The trend and the departures are those of one table."""

    plain: ConjugatePrior
    trend: SizeTrend
    departures: Departures
    dispersion: float
    """Of the rows that it was learnt from. New counts are given at least as much."""

    @property
    def depth(self) -> int:
        return DEPTH

    def law(self, design: Design, likelihood: Likelihood | None = None) -> Law:
        nothing = without_data(self.plain.family, design)
        return self._updated(self._table(design, likelihood), nothing)

    def posterior(self, evidence: Evidence) -> Law:
        table = self._table(evidence.design, evidence.likelihood)
        return self._updated(table, table)

    def _table(self, design: Design, likelihood: Likelihood | None) -> Counts:
        if isinstance(likelihood, Totals):
            return Counts.of([likelihood.dispersed(self.dispersion)], [design])
        return without_data(self.plain.family, design)

    def _updated(self, sized: Counts, data: Counts) -> Law:
        family = self.plain.family
        priors = self.trend.beside(unit_priors(family, sized, self.plain.nodes), sized)
        return Adapted(family, data, priors, self.departures).law()
