"""Each interval of the normal model, for a block of units at a time."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import ndtri

from shrinkset.arrays import Floats
from shrinkset.laws.normal import quantiles
from shrinkset.shrinkage.classical.intervals.robust import half_lengths
from shrinkset.shrinkage.classical.normal import equal
from shrinkset.shrinkage.classical.normal.data import Data
from shrinkset.shrinkage.classical.normal.fit import NormalFit
from shrinkset.shrinkage.classical.normal.marginal import least_squares, trace
from shrinkset.shrinkage.classical.normal.nodes import (
    Given,
    components,
    given,
    line_variance,
)
from shrinkset.shrinkage.units import Units

Prepared = Callable[[slice], Units]
"""The results of any block of the units."""
NormalRule = Callable[[NormalFit, Data], Prepared]


def posterior(fit: NormalFit, data: Data) -> Prepared:
    return partial(_posterior, fit, data)


def plug_in(fit: NormalFit, part: Data) -> Given:
    """The units at the estimate of τ², with shape (tables, units)."""
    return Given(*(values[:, 0] for values in given(fit.line, part)))


def with_limits(unit: Given, lower: Floats, upper: Floats, sd: Floats) -> Units:
    return Units(unit.mean, lower, upper, sd, unit.shrinkage, unit.prior_mean)


def _symmetric(unit: Given, sd: Floats, multiple: Floats | float) -> Units:
    half = multiple * sd
    return with_limits(unit, unit.mean - half, unit.mean + half, sd)


def _z(fit: NormalFit) -> float:
    return float(-ndtri(fit.method.tails[0]))


def _posterior(fit: NormalFit, data: Data, block: slice) -> Units:
    part = data.part(block)
    weight, mean, variance = components(fit.mixture, part)
    (lower, upper), sd = quantiles(weight, mean, variance, fit.method.tails)
    unit = plug_in(fit, part)
    if fit.method.estimator == "adjusted":
        unit = _keep_near(unit, part.y, (weight.mT @ mean)[:, 0], sd)
    lower, upper = np.minimum(lower, unit.mean), np.maximum(upper, unit.mean)
    if fit.method.prior_variance is None:
        # With so few units, τ² has no posterior mean.
        few = fit.sums.m[:, None] - fit.sums.p <= 4
        if few.any():
            sd[few & np.isinf(part.variance)] = np.inf
    return with_limits(unit, lower, upper, sd)


def _keep_near(unit: Given, y: Floats, centre: Floats, sd: Floats) -> Given:
    """Hold each estimate within one SD of its posterior mean.

    This acts only where the posterior of τ² has two peaks and the higher one is so
    narrow that it holds little of the mass.
    """
    far = np.abs(unit.mean - centre) > sd + 1e-12 * np.abs(centre)
    if not far.any():
        return unit
    mean = np.where(far, np.clip(unit.mean, centre - sd, centre + sd), unit.mean)
    residual, shrinkage = y - unit.prior_mean, unit.shrinkage.copy()
    moved = far & (residual != 0) & (shrinkage < 1)
    shrinkage[moved] = np.clip((y - mean)[moved] / residual[moved], 0, 1)
    return unit._replace(mean=mean, shrinkage=shrinkage)


def direct(fit: NormalFit, data: Data) -> Prepared:
    def interval(block: slice) -> Units:
        part = data.part(block)
        se = np.broadcast_to(np.sqrt(part.variance), part.y.shape)
        half = _z(fit) * se
        return with_limits(plug_in(fit, part), part.y - half, part.y + half, se)

    return interval


def score(fit: NormalFit, data: Data) -> Prepared:
    """With a constant variance, this is the direct interval around the estimate."""

    def interval(block: slice) -> Units:
        part = data.part(block)
        se = np.broadcast_to(np.sqrt(part.variance), part.y.shape)
        return _symmetric(plug_in(fit, part), se, _z(fit))

    return interval


def naive(fit: NormalFit, data: Data) -> Prepared:
    def interval(block: slice) -> Units:
        unit = plug_in(fit, data.part(block))
        return _symmetric(unit, np.sqrt(unit.own_variance), _z(fit))

    return interval


def corrected(fit: NormalFit, data: Data, *, conditional: bool = False) -> Prepared:
    m, p, z = fit.sums.m[:, None], fit.sums.p, _z(fit)
    mean_square = np.maximum(least_squares(fit.sums).rss / (m - p), 1e-20)

    def interval(block: slice) -> Units:
        part = data.part(block)
        unit = plug_in(fit, part)
        a2 = (part.y - unit.prior_mean) ** 2 / mean_square if conditional else 1.0
        leverage = line_variance(fit.line, part)[:, 0] / (part.variance + fit.line.tau2)
        K = equal.shortfall(z, unit.shrinkage, a2, leverage, m, p, fit.method.d)
        # A large d can make the second-order term cancel the whole interval.
        multiple = z * np.maximum(1 + K / 2, 0)
        return _symmetric(unit, np.sqrt(unit.own_variance), multiple)

    return interval


def morris(fit: NormalFit, data: Data) -> Prepared:
    sums, tau2 = fit.sums, fit.line.tau2
    m = sums.m[:, None]
    spare = m - sums.p - 2
    average = sums.total(sums.variance[:, None]) / m + tau2

    def interval(block: slice) -> Units:
        part = data.part(block)
        unit, weight = plug_in(fit, part), 1 / (part.variance + tau2)
        B = unit.shrinkage * spare / (spare + 2)
        pull = B * (part.y - unit.prior_mean)
        leverage = line_variance(fit.line, part)[:, 0] * weight
        variance = part.variance * (1 - (1 - leverage) * B)
        variance += 2 / spare * pull**2 * average * weight
        unit = unit._replace(mean=part.y - pull, shrinkage=B)
        return _symmetric(unit, np.sqrt(variance), _z(fit))

    return interval


def _tau2_error(fit: NormalFit) -> tuple[Floats, Floats | float]:
    """The asymptotic variance and bias of the estimator of τ².

    Prasad and Rao (1990), Datta and Lahiri (2000), Datta, Rao and Smith (2005).
    """
    sums, estimator = fit.sums, fit.method.estimator
    m, weight = sums.m[:, None], sums.weight(fit.line.tau2)
    total1, total2 = sums.total(weight), sums.total(weight**2)
    if estimator == "prasad-rao":
        return 2 * sums.total(weight**-2.0) / m**2, 0.0
    if estimator == "fay-herriot":
        return 2 * m / total1**2, 2 * (m * total2 - total1**2) / total1**3
    if estimator == "ml":
        return 2 / total2, -trace(fit.line.covariance, sums.gram(weight**2)) / total2
    return 2 / total2, 0.0


def mse(fit: NormalFit, data: Data) -> Prepared:
    spread, bias = _tau2_error(fit)

    def interval(block: slice) -> Units:
        part = data.part(block)
        unit, squared = plug_in(fit, part), line_variance(fit.line, part)[:, 0]
        B2 = unit.shrinkage**2
        g3 = spread / (part.variance + fit.line.tau2) * B2
        # Correcting for bias must not push the estimate of g1 below zero.
        g1 = np.maximum(unit.own_variance - bias * B2 + g3, 0)
        return _symmetric(unit, np.sqrt(g1 + squared * B2 + g3), _z(fit))

    return interval


def robust(fit: NormalFit, data: Data) -> Prepared:
    variance = np.broadcast_to(data.variance, data.y.shape)
    half = half_lengths(variance, *fit.robust_moments, fit.method.level)

    def interval(block: slice) -> Units:
        unit, reach = plug_in(fit, data.part(block)), half[:, block]
        sd = np.sqrt(unit.own_variance)
        return with_limits(unit, unit.mean - reach, unit.mean + reach, sd)

    return interval
