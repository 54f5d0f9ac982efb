"""One shape's marginal likelihood: its mode, and the uncertainty around it."""

from dataclasses import dataclass
from functools import cache
from math import lgamma
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri, ndtri

from shrinkset.arrays import Floats, Index, Ints
from shrinkset.numerics.batches import blocks
from shrinkset.numerics.newton import maximise
from shrinkset.shrinkage.engines.mixtures.points import Points
from shrinkset.shrinkage.priors.shapes import (
    ELASTICITY,
    LOCATION,
    Shape,
)

HALF_LOG_TWO_PI = 0.5 * np.log(2 * np.pi)
PINNED = 1e-7
"""A scale of belief that holds a parameter at zero."""
NUDGE = 1e-3
PROPOSALS = 192
PROPOSAL_DF = 8
MOST_AXES = 6


class PointBatch(NamedTuple):
    """A batch of tables, each scaled so that a typical value has a variance of 1."""

    points: Points
    log_noise: Floats
    """The log of a typical sampling variance."""
    belief_scales: Floats
    """(tables, 2): the scales of belief in the location and in the elasticity."""

    def take(self, tables: Index) -> "PointBatch":
        return PointBatch(
            self.points.take(tables), self.log_noise[tables], self.belief_scales[tables]
        )


@dataclass(frozen=True, eq=False)
class BestFit:
    """The most probable parameters of one shape for one table."""

    shape: Shape
    theta: Floats
    curvature: Floats
    loglik: float
    support: float = 1.0
    """Below 1 for a shape that only just earned a fit, so that it enters smoothly."""

    @property
    def score(self) -> float:
        """By AIC."""
        return self.loglik - len(self.theta) + float(np.log(self.support + 1e-300))


@dataclass(frozen=True, eq=False)
class Importance:
    """Weighted parameter values that stand for one shape's posterior."""

    theta: Floats
    weight: Floats
    log_evidence: float

    def moments(self) -> tuple[Floats, Floats]:
        centre = self.weight @ self.theta
        gap = self.theta - centre
        return centre, (gap.T * self.weight) @ gap

    def sigma_points(self) -> Floats:
        """A few equally likely values, which follow the moments smoothly.

        They lie in pairs along each axis. Beyond `MOST_AXES`, axes share a pair.
        """
        centre, covariance = self.moments()
        sd = np.sqrt(np.maximum(covariance.diagonal(), 1e-300))
        sizes, axes = np.linalg.eigh(covariance / sd / sd[:, None])
        root = (axes * np.sqrt(np.maximum(sizes, 0))) @ axes.T * sd
        pairs = min(len(centre), MOST_AXES)
        steps = (np.arange(len(centre)) % pairs == np.arange(pairs)[:, None]) @ root
        return np.asarray(centre + np.sqrt(pairs) * np.vstack([steps, -steps]))

    def four_points(self, shape: Shape) -> Floats:
        """They span the doubt about the narrowest part and about the elasticity.

        Among many units, no other doubt about the parameters moves a limit.
        """
        narrowest = np.log(shape.components(self.theta[:, 2:]).variance.min(axis=1))
        centre, steps = self.weight @ self.theta, []
        rest = np.column_stack(
            [self.theta - centre, narrowest - self.weight @ narrowest]
        )
        for axis in (-1, 1):
            z = rest[:, axis] / np.sqrt(self.weight @ rest[:, axis] ** 2 + 1e-300)
            steps.append((self.weight * z) @ rest)
            rest = rest - np.outer(z, steps[-1])
        return np.asarray(centre + np.sqrt(2) * np.kron([[1], [-1]], steps)[:, :-1])


def climb(shape: Shape, tables: PointBatch, starts: Floats) -> list[BestFit]:
    """The best mode of each table, from starts of shape (tables, starts, p)."""
    count, tries, size = starts.shape
    owner = np.repeat(np.arange(count), tries)
    beliefs = _Beliefs(shape, tables)

    def objective(theta: Floats, rows: Index) -> tuple[Floats, Floats, Floats]:
        which = owner[rows]
        parts = [
            _scores(shape, theta[block], tables.points.take(which[block]))
            for block in blocks(len(theta), 4 * tables.points.value.shape[1], least=1)
        ]
        value, gradient, information = map(np.concatenate, zip(*parts, strict=True))
        slope, bend = beliefs.derivatives(theta, which)
        information[:, np.arange(size), np.arange(size)] += bend
        value += beliefs.log_density(theta[:, None], which)[:, 0]
        return value, gradient + slope, -information

    found = maximise(
        objective, starts.reshape(-1, size), max_step=1.5, tolerance=0.02, iterations=60
    )
    height = np.nan_to_num(found.value, nan=-np.inf).reshape(count, tries)
    # Of starts that reach the same height the first wins, whatever the rounding.
    level = height >= height.max(axis=1, keepdims=True) - 0.05
    best = np.arange(count) * tries + level.argmax(axis=1)
    theta = found.theta[best]
    loglik = found.value[best] - beliefs.log_density(theta[:, None], owner[best])[:, 0]
    return [
        BestFit(shape, *row)
        for row in zip(theta, -found.hessian[best], loglik.tolist(), strict=True)
    ]


