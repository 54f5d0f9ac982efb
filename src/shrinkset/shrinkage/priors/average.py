"""The posterior averaged over the kept priors, on the scale of the normal fit."""

from __future__ import annotations

from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from shrinkset.arrays import Bools, Floats, Ints
from shrinkset.numerics import mixture
from shrinkset.shrinkage.model import Units
from shrinkset.shrinkage.normal.data import Data
from shrinkset.shrinkage.normal.fit import NormalFit
from shrinkset.shrinkage.normal.likelihood import Regression
from shrinkset.shrinkage.normal.posterior import given
from shrinkset.shrinkage.priors import lookup
from shrinkset.shrinkage.priors.ensemble import Ensemble
from shrinkset.shrinkage.priors.rivals import Verdict, judge
from shrinkset.shrinkage.priors.table import Table, prepare

# A unit with no standard error may be as precise as any of these quantiles.
PRECISIONS = (np.arange(7) + 0.5) / 7
BLUR_STEP = 0.02


def fit_averages(
    fit: NormalFit, wanted: Mapping[int, str], circular: Container[int] = ()
) -> dict[int, Average]:
    """Fit the prior that is wanted for each of these tables of the batch.

    The standard errors of `circular` tables were computed from their estimates.
    """
    averages = {}
    for prior in set(wanted.values()):
        tables = {}
        for i in (i for i, name in wanted.items() if name == prior):
            data = fit.data.table(i)
            seen = np.isfinite(data.variance[0])
            rows = slice(None) if seen.all() else seen
            y, variance, x = data.y[0, rows], data.variance[0, rows], data.x[0][:, rows]
            tables[i] = prepare(
                y,
                variance,
                x,
                float(fit.tau2[i]),
                circular=i in circular,
                resist=prior in ("auto", "spike-and-slab", "flexible"),
            )
        for i, verdict in zip(tables, judge(list(tables.values()), prior), strict=True):
            line = Regression(*(part[i : i + 1] for part in fit.line))
            named = prior not in ("auto", "normal")
            averages[i] = Average(verdict, fit.method.level, None if named else line)
    return averages


