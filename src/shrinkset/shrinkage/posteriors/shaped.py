"""The posterior averaged over the kept priors of one table."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from shrinkset.arrays import Floats, Index, Ints
from shrinkset.laws.law import Law
from shrinkset.laws.normal import NormalMixture
from shrinkset.laws.pieced import Pieced
from shrinkset.numerics.batches import blocks
from shrinkset.numerics.coded import (
    Regressors,
    unit_blocks,
    whole,
)
from shrinkset.shrinkage.design import Design
from shrinkset.shrinkage.engines.mixtures import facts, lookup
from shrinkset.shrinkage.engines.mixtures.rivals import Judgement
from shrinkset.shrinkage.engines.normal.data import Data
from shrinkset.shrinkage.engines.normal.nodes import given
from shrinkset.shrinkage.likelihoods.base import Evidence
from shrinkset.shrinkage.method import Method
from shrinkset.shrinkage.posterior import Units
from shrinkset.shrinkage.posteriors.normal import NormalSolution
from shrinkset.shrinkage.posteriors.solution import Solution
from shrinkset.shrinkage.posteriors.updated import prior_law
from shrinkset.shrinkage.priors.base import Facts
from shrinkset.shrinkage.priors.shaped import ShapedPrior
from shrinkset.shrinkage.sampling import Sharing

# A unit with no standard error may be as precise as any of these quantiles.
PRECISIONS = (np.arange(7) + 0.5) / 7
DOUBT_STEP = 0.02


@dataclass(frozen=True, eq=False)
class ShapedSolution(Solution):
    normal: NormalSolution
    """The same table under the normal prior; it holds the data and their scale."""
    verdict: Judgement
    evidence: Evidence

    @property
    def _method(self) -> Method:
        return self.normal.batch.fit.method

    @cached_property
    def _rows(self) -> tuple[Ints, Ints]:
        """The units with data, which are those of the verdict, and the others."""
        seen = self.evidence.likelihood.present
        return np.flatnonzero(seen), np.flatnonzero(~seen)

    def prior(self) -> ShapedPrior:
        return self._prior

    @cached_property
    def _prior(self) -> ShapedPrior:
        table, trend = self.verdict.table, self.verdict.table.trend
        usual = np.zeros(1)
        if table.measure.limit:
            usual = np.quantile(table.imprecision[table.tally > 0], PRECISIONS)
        return ShapedPrior(
            self.normal.shift,
            table.unit * self.normal.scale,
            self.verdict.ensemble,
            table.measure,
            trend.coefficients,
            trend.whitening[1:],
            usual,
            table.powers @ table.tally / table.count,
        )

    def facts(self) -> Facts:
        method, normal = self._method, self.normal
        return facts.describe(
            self.verdict, method.prior, method.level, normal.shift, normal.scale
        )

    def densities(self) -> Mapping[str, tuple[Floats, Floats]]:
        return facts.densities(self.verdict, self.normal.scale)

    def units(self, *, limits: bool = True) -> Units:
        table, trend = self.verdict.table, self.verdict.table.trend
        ensemble, level = self.verdict.ensemble, self._method.level if limits else None
        own = trend.left_out, table.variance, trend.slope_error
        if self.evidence.likelihood.sized:
            rows = ensemble.summarise(*own, table.imprecision, level)
        else:
            rows = lookup.summarise(ensemble, *own, table.measure, table.core, level)
        rows[:3] += table.y - trend.left_out
        units, data = self._unscaled(rows, self.verdict.prior_mean()), self.normal.data
        if len(table.y) < len(self.evidence.design):
            seen, unseen = self._rows
            parts = (seen, units), (unseen, self._forecast(data.columns[..., unseen]))
            units = Units.gathered(len(self.evidence.design), parts)
        return self.normal.restore(self._temper(units, data), self.evidence.design)

    def predict(self, design: Design) -> Units:
        units = self._forecast(design.x)
        tempered = self._temper(units, self.normal.without_data(design))
        return self.normal.restore(tempered, design)

    def _temper(self, units: Units, data: Data) -> Units:
        """Leave the normal prior's estimates only as far as the evidence warrants.

        An interval must allow for whatever the data cannot rule out, but an
        estimate that chased every hint would lose more than it gained.
        """
        departure = self.verdict.departure
        weight = np.array([departure, 1 - departure])
        for block in data.blocks():
            part, own = data.part(block), Units(*(values[block] for values in units))
            raw = np.where(np.isfinite(part.variance[0]), part.y[0], np.nan)
            own.pulled_from(raw)
            if departure < 1:
                mean, pull, estimate, _ = (
                    v[0, 0] for v in given(self.normal.line, part)
                )
                plain = own._replace(estimate=estimate, shrinkage=pull, prior_mean=mean)
                both = Units.averaged(weight, (own, plain), raw)
                own.estimate[:], own.shrinkage[:] = both.estimate, both.shrinkage
                own.prior_mean[:] = both.prior_mean
        return units.around_estimates()

    def _forecast(self, x: Regressors) -> Units:
        """For covariates of shape (p, units), with no observation."""
        prior, rows = self.prior(), np.ones((5, x.shape[1]))
        estimate, lower, upper, sd, _ = rows
        for block in unit_blocks(x, 4):
            estimate[block], sd[block] = prior.line(x[..., block])
        weight, mean, variance = prior.of_any_precision()
        effects = NormalMixture.of(weight, mean, variance)
        # The limits change so slowly with log(the slopes' error + a narrow width)
        # that an even grid in it gives them to a part in 10,000.
        narrow, spread = float(variance.min()), effects.variance()
        steps = int(np.log1p(sd.max(initial=0) / narrow) / DOUBT_STEP) + 3
        grid = narrow * np.expm1(DOUBT_STEP * np.arange(steps))
        blurred = NormalMixture.of(weight, mean, variance + grid)
        limits = blurred.quantiles(self._method.tails)
        for block in blocks(len(sd), 4):
            place = np.log1p(sd[block] / narrow) / DOUBT_STEP
            node = place.astype(np.intp)
            for row, limit in zip((lower, upper), limits, strict=True):
                rise = (place - node) * np.diff(limit)[node]
                row[block] = estimate[block] + limit[node] + rise
            sd[block] = np.sqrt(spread + sd[block])
        estimate += effects.mean() if x.shape[0] else 0
        return self._unscaled(rows, estimate.copy())

    def _unscaled(self, rows: Floats, prior_mean: Floats) -> Units:
        """From the scale of the verdict to that of the normal fit."""
        unit = self.verdict.table.unit
        rows[:3] *= unit
        rows[3] *= abs(unit)
        estimate, lower, upper, sd, shrinkage = rows
        if unit < 0:
            lower, upper = upper, lower
        return Units(estimate, lower, upper, sd, shrinkage, prior_mean * unit)

    def _components(self, own: Index) -> tuple[Floats, Floats, Floats, Floats]:
        """`Ensemble.posterior` of some observed units, on the normal fit's scale."""
        table, trend = self.verdict.table, self.verdict.table.trend
        value = trend.left_out[own]
        weight, mean, variance, shrinkage = self.verdict.ensemble.posterior(
            value, table.variance[own], trend.slope_error[own], table.imprecision[own]
        )
        mean += table.y[own] - value
        return weight, mean * table.unit, variance * table.unit**2, shrinkage

    @property
    def depth(self) -> int:
        depth = len(self.verdict.ensemble.member)
        return depth * (len(PRECISIONS) if len(self._rows[1]) else 1)

    def _observed(self, own: Index) -> NormalMixture:
        weight, mean, variance, _ = self._components(own)
        design, scale = self.evidence.design.take(self._rows[0][own]), self.normal.scale
        mean = design.mean(self.normal.shift) + scale * mean
        return NormalMixture.of(weight, mean, scale**2 * variance)

    def mixture(self, units: Index) -> NormalMixture:
        """The posterior of a block of units."""
        seen, unseen = self._rows
        if not len(unseen):
            return self._observed(units)
        own = self.evidence.take(units)
        law, present = self._prior.law(own.design), own.likelihood.present
        assert isinstance(law, NormalMixture)
        places = np.arange(len(self.evidence.design))[units][present]
        observed = self._observed(np.searchsorted(seen, places))
        whole = np.array(
            np.broadcast_arrays(law.weight, law.parts.centre, law.parts.spread)
        )
        whole[0][:, present] = 0
        parts = observed.weight, observed.parts.centre, observed.parts.spread
        whole[:, : self._prior.depth, present] = parts
        return NormalMixture.of(*whole)

    def law(self) -> Law:
        (seen, unseen), prior = self._rows, self._prior
        law = Pieced.of(self._observed, len(seen), prior.depth)
        if not len(unseen):
            return law
        predicted = prior_law(prior, self.evidence.take(unseen))
        return Pieced.joined(
            len(seen) + len(unseen), [(seen, law), (unseen, predicted)]
        )

    def sharing(self) -> Sharing:
        (seen, unseen), prior = self._rows, self.prior()
        table, effects = self.verdict.table, prior.effects
        x = whole(self.normal.data.columns)
        starts = effects.starts

        def by_member(weight: Floats, mean: Floats, *rest: Floats) -> list[Floats]:
            weight = weight / np.add.reduceat(weight, starts)[effects.member]
            centre = np.add.reduceat(weight * mean, starts)
            terms = rest[0] + (mean - centre[effects.member]) ** 2, *rest[1:]
            return [centre, *(np.add.reduceat(weight * v, starts) for v in terms)]

        found = np.ones((3, effects.size, x.shape[1]))
        columns = np.vstack([x, np.outer(prior.usual_powers, np.ones(x.shape[1]))])
        columns[len(x) :, seen] = table.powers
        for block in blocks(len(seen), prior.depth):
            found[:, :, seen[block]] = by_member(*self._components(block))
        mean, variance = by_member(*effects.prior(np.zeros(1)))
        found[0][:, unseen] = mean * table.unit
        found[1][:, unseen] = (variance + prior.line(x[:, unseen])[1]) * table.unit**2
        covariance = table.unit**2 * prior.slope_errors.T @ prior.slope_errors
        covariance = np.broadcast_to(covariance, (effects.size, *covariance.shape))
        return Sharing(
            effects.chance, found[0], found[1], found[2], columns, covariance
        )

    def population(self, rng: np.random.Generator) -> Law:
        prior = self.prior()
        effects = prior.effects.one(
            rng.choice(prior.effects.size, p=prior.effects.chance)
        )
        one = replace(prior, effects=effects, slope_errors=0 * prior.slope_errors)
        return prior_law(one, self.evidence)

    def residuals(self) -> Floats:
        table, ensemble = self.verdict.table, self.verdict.ensemble
        effects = Pieced.of(
            lambda own: NormalMixture.of(*ensemble.prior(table.imprecision[own])),
            len(table.y),
            len(ensemble.member),
        )
        gap = (table.y - self.verdict.prior_mean()) * np.sign(table.unit)
        residuals = np.full(len(self.evidence.design), np.nan)
        residuals[self._rows[0]] = gap / np.sqrt(effects.variance() + table.variance)
        return residuals
