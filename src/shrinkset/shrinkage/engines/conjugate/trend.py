"""Fit the trend with size, and weigh it against the prior that has none."""

from __future__ import annotations

import numpy as np
from scipy.special import expit, logit

from shrinkset.arrays import Floats, Index, Ints
from shrinkset.numerics.coded import (
    Regressors,
    cross,
    gram,
)
from shrinkset.numerics.newton import maximise
from shrinkset.shrinkage.engines.conjugate.batch import CountBatch
from shrinkset.shrinkage.engines.conjugate.marginal import (
    LONGEST_STEP,
    NO_SPREAD,
    log_hyperprior,
)
from shrinkset.shrinkage.priors.conjugate.parameters import Line
from shrinkset.shrinkage.priors.conjugate.trend import SizeTrend, columns, smallness
from shrinkset.shrinkage.priors.conjugate.update import update

# Normal beliefs. A slope of 0.3 is a rate that doubles over a hundredfold in size.
SLOPE_SD, CURVE_SD = 0.3, 0.07
# Halfway between equal spreads and spreads in proportion to the standard error: too
# little spread among small units is the costlier mistake.
ELASTICITY, ELASTICITY_SD = 0.5, 0.5
# A steeper elasticity would leave the units at one end of the sizes no spread at all.
STEEPEST = 1.5
# These only keep the other coefficients, and the log concentration, from running off.
COEFFICIENT_SD, SPREAD_SD = 2.0, 1e3
# The chances, before any data, of a trend in the mean and of one in the spread.
CHANCES = np.array([0.2, 0.5])
# A log size further out counts as this far out, so that no lone unit sets the trend.
FARTHEST_SDS, FARTHEST = 2.5, 6.0
TOLERANCE = 1e-4


def fit_trend(batch: CountBatch, line: Line) -> tuple[SizeTrend, Floats]:
    """The trend, and the weights (tables, 2) that its mean and its spread earn."""
    count, p = line.beta.shape
    pivots, t = _pivots(batch, line), batch.spread(line.concentration)
    start = np.column_stack([line.beta, np.zeros((count, 2)), t, 0 * t])
    # A prior that is already wide can only widen by piling up at an end of the range.
    wide = batch.family.wide_prior(batch.pooled)
    room = (line.concentration / (line.concentration + wide))[:, None]
    last = np.arange(p + 4) == p + 3
    believed = start + last * room * ELASTICITY
    sd = [*[COEFFICIENT_SD] * p, SLOPE_SD, CURVE_SD, SPREAD_SD, ELASTICITY_SD]
    precision, every = (sd * room**last) ** -2.0, np.arange(count)
    bend = precision[..., None] * np.eye(p + 4)

    def objective(theta: Floats, rows: Index) -> tuple[Floats, Floats, Floats]:
        value, gradient, hessian = _log_likelihood(batch, every[rows], pivots, theta)
        prior = log_hyperprior(batch, every[rows], theta[:, -2], restrict=True)
        gradient[:, -2] += prior.slope
        hessian[:, -2, -2] += prior.bend
        gap = theta - believed[rows]
        pull = precision[rows] * gap
        value += prior.value - np.vecdot(pull, gap) / 2
        return value, gradient - pull, hessian - bend[rows]

    upper = np.where(last, STEEPEST, np.inf)
    found = maximise(
        objective,
        start,
        lower=-upper,
        upper=upper,
        max_step=LONGEST_STEP,
        tolerance=TOLERANCE,
    )
    theta = np.where(np.isfinite(found.value)[:, None], found.theta, start)
    # Fisher's curvature is never flat, and the hyperprior adds about 1 to it.
    information = _information(batch, pivots, theta) + bend
    information[:, -2, -2] += 1
    covariance = np.linalg.inv(information)
    factors = [
        _log_factor(theta[:, k], covariance[:, k, k], believed[:, k], precision[:, k])
        for k in (slice(p, p + 2), slice(p + 3, None))
    ]
    chances = expit(np.transpose(factors) + logit(CHANCES))
    # Only what the data add to the chances counts, so that equal sizes give no weight.
    earned = np.maximum(chances - CHANCES - 1e-9, 0) / (1 - CHANCES - 1e-9)
    spread = np.column_stack([theta[:, -2] + np.log(batch.scale), theta[:, -1]])
    trend = SizeTrend(
        1 - np.prod(1 - earned, axis=1),
        pivots,
        theta[:, :-2],
        covariance[:, :-2, :-2],
        spread,
        covariance[:, -2:, -2:],
    )
    return trend, earned


