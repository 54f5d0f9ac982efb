"""The uncertainty around one shape's mode, by importance sampling."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from math import lgamma
from typing import Any

import numpy as np
from scipy.special import chdtri, ndtri

from shrinkset.arrays import Floats
from shrinkset.numerics.batches import tiles
from shrinkset.shrinkage.engines.mixtures.beliefs import Beliefs, all_beliefs
from shrinkset.shrinkage.engines.mixtures.fitting import BestFit, PointBatch
from shrinkset.shrinkage.engines.mixtures.points import Points
from shrinkset.shrinkage.priors.shapes import (
    Shape,
)

FAINTEST, FAINT = -75.0, -15.0
"""Single precision holds log-densities down to the first. A point whose own is below
the second at the mode is lifted to it."""
SINGLE_UP_TO = 20_000
"""A point's rounding counts for all of its units: at 52,000, limits moved 1e-4 SD."""
PROPOSALS = 192
PROPOSAL_DF = 8
MOST_AXES = 6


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


def explore(modes: list[BestFit], tables: PointBatch) -> list[Importance]:
    """Adaptive importance sampling around each table's mode of one shape.

    The same base points serve every table, so the answer depends on its data alone.
    """
    shape, kind = modes[0].shape, np.zeros(len(modes), np.intp)
    beliefs = Beliefs.of([shape], kind, tables.log_noise, tables.belief_scales)
    centre = np.array([mode.theta for mode in modes])[:, None]
    curvature = np.array([mode.curvature for mode in modes])
    size = centre.shape[-1]
    unit = curvature.diagonal(0, 1, 2)[:, None] ** -0.5
    scaled = curvature * unit * unit.mT + 1e-10 * np.eye(size)
    root = np.linalg.inv(np.linalg.cholesky(scaled)) * unit

    logliks = _loglik_near(shape, centre[:, 0], tables.points)

    def height(z: Floats) -> Floats:
        theta = centre + z @ root
        with np.errstate(all="ignore"):
            total = logliks(theta)
        total += beliefs.log_density(theta)
        return np.where(np.isfinite(total), total, -np.inf)

    base = _base_points(tuple(b.signed for b in all_beliefs(shape)))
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


def _loglik_near(
    shape: Shape, mode: Floats, points: Points
) -> Callable[[Floats], Floats]:
    """The log-likelihood at parameters of shape (tables, draws, p), near each mode.

    It only weighs the draws, so single precision serves all but large tables.
    """
    many = points.tally.sum(axis=1).max() > SINGLE_UP_TO
    kind: Any = np.float64 if many else np.float32
    centred = points.value - mode[:, :1]
    logs, offset, variance = (v[..., None] for v in shape.components(mode[:, 2:]))
    scale = np.exp(mode[:, 1:2] * points.imprecision)[:, None]
    total = variance * scale**2 + points.noise[:, None]
    logs = logs - 0.5 * (centred[:, None] - offset * scale) ** 2 / total
    lift = np.maximum(FAINT - logs.max(axis=1), 0).astype(kind)
    constant = np.vecdot(lift.astype(float) + np.log(np.pi) / 2, points.tally)[:, None]
    # Each is multiplied by a draw's coefficients: products beat NumPy's broadcasting.
    fixed = np.stack([centred.clip(-1e15, 1e15), 1 + 0 * centred], 1).astype(kind)
    noise = (2 * points.noise).clip(1e-30, 1e30).astype(kind)[:, None]
    imprecision, size = points.imprecision.astype(kind)[:, None], total[0].size

    def logliks(theta: Floats) -> Floats:
        log_weight, offset, variance = shape.components(theta[..., 2:])
        weight = np.exp(log_weight).astype(kind)
        to_gap, to_total = np.ones((2, *offset.shape, 2), kind)
        to_gap[..., 1], to_total[..., 1] = -offset, 2 * variance
        to_value = np.ones((*theta.shape[:2], 2), kind)
        to_value[..., 1] = mode[:, :1] - theta[..., 0]
        elasticity, totals = -theta[..., 1:2].astype(kind), np.empty(theta.shape[:2])
        for tile in tiles(len(mode), theta.shape[1], size // 2, least=1):
            # Dividing the data by each unit's scale leaves the components fixed.
            own = tile[0]
            shrink = np.exp(elasticity[tile] * imprecision[own])
            data = np.ones((2, *shrink.shape), kind)
            rows = data.transpose(1, 2, 0, 3)
            np.multiply(to_value[tile] @ fixed[own], shrink, out=data[0])
            term = to_gap[tile] @ rows
            np.multiply(noise[own] * shrink, shrink, out=data[0])
            precision = to_total[tile] @ rows
            np.divide(-1, precision, out=precision)
            term *= term
            term *= precision
            if lift[own].any():
                term += lift[own, None, None]
            np.exp(term.clip(FAINTEST, -FAINTEST / 2, out=term), out=term)
            term *= np.sqrt(np.negative(precision, out=precision), out=precision)
            # A matrix product would round each point by its place in the table.
            shrink *= np.einsum("tdk,tdkm->tdm", weight[tile], term)
            logs = np.log(shrink + np.finfo(kind).tiny).astype(float)
            totals[tile] = np.matvec(logs, points.tally[own])
        return np.asarray(totals - constant)

    return logliks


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
