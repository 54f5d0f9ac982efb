"""How much weight each table gives to models beyond the normal prior.

Score tests on the normal fit cost little, and run on a whole batch. Every weight
rises smoothly from exactly zero, so a model that would get none is never fitted.
The constants were chosen on the cases of benchmarks/priors_coverage.py and
real_coverage.py.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shrinkset.arrays import Floats
from shrinkset.numerics.coded import (
    cross,
    of_tables,
)
from shrinkset.numerics.ramp import ramp
from shrinkset.shrinkage.engines.mixtures.wild import ObservedUnits, peakedness, resist
from shrinkset.shrinkage.engines.normal.fit import NormalFit
from shrinkset.shrinkage.priors.imprecision import ALIKE_ERRORS

# Over these numbers of units, a fit's weight rises to 1 with no hint from any test.
# An unseen trend or tail then costs more coverage than the fit costs length.
TREND_UNITS, SHAPE_UNITS = (30, 70), (100, 200)
# Over these z it does so at the number of units given; fewer need a higher z.
TREND_Z, TREND_Z_UNITS = (1.8, 3.0), 20
SHAPE_Z, SHAPE_Z_UNITS, SHAPE_Z_PER_LOG_UNITS = (1.6, 3.2), 100, 1.0
# The chi-square for noisy errors is charged as in BIC. Over these values of what is
# left, the weight of the pooled rule rises to 1: from z = 1.4 to 2.2 at 20 units,
# and 2.2 to 2.9 at 200.
NOISY_CHARGE, NOISY_UNITS, NOISY_SURPLUS = 1.4, 20, (-3.3, -0.3)
# Correlations this slight, of the mean and of the spread with precision, are no
# evidence however many units make them certain. The true values' shape can cause them.
SLIGHT_MEAN, SLIGHT_SPREAD = 0.03, 0.005
# Residuals of more SDs lose their say, so that no wild value can fake a trend.
FAR_OUT = 6.0
# Over these multiples of the other estimates' SD, an error becomes too huge to count.
HUGE = (15.0, 45.0)


@dataclass(frozen=True, eq=False)
class Screen:
    """Each property has one value for each table."""

    fit: NormalFit
    size: Floats
    """What the prior may follow, shaped like the sampling variances."""

    @cached_property
    def tally(self) -> Floats:
        """Shape (tables, units): 0 for a unit with no data or a huge error."""
        variance, tau2 = self.fit.data.variance, self.fit.tau2[:, None]
        seen = np.isfinite(variance)
        most = variance.max(axis=1, where=seen, initial=0, keepdims=True)
        if (_presence(most, variance.min(axis=1, keepdims=True) + tau2) == 1).all():
            return seen.astype(float)
        # Each error is set against all the smaller ones, from the median up.
        order = variance.argsort(axis=1)
        ordered = np.take_along_axis(np.where(seen, variance, 0), order, axis=1)
        rank, tally = np.arange(1, seen.shape[1]), np.ones(seen.shape)
        own = _presence(ordered[:, 1:], ordered.cumsum(axis=1)[:, :-1] / rank + tau2)
        own[2 * rank < seen.sum(axis=1, keepdims=True)] = 1
        np.put_along_axis(tally, order[:, 1:], np.minimum.accumulate(own, 1), axis=1)
        return np.asarray(tally * seen)

    def observations(self, table: int) -> ObservedUnits:
        data = self.fit.data.table(table)
        seen = np.isfinite(data.variance[0])
        rows = slice(None) if seen.all() else seen
        y, variance, x = (
            data.y[0, rows],
            data.variance[0, rows],
            data.columns[..., rows],
        )
        tau2 = float(self.fit.tau2[table])
        return ObservedUnits(y, variance, x, self.tally[table, rows], tau2)

    @cached_property
    def shape_weight(self) -> Floats:
        """Of the choice among shapes, against the normal shape alone."""
        weight = ramp(self._count, *SHAPE_UNITS)
        if (weight == 1).all():
            return weight
        boost = SHAPE_Z_PER_LOG_UNITS * np.log(self._count / SHAPE_Z_UNITS)
        return np.maximum(weight, ramp(self._shape_z() + boost, *SHAPE_Z))

    @cached_property
    def refit_weight(self) -> Floats:
        """Of a prior that may follow precision, against the plain normal one."""
        z = np.hypot(*self.trend_z) + np.log(self._count / TREND_Z_UNITS)
        hinted = np.maximum(ramp(z, *TREND_Z), self.shape_weight)
        unequal = ramp(self._size_lever[1], *ALIKE_ERRORS)
        return np.maximum(hinted, unequal * ramp(self._count, *TREND_UNITS))

    @cached_property
    def noisy_weight(self) -> Floats:
        """Of errors that are noisy or follow the estimates, against exact ones.

        Such errors show as a trend in the mean, or as residuals that grow more slowly
        than the errors. So do true trends, and no test can tell the two apart.
        """
        mean, spread = self.trend_z
        evidence = mean**2 / (1 + self._count * SLIGHT_MEAN**2)
        evidence += np.minimum(spread, 0) ** 2 / (1 + self._count * SLIGHT_SPREAD**2)
        charge = NOISY_CHARGE * np.log(self._count + NOISY_UNITS)
        return ramp(evidence - charge, *NOISY_SURPLUS)

    @cached_property
    def trend_z(self) -> tuple[Floats, Floats]:
        """For a rise with size in the mean, and in the spread, of the true values."""
        residual, weight = self._resistant
        z = residual * np.sqrt(weight)
        z /= 1 + np.square(np.square(z / FAR_OUT))
        square, (lever, unequal) = z * z, self._size_lever
        usual = np.vecdot(self.tally, square) / self.tally.sum(axis=1)
        mean = _robust_z(lever * np.sqrt(weight), z, usual)

        lever = np.where(self.tally > 0, self.size, 0) * weight
        lever -= weight * _average(lever, weight, weight * weight)
        square -= _average(square, weight, weight)
        spread = _robust_z(lever, square, 2.0)
        alive = ramp(unequal, *ALIKE_ERRORS)
        return alive * mean, alive * spread

    @cached_property
    def _count(self) -> Floats:
        """Of units, less one for each slope."""
        slopes = max(self.fit.data.p - 1, 0)
        return np.asarray(np.maximum(self.tally.sum(axis=1) - slopes, 1))

    @cached_property
    def _plain(self) -> tuple[Floats, Floats]:
        """Residuals from the normal fit, and their weights."""
        data, tau2 = self.fit.data, self.fit.tau2[:, None]
        fitted = (self.fit.line.beta @ data.x)[:, 0]
        return data.y - fitted, self.tally / (data.variance + tau2)

    @cached_property
    def _resistant(self) -> tuple[Floats, Floats]:
        """The same for the bulk of the units, whose trend a wild value would hide."""
        data, (residual, weight) = self.fit.data, self._plain
        peaked = np.flatnonzero(peakedness(residual**2 * weight, self.tally))
        if len(peaked):
            residual, weight = residual.copy(), weight.copy()
        for i in peaked.tolist():
            bulk = resist(self.observations(i))
            if bulk.tau2 != self.fit.tau2[i]:
                residual[i] = data.y[i] - bulk.coefficients @ of_tables(data.x, i)
                weight[i] = self.tally[i] / (data.variance[i] + bulk.tau2)
        return residual, weight

    @cached_property
    def _size_lever(self) -> tuple[Floats, Floats]:
        """The part of the log standard errors that no covariate holds, and its SD."""
        x, weight = self.fit.data.x, self._resistant[1]
        size = np.where(self.tally > 0, self.size, 0)
        # A few errors near zero would otherwise hold all the leverage.
        lever = 0.5 * np.log(size + 0.1 * _average(size, weight, weight))
        if self.fit.data.p > 1:
            held = cross(x, lever * self._plain[1])[..., None]
            lever -= ((self.fit.line.covariance[:, 0] @ held).mT @ x)[:, 0]
        lever -= _average(lever, weight, weight)
        return lever, np.sqrt(_average(lever * lever, weight, weight)[:, 0])

    def _shape_z(self) -> Floats:
        """The larger |z| of skewness and of kurtosis."""
        residual, weight = self._plain
        share, z = weight * self.fit.tau2[:, None], residual * np.sqrt(weight)
        square = z * z

        def test(lever: Floats, term: Floats, variance: float) -> Floats:
            total = np.sqrt(variance * np.vecdot(lever, lever))
            return np.asarray(abs(np.vecdot(lever, term)) / np.maximum(total, 1e-6))

        skewness = test(share**1.5, z * (square - 3), 6)
        return np.maximum(skewness, test(share**2, square * (square - 6) + 3, 24))


def _presence(variance: Floats, total: Floats) -> Floats:
    """What a unit counts for, beside others whose estimates have variance `total`."""
    return 1 - ramp(np.sqrt(variance / total), *HUGE)


def _average(values: Floats, weight: Floats, total: Floats) -> Floats:
    """Shape (tables, 1): the weighted sum of `values`, over the sum of `total`."""
    return np.asarray(np.vecdot(values, weight) / total.sum(axis=1))[:, None]


def _robust_z(lever: Floats, term: Floats, variance: Floats | float) -> Floats:
    """By the larger of the usual and the sandwich error, so no unit adds over 1."""
    product = lever * term
    doubt = np.maximum(variance * np.vecdot(lever, lever), np.vecdot(product, product))
    return np.asarray(product.sum(axis=1) / np.sqrt(doubt + 1e-300))