def _pivots(batch: CountBatch, line: Line) -> Floats:
    """Each unit counts for what it says of the prior, so an empty one moves nothing."""
    tables, logs = batch.tables, np.log(batch.tables.size)
    unit = update(batch.family, tables, line)
    events = tables.size * batch.family.slope(unit.prior_mean)
    seen, own = events / (1 + events), tables.size / unit.strength

    def average(values: Floats, weight: Floats) -> Floats:
        return np.asarray(np.average(values, axis=1, weights=batch.weight * weight))

    middle = average(logs, seen)
    sd = np.sqrt(average((logs - middle[:, None]) ** 2, seen))
    reach = np.minimum(FARTHEST_SDS * sd, FARTHEST)
    least, most = middle - reach, middle + reach
    typical = average(np.clip(logs.T, least, most).T, own)
    pivots = np.column_stack([least, most, typical])
    small = smallness(tables.size, pivots)
    return np.column_stack([pivots, average(small**2, own), average(small, own**2)])


def _priors(
    part: CountBatch, pivots: Floats, theta: Floats
) -> tuple[Regressors, Floats, Floats, Floats]:
    """The two sets of columns, and each unit's link and concentration."""
    x, z = columns(part.tables, pivots)
    eta, t = (theta[:, None, :-2] @ x)[:, 0], np.vecmat(theta[:, -2:], z)
    if part.tables.offset is not None:
        eta += part.tables.offset
    if part.separated is not None:
        t = np.where(part.separated, NO_SPREAD, t)
    return x, z, part.family.bounded(eta), part.scale[:, None] * np.exp(t)


def _outer(x: Regressors, z: Floats, ee: Floats, et: Floats, tt: Floats) -> Floats:
    corner = np.stack([cross(x, et * z[:, k]) for k in range(z.shape[1])], axis=-1)
    return np.block([[gram(x, ee), corner], [corner.mT, gram(z, tt)]])


def _log_likelihood(
    batch: CountBatch, which: Ints, pivots: Floats, theta: Floats
) -> tuple[Floats, Floats, Floats]:
    """With Jeffreys' prior on the links, as the plain fit has it."""
    value, gradient = np.zeros(len(theta)), np.zeros(theta.shape)
    hessian = np.zeros((*theta.shape, theta.shape[1]))
    for place, part in batch.pieces(which):
        x, z, eta, concentration = _priors(part, pivots[which[place]], theta[place])
        own = batch.family.marginal(*part.tables[:2], eta, concentration)
        height, e, t, ee, et, tt = (part.weight * values for values in own)
        prior, slope, bend = (part.leverage / 2 * v for v in part.link_prior(eta))
        value[place] += (height + prior).sum(axis=1)
        gradient[place] += np.hstack([cross(x, e + slope), np.matvec(z, t)])
        hessian[place] += _outer(x, z, ee + bend, et, tt)
    return value, gradient, hessian


def _information(batch: CountBatch, pivots: Floats, theta: Floats) -> Floats:
    family, information = batch.family, np.zeros((*theta.shape, theta.shape[1]))
    for place, part in batch.pieces(np.arange(len(theta))):
        x, z, eta, concentration = _priors(part, pivots[place], theta[place])
        mean = family.mean(eta)
        strength = family.strength(concentration, mean)
        own = part.tables.size / (part.tables.size + strength)
        of_link = part.weight * own * strength * family.slope(mean)
        information[place] += _outer(x, z, of_link, 0 * own, part.weight * own**2 / 2)
    return information


def _log_factor(
    mode: Floats, covariance: Floats, believed: Floats, precision: Floats
) -> Floats:
    """Savage and Dickey's ratio of prior to posterior density at zero."""
    distance = np.vecdot(mode, np.linalg.solve(covariance, mode[..., None])[..., 0])
    volume = np.linalg.slogdet(covariance * precision[:, None])[1]
    return np.asarray((distance + volume - np.vecdot(believed**2, precision)) / 2)
