"""One table of counts under the default prior."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from shrinkset.arrays import Floats, Ints
from shrinkset.laws.law import Law
from shrinkset.laws.pieced import Pieced
from shrinkset.numerics.ramp import ramp
from shrinkset.shrinkage.design import Design
from shrinkset.shrinkage.engines.conjugate.batch import DEPTH as PLAIN_DEPTH
from shrinkset.shrinkage.engines.conjugate.batch import make_batch
from shrinkset.shrinkage.engines.conjugate.condense import CONDENSE_FROM, weighted_rows
from shrinkset.shrinkage.engines.conjugate.departures import fit_departures
from shrinkset.shrinkage.engines.conjugate.trend import fit_trend
from shrinkset.shrinkage.posterior import Units
from shrinkset.shrinkage.posteriors.conjugate import ConjugateBatch, ConjugateSolution
from shrinkset.shrinkage.priors.base import Facts, FittedPrior, Remark
from shrinkset.shrinkage.priors.conjugate.adaptive import DEPTH, Adapted, AdaptivePrior
from shrinkset.shrinkage.priors.conjugate.departures import Centres, Departures
from shrinkset.shrinkage.priors.conjugate.fitted import ConjugatePrior, without_data
from shrinkset.shrinkage.priors.conjugate.parameters import Counts, single_node
from shrinkset.shrinkage.priors.conjugate.trend import SizeTrend
from shrinkset.shrinkage.priors.conjugate.update import (
    UnitPriors,
    unit_priors,
    update_at,
)

# Intervals allow for every hint of a trend, but estimates that did would lose more than
# they gained. They follow it as its weight goes through this range.
CONVINCING = (0.2, 0.9)
# The weight from which a report mentions a trend or a departure, and the dispersion.
NOTED, NOTED_DISPERSION = 0.5, 1.1


@dataclass(frozen=True, eq=False)
class AdaptiveBatch(ConjugateBatch):
    @cached_property
    def _plain_rows(self) -> Floats:
        return weighted_rows(self.fit.pooled, self._plain)

    @cached_property
    def trend(self) -> tuple[SizeTrend, Floats]:
        fit, batch = self.fit, self.fit.pooled.batch
        if fit.tables.p == 1 and batch.weight.shape[1] > CONDENSE_FROM:
            tally, total, size = self._plain_rows[:3]
            tables = Counts(total, size, np.ones_like(size)[:, None], None)
            batch = make_batch(fit.family, tables, tally)
        return fit_trend(batch, fit.line)

    @cached_property
    def departures(self) -> Departures:
        if self.trend[0].weight.any():
            return fit_departures(
                self.fit.family, weighted_rows(self.fit.pooled, self.priors)
            )
        return fit_departures(self.fit.family, self._plain_rows)

    @cached_property
    def units(self) -> Units:
        return self.evaluate(self.fit.tables)

    def _plain(self, tables: Counts, own: slice) -> UnitPriors:
        return unit_priors(self.fit.family, tables, self.fit.nodes.take(own))

    def priors(self, tables: Counts, own: slice) -> UnitPriors:
        return self.trend[0].take(own).beside(self._plain(tables, own), tables)

    def adapted(self, tables: Counts, own: slice) -> Adapted:
        priors, departures = self.priors(tables, own), self.departures.take(own)
        return Adapted(self.fit.family, tables, priors, departures, taught=True)

    def estimated(self, tables: Counts, own: slice) -> UnitPriors:
        """The plain prior and that with a trend, each at its best parameters."""
        line = single_node(self.fit.line.take(own))
        trend = self.trend[0].take(own)
        trend = trend._replace(
            weight=ramp(trend.weight, *CONVINCING),
            spread_covariance=0 * trend.spread_covariance,
        )
        return trend.beside(unit_priors(self.fit.family, tables, line), tables)

    def evaluate(self, tables: Counts, only: slice | None = None) -> Units:
        """For rows of every table of the fit, or of `only` one."""
        parts = (
            ((rows, columns), self._units(tables.part(rows, columns), only or rows))
            for rows, columns in tables.tiles(len(tables.size), PLAIN_DEPTH)
        )
        return Units.gathered(tables.size.shape, parts)

    def _units(self, tables: Counts, own: slice) -> Units:
        total, size = tables[:2]
        adapted, best = self.adapted(tables, own), self.estimated(tables, own)
        unit = update_at(self.fit.family, total, size, best.eta, best.concentration)
        prior_mean, shrinkage, conjugate = map(best.average, unit[:3])
        estimate, law = adapted.estimate(conjugate), adapted.law()
        lower, upper = law.quantiles(self.fit.method.tails).reshape(2, *size.shape)
        sd = np.sqrt(law.variance()).reshape(size.shape)
        units = Units(estimate, lower, upper, sd, shrinkage, prior_mean)
        raw = total / np.where(size > 0, size, np.nan)
        return units.pulled_from(raw).around_estimates()


@dataclass(frozen=True, eq=False)
class AdaptiveSolution(ConjugateSolution):
    """Its coefficients and strength are those of the plain conjugate prior."""

    batch: AdaptiveBatch
    dispersion: float

    def predict(self, design: Design) -> Units:
        nothing = without_data(self.batch.fit.family, design)
        return Units(*(v[0] for v in self.batch.evaluate(nothing, self._own)))

    def law(self) -> Law:
        table = self._table

        def some(units: Ints) -> Law:
            return self.batch.adapted(table.part(slice(None), units), self._own).law()

        return Pieced.of(some, table.size.shape[1], DEPTH)

    def prior(self) -> FittedPrior:
        batch, own = self.batch, self._own
        plain = ConjugatePrior.of(batch.fit.family, batch.fit.nodes.take(own))
        trend, departures = batch.trend[0].take(own), batch.departures.take(own)
        return AdaptivePrior(plain, trend, departures, self.dispersion)

    def _at_estimate(self) -> tuple[Floats, Floats]:
        family, table = self.batch.fit.family, self._table
        centres = Centres.of(family, self.batch.estimated(table, self._own))
        mean = family.mean(centres.eta[0]) + 0 * table.size[0]
        return mean, 1 / (centres.variance[0] * family.slope(mean))

    def population(self, rng: np.random.Generator) -> Law:
        known, family = self.batch.departures.take(self._own), self.batch.fit.family
        if not known.belief[0]:
            return super().population(rng)
        mean, strength = (values[None, None] for values in self._at_estimate())
        concentration = family.concentration(strength, mean)
        prior = UnitPriors(1 + 0 * mean, concentration, family.link(mean), 0 * mean)
        nothing = Counts(0 * mean[0], 0 * mean[0], self._table.x, None)
        return Adapted(family, nothing, prior, known._replace(doubt=known.belief)).law()

    def facts(self) -> Facts:
        facts, weight = super().facts(), self.batch.trend[0].weight[self.index]
        details = {
            **facts.model.details,
            "trend": float(weight),
            "departure": float(self.batch.departures.belief[self.index]),
            "dispersion": self.dispersion,
        }
        return replace(facts, model=Remark("adaptive", details))

    def _remarks(self) -> Iterator[Remark]:
        yield from super()._remarks()
        (trend, earned), known, i = self.batch.trend, self.batch.departures, self.index
        if earned[i, 0] > NOTED:
            yield Remark("size_trend", {"slope": float(trend.coefficients[i, -2])})
        if earned[i, 1] > NOTED:
            yield Remark("size_spread", {"elasticity": float(trend.spread[i, 1])})
        if self.dispersion > NOTED_DISPERSION:
            yield Remark("dispersed", {"dispersion": self.dispersion})
        if known.belief[i] > NOTED:
            yield Remark("departure", {"family": self.batch.fit.family})