@dataclass(frozen=True, eq=False)
class Average:
    """Methods take the table's `Data`, whose observed units are those fitted."""

    verdict: Verdict
    level: float
    normal: Regression | None
    """The plain normal prior, where that is among the rivals."""

    @property
    def table(self) -> Table:
        return self.verdict.table

    def __getstate__(self) -> dict[str, object]:
        # What is cached is quick to make again, and would be sent for every group.
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
    def ensemble(self) -> Ensemble:
        return Ensemble.of(self.verdict.draws, 1e-3 / len(self.table.y))

    def units(self, data: Data) -> Units:
        table, trend = self.table, self.table.trend
        rows = lookup.summarise(
            self.ensemble,
            trend.left_out,
            table.variance,
            trend.blur,
            table.measure,
            table.core,
            self.level,
        )
        rows[:3] += table.y - trend.left_out
        units = self._restore(rows, self.prior_mean())
        if not (seen := _seen(data)).all():
            whole = np.empty((len(units), len(seen)))
            whole[:, seen], whole[:, ~seen] = units, self._forecast(data.x[0][:, ~seen])
            units = Units(*whole)
        return self._temper(units, data)

    def predict(self, data: Data) -> Units:
        """For new units, with no observation."""
        return self._temper(self._forecast(data.x[0]), data)

    def _temper(self, units: Units, data: Data) -> Units:
        """Leave the normal prior's estimates only as far as the evidence warrants.

        An interval must allow for whatever the data cannot rule out, but an
        estimate that chased every hint would lose more than it gained.
        """
        if self.normal is not None and (stay := 1 - self.verdict.departure) > 1e-9:
            for block in data.blocks():
                plain = given(self.normal, data.part(block))
                for own, other in (
                    (units.estimate, plain.mean),
                    (units.shrinkage, plain.shrinkage),
                    (units.prior_mean, plain.prior_mean),
                ):
                    own[block] += stay * (other[0, 0] - own[block])
        # A rare, far component can draw the mean outside the equal-tailed limits.
        np.minimum(units.lower, units.estimate, out=units.lower)
        np.maximum(units.upper, units.estimate, out=units.upper)
        return units

    def prior_mean(self) -> Floats:
        """Of the observed units, on the scale of the table."""
        table, ensemble = self.table, self.ensemble
        if table.p == 0:
            return np.zeros(len(table.y))
        return table.y - table.trend.residual + ensemble.mean(table.imprecision)

    def _forecast(self, x: Floats) -> Units:
        """For covariates of shape (p, units), with no observation."""
        rows = np.ones((5, x.shape[1]))
        estimate, lower, upper, sd, _ = rows
        blocks = [slice(i, i + lookup.CHUNK) for i in range(0, len(sd), lookup.CHUNK)]
        for block in blocks:
            estimate[block], sd[block] = self._line(x[:, block])
        weight, mean, variance = self.marginal
        middle, spread = mixture.moments(weight, mean, variance)
        # The limits change so slowly with log(blur + a narrow width) that an even
        # grid in it gives them to a part in 10,000.
        narrow = float(variance.min())
        steps = int(np.log1p(sd.max(initial=0) / narrow) / BLUR_STEP) + 3
        grid = narrow * np.expm1(BLUR_STEP * np.arange(steps))
        tails = (1 - self.level) / 2, (1 + self.level) / 2
        parts = np.broadcast_arrays(weight, mean, variance + grid)
        limits, _ = mixture.quantiles(parts[0], parts[1], parts[2], tails)
        for block in blocks:
            blur = sd[block]
            place = np.log1p(blur / narrow) / BLUR_STEP
            node = place.astype(np.intp)
            for row, limit in zip((lower, upper), limits, strict=True):
                rise = (place - node) * np.diff(limit)[node]
                row[block] = estimate[block] + limit[node] + rise
            sd[block] = np.sqrt(spread + blur)
        estimate += middle if self.table.p else 0
        return self._restore(rows, estimate.copy())

    @cached_property
    def marginal(self) -> tuple[Floats, Floats, Floats]:
        """Weights, means and variances of effects of any precision, about x'β."""
        table, trend = self.table, self.table.trend
        levels = np.zeros(1)
        if table.measure.limit:
            levels = np.quantile(table.imprecision, PRECISIONS)
        weight, mean, variance = self.ensemble.prior(levels)
        powers = table.measure.powers(levels, trend.degree)
        mean += trend.coefficients[table.p :] @ powers
        weight = np.broadcast_to(weight, mean.shape) / (weight.sum() * len(levels))
        return weight.reshape(-1, 1), mean.reshape(-1, 1), variance.reshape(-1, 1)

    def mixtures(self, data: Data) -> Iterator[tuple[Ints, Floats, Floats, Floats]]:
        """Positions of some units, and their posteriors' weights, means, variances."""
        table, trend, seen = self.table, self.table.trend, _seen(data)
        unit, observed = table.unit, np.flatnonzero(seen)
        for block in self.ensemble.blocks(len(observed)):
            value = trend.left_out[block]
            weight, mean, variance, _ = self.ensemble.posterior(
                value,
                table.variance[block],
                trend.blur[block],
                table.imprecision[block],
            )
            mean += table.y[block] - value
            yield observed[block], weight, mean * unit, variance * unit**2
        missing = np.flatnonzero(~seen)
        for block in self.ensemble.blocks(len(missing)):
            centre, blur = self._line(data.x[0][:, missing[block]])
            weight, mean, variance = self.marginal
            weight = np.broadcast_to(weight, (len(weight), len(blur)))
            mean, variance = (mean + centre) * unit, (variance + blur) * unit**2
            yield missing[block], weight, mean, variance

    def simulate(self, data: Data, rng: np.random.Generator) -> Floats:
        """New true values for the same units, from one of the priors."""
        table, seen = self.table, _seen(data)
        imprecision = np.zeros(len(seen))
        imprecision[seen] = table.imprecision
        order = data.canonical_order()
        borrowed = np.quantile(table.imprecision, rng.random(len(seen))[order][~seen])
        imprecision[~seen] = borrowed
        powers = table.measure.powers(imprecision, table.trend.degree)
        line = table.trend.coefficients @ np.vstack([data.x[0], powers])
        ensemble = self.ensemble
        own = np.flatnonzero(ensemble.member == rng.integers(ensemble.size))
        weight = np.exp(ensemble.log_weight[own, 0])
        k = rng.choice(own, len(seen), p=weight / weight.sum())[order]
        effect = np.sqrt(ensemble.variance[k, 0]) * rng.standard_normal(len(k))[order]
        effect += ensemble.offset[k, 0]
        effect *= np.exp(ensemble.elasticity[k, 0] * imprecision)
        truth: Floats = (line + ensemble.location[k, 0] + effect) * table.unit
        return truth

    def _line(self, x: Floats) -> tuple[Floats, Floats]:
        """The regression at new covariates, and the variance from its slopes."""
        p, trend = self.table.p, self.table.trend
        powers = self.table.columns[p : p + trend.degree].mean(axis=1, keepdims=True)
        whole = np.vstack([x, np.broadcast_to(powers, (trend.degree, x.shape[1]))])
        slopes = trend.whitening[1:] @ whole
        return trend.coefficients[:p] @ x, np.einsum("jm,jm->m", slopes, slopes)

    def _restore(self, rows: Floats, prior_mean: Floats) -> Units:
        unit = self.table.unit
        rows[:3] *= unit
        rows[3] *= abs(unit)
        estimate, lower, upper, sd, shrinkage = rows
        if unit < 0:
            lower, upper = upper, lower
        np.clip(shrinkage, 0, 1, out=shrinkage)
        return Units(estimate, lower, upper, sd, shrinkage, prior_mean * unit)


def _seen(data: Data) -> Bools:
    seen: Bools = np.isfinite(data.variance[0])
    return seen