def explore(modes: list[BestFit], tables: PointBatch) -> list[Importance]:
    """Adaptive importance sampling around each table's mode of one shape.

    The same base points serve every table, so the answer depends on its data alone.
    """
    shape, every = modes[0].shape, np.arange(len(modes))
    beliefs = _Beliefs(shape, tables)
    centre = np.array([mode.theta for mode in modes])[:, None]
    curvature = np.array([mode.curvature for mode in modes])
    size = centre.shape[-1]
    unit = curvature.diagonal(0, 1, 2)[:, None] ** -0.5
    scaled = curvature * unit * unit.mT + 1e-10 * np.eye(size)
    root = np.linalg.inv(np.linalg.cholesky(scaled)) * unit

    def height(z: Floats) -> Floats:
        theta = centre + z @ root
        with np.errstate(all="ignore"):
            total = _logliks(shape, theta, tables.points)
        total += beliefs.log_density(theta, every)
        return np.where(np.isfinite(total), total, -np.inf)

    base = _base_points(beliefs.signed)
    first = np.broadcast_to(base[0], (len(modes), *base[0].shape))
    heights = height(first)
    weight = _weigh(heights - _log_proposal(first))[0][..., None]
    effective = 1 / (weight**2).sum(axis=1, keepdims=True)
    trust = effective / (effective + size + 2)
    mean = weight.mT @ first
    spread = (weight * (first - mean)).mT @ (first - mean)
    stretch = np.linalg.cholesky(trust * spread + (1 - trust) * np.eye(size)).mT
    second = mean + base[1] @ stretch

    z = np.concatenate([first, second], axis=1)
    moved = _log_proposal((z - mean) @ np.linalg.inv(stretch)) - _log_volume(stretch)
    proposal = np.logaddexp(_log_proposal(z), moved) - np.log(2) - _log_volume(root)
    weight, evidence = _weigh(np.hstack([heights, height(second)]) - proposal)
    rows = zip(centre + z @ root, weight, weight > 1e-9, evidence.tolist(), strict=True)
    return [
        Importance(theta[alive], w[alive], total) for theta, w, alive, total in rows
    ]


class _Beliefs:
    """The prior of a shape's parameters, for each table."""

    def __init__(self, shape: Shape, tables: PointBatch) -> None:
        rows = (LOCATION, ELASTICITY, *shape.beliefs)
        self.a, self.b, centre, scale, noise, _ = np.array(rows).T
        self.signed = tuple(row.signed for row in rows)
        self.centre = centre + noise * tables.log_noise[:, None]
        self.scale = np.tile(scale, (len(self.centre), 1))
        self.scale[:, :2] = tables.belief_scales
        log_beta = sum(lgamma(r.a) + lgamma(r.b) - lgamma(r.a + r.b) for r in rows)
        self.constant = log_beta + np.log(self.scale).sum(axis=1, keepdims=True)

    def log_density(self, theta: Floats, which: Ints) -> Floats:
        x = (theta - self.centre[which, None]) / self.scale[which, None]
        kernel = x @ self.a - np.logaddexp(0, x) @ (self.a + self.b)
        density: Floats = kernel - self.constant[which]
        return density

    def derivatives(self, theta: Floats, which: Ints) -> tuple[Floats, Floats]:
        scale = self.scale[which]
        share = 0.5 + 0.5 * np.tanh((theta - self.centre[which]) / (2 * scale))
        slope = self.a - (self.a + self.b) * share
        # Where the belief holds a variance off zero, the likelihood bends by as much
        # as it slopes, which its outer product of scores does not show.
        bend = (self.a + self.b) * share * (1 - share) + np.abs(slope)
        return slope / scale, bend / scale**2


def _scores(
    shape: Shape, theta: Floats, points: Points
) -> tuple[Floats, Floats, Floats]:
    """Log-likelihood, gradient and outer-product information; a table a row."""
    size = theta.shape[1]
    steps = NUDGE * np.eye(size - 2)
    nudged = theta[:, None, 2:] + np.vstack([np.zeros(size - 2), steps, -steps])
    log_weight, offset, variance = shape.components(nudged)
    stacked = np.concatenate([log_weight, offset, np.log(variance)], axis=-1)
    jacobian = (stacked[:, 1 : size - 1] - stacked[:, size - 1 :]) / (2 * NUDGE)
    log_weight, offset, variance = (
        values[:, 0, :, None] for values in (log_weight, offset, variance)
    )

    scale = np.exp(theta[:, 1:2] * points.imprecision)[:, None]
    spread = variance * scale**2
    precision = 1 / (spread + points.noise[:, None])
    gap = (points.value - theta[:, :1])[:, None] - offset * scale
    pull = gap * precision
    square = gap * pull
    share = log_weight + 0.5 * (np.log(precision) - square)
    top = share.max(axis=1, keepdims=True)
    share = np.exp(np.maximum(share - top, -300))
    total = share.sum(axis=1, keepdims=True)
    share /= total
    value = np.vecdot((top + np.log(total))[:, 0] - HALF_LOG_TWO_PI, points.tally)

    pull *= share
    by_offset = pull * scale
    by_variance = 0.5 * share * spread * precision * (square - 1)
    score = np.empty((len(theta), size, gap.shape[-1]))
    score[:, 0] = pull.sum(axis=1)
    score[:, 1] = (by_offset * offset + 2 * by_variance).sum(axis=1)
    score[:, 1] *= points.imprecision
    score[:, 2:] = jacobian @ np.concatenate([share, by_offset, by_variance], axis=1)
    # A far outlier's squared score overstates its curvature, and would stall the fit.
    damped = points.tally / np.maximum(1, (share * square).sum(axis=1) / 12)
    gradient = np.vecdot(score, points.tally[:, None])
    return value, gradient, (score * damped[:, None]) @ score.mT


def _logliks(shape: Shape, theta: Floats, points: Points) -> Floats:
    """The log-likelihood at parameters of shape (tables, draws, p)."""
    log_weight, offset, variance = shape.components(theta[..., 2:])
    weight = np.exp(log_weight - HALF_LOG_TWO_PI)
    totals = np.empty(theta.shape[:2])
    for table in range(len(theta)):
        value, noise, imprecision, count = (values[table] for values in points)
        for block in blocks(theta.shape[1], len(value), least=1):
            rows = table, block
            # Dividing the data by each unit's scale leaves the components fixed.
            shrink = np.exp(-theta[rows][:, 1:2] * imprecision)
            gap, slope_error = (value - theta[rows][:, :1]) * shrink, noise * shrink**2
            density = np.zeros(gap.shape)
            for k in range(weight.shape[-1]):
                precision = 1 / (slope_error + variance[rows][:, k, None])
                term = gap - offset[rows][:, k, None]
                term *= term
                term *= precision
                term *= -0.5
                np.exp(np.maximum(term, -600, out=term), out=term)
                term *= np.sqrt(precision, out=precision)
                term *= weight[rows][:, k, None]
                density += term
            totals[rows] = np.log(density * shrink) @ count
    return totals


@cache
def _base_points(signed: tuple[bool, ...]) -> Floats:
    """Two rounds of multivariate t points, from a lattice that fills the cube evenly.

    With each come its opposite and their mirror images, so that values of the other
    sign get the mirrored answer.
    """
    size, ratio = len(signed) + 1, 2.0
    for _ in range(50):
        ratio = (1 + ratio) ** (1 / (size + 1))
    steps = np.arange(1, PROPOSALS // 2 + 1).reshape(2, -1, 1)
    uniform = (0.5 + steps * ratio ** -np.arange(1, size + 1)) % 1
    radius = np.sqrt(PROPOSAL_DF / chdtri(PROPOSAL_DF, uniform[..., :1]))
    points = ndtri(uniform[..., 1:]) * radius
    points = np.concatenate([points, np.where(signed, -points, points)], axis=1)
    return np.concatenate([points, -points], axis=1)


def _log_proposal(z: Floats) -> Floats:
    size, df = z.shape[-1], PROPOSAL_DF
    constant = lgamma((df + size) / 2) - lgamma(df / 2) - size / 2 * np.log(df * np.pi)
    density: Floats = constant - (df + size) / 2 * np.log1p(np.vecdot(z, z) / df)
    return density


def _log_volume(triangle: Floats) -> Floats:
    volume: Floats = np.log(triangle.diagonal(0, 1, 2)).sum(axis=1, keepdims=True)
    return volume


def _weigh(log_ratio: Floats) -> tuple[Floats, Floats]:
    """Weights truncated as in Ionides (2008), and the log of their mean."""
    top = log_ratio.max(axis=1, keepdims=True)
    ratio = np.exp(log_ratio - top)
    mean = ratio.mean(axis=1, keepdims=True)
    ratio = np.minimum(ratio, np.sqrt(ratio.shape[1]) * mean)
    return ratio / ratio.sum(axis=1, keepdims=True), (top + np.log(mean))[:, 0]
