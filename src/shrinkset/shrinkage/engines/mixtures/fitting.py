"""The modes of the shapes' marginal likelihoods."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from shrinkset.arrays import Floats, Index, Ints
from shrinkset.numerics.batches import blocks
from shrinkset.numerics.newton import maximise
from shrinkset.shrinkage.engines.mixtures.beliefs import Beliefs
from shrinkset.shrinkage.engines.mixtures.points import Points
from shrinkset.shrinkage.priors.shapes import (
    Shape,
)

HALF_LOG_TWO_PI = 0.5 * np.log(2 * np.pi)
PINNED = 1e-7
"""A scale of belief that holds a parameter at zero."""
NUDGE = 1e-3
DAMPING = (0.8, 2.0, 3.0)
"""Its factors after a rise and after a fall, and what a fall adds. For mixtures of
three normals and more, they cut 1,226 steps to 540."""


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


class Search(NamedTuple):
    """Where the search for one shape's modes begins, in some tables of a batch."""

    shape: Shape
    tables: Ints
    starts: Floats
    """Shape (tables, starts, p)."""

    @classmethod
    def alone(cls, shape: Shape, starts: ArrayLike) -> "Search":
        return cls(shape, np.zeros(1, np.intp), np.array([starts], dtype=float))


def climb(
    searches: Sequence[Search], tables: PointBatch, *, ridges: bool = False
) -> list[list[BestFit]]:
    """The best mode in each table of each search.

    All climb together, since a step for a small table costs little but its calls.
    With `ridges`, each step that fails damps the flat directions, as in Marquardt's
    method: along a curved ridge, plain steps overshoot half of the time.
    """
    owner = np.concatenate([s.tables.repeat(s.starts.shape[1]) for s in searches])
    sizes = [s.starts.shape[2] for s in searches]
    edges = np.cumsum([0, *(s.starts[..., 0].size for s in searches)])
    every, size = np.arange(len(owner)), max(sizes)
    starts = np.zeros((len(owner), size))
    for search, own, low, high in zip(searches, sizes, edges, edges[1:], strict=False):
        starts[low:high, :own] = search.starts.reshape(-1, own)
    shapes = [search.shape for search in searches]
    kind = np.arange(len(shapes)).repeat(np.diff(edges))
    beliefs = Beliefs.of(
        shapes, kind, tables.log_noise[owner], tables.belief_scales[owner]
    )

    damping, highest = np.zeros(len(owner)), np.full(len(owner), -np.inf)
    damping_at_highest = damping.copy()

    def damped(value: Floats, rows: Index) -> Floats:
        rose, (fading, growth, least) = value > highest[rows], DAMPING
        own = np.where(rose, fading * damping[rows], growth * damping[rows] + least)
        damping[rows], higher = own, every[rows][rose]
        highest[higher], damping_at_highest[higher] = value[rose], own[rose]
        return own[:, None]

    def objective(theta: Floats, rows: Index) -> tuple[Floats, Floats, Floats]:
        parts, depth = _nudged(shapes, every[rows].searchsorted(edges).tolist(), theta)
        which, pieces = owner[rows], []
        for block in blocks(len(theta), 8 * tables.points.value.shape[1], least=1):
            own = parts[block, ..., : depth[block].max()]
            pieces.append(_scores(theta[block], own, tables.points.take(which[block])))
        value, gradient, information = map(np.concatenate, zip(*pieces, strict=True))
        belief = beliefs.take(rows)
        slope, bend = belief.derivatives(theta)
        value += belief.log_density(theta[:, None])[:, 0]
        bend += damped(value, rows) if ridges else 0
        information.reshape(len(theta), -1)[:, :: size + 1] += bend
        return value, gradient + slope, -information

    found = maximise(objective, starts, max_step=1.5, tolerance=0.02, iterations=60)
    curvature = -found.hessian - damping_at_highest[:, None, None] * np.eye(size)
    heights = np.where(np.isnan(found.value), -np.inf, found.value)
    loglik = (found.value - beliefs.log_density(found.theta[:, None])[:, 0]).tolist()

    def best(search: Search, p: int, low: int, high: int) -> list[BestFit]:
        height = heights[low:high].reshape(search.starts.shape[:2])
        # Of starts that reach the same height the first wins, whatever the rounding.
        level = height >= height.max(axis=1, keepdims=True) - 0.05
        rows = np.arange(low, high, search.starts.shape[1]) + level.argmax(axis=1)
        theta, bend = found.theta[:, :p], curvature[:, :p, :p]
        return [BestFit(search.shape, theta[i], bend[i], loglik[i]) for i in rows]

    return list(map(best, searches, sizes, edges, edges[1:]))


@cache
def _nudges(size: int) -> Floats:
    """No step, and then a small one up and one down in each parameter."""
    steps = NUDGE * np.eye(size)
    return np.vstack([np.zeros(size), steps, -steps])


def _nudged(
    shapes: Sequence[Shape], edges: list[int], theta: Floats
) -> tuple[Floats, Ints]:
    """Each row's components at `_nudges`, and their number. Shapes end at `edges`.

    The axes are rows, nudges, the three fields with the variance as a log, and
    components. Spare components have no weight.
    """
    nudged, found = theta[:, None, 2:] + _nudges(theta.shape[1] - 2), []
    depth = np.empty(len(theta), np.intp)
    for shape, low, high in zip(shapes, edges, edges[1:], strict=False):
        if low < high:
            own = shape.components(nudged[low:high, :, : len(shape.beliefs)])
            depth[low:high] = own.offset.shape[-1]
            found.append((slice(low, high), own))
    parts = np.zeros((*nudged.shape[:2], 3, depth.max()))
    parts[:, :, 0] = -1e300
    for rows, (log_weight, offset, variance) in found:
        place = parts[rows, ..., : offset.shape[-1]]
        place[:, :, 0], place[:, :, 1] = log_weight, offset
        place[:, :, 2] = np.log(variance)
    return parts, depth


def _scores(
    theta: Floats, parts: Floats, points: Points
) -> tuple[Floats, Floats, Floats]:
    """Log-likelihood, gradient and outer-product information; a table a row."""
    size = theta.shape[1]
    jacobian = (parts[:, 1 : size - 1] - parts[:, size - 1 :]) / (2 * NUDGE)
    log_weight, offset, log_variance = parts[:, 0, ..., None].swapaxes(0, 1)

    scale = np.exp(theta[:, 1:2] * points.imprecision)[:, None]
    spread = np.exp(log_variance) * scale**2
    precision = 1 / (spread + points.noise[:, None])
    gap = (points.value - theta[:, :1])[:, None] - offset * scale
    pull = gap * precision
    square = gap * pull
    share = log_weight - 0.5 * square
    top = share.max(axis=1, keepdims=True)
    share -= top
    np.exp(np.maximum(share, -300, out=share), out=share)
    share *= np.sqrt(precision)
    total = share.sum(axis=1, keepdims=True)
    share /= total
    value = np.vecdot((top + np.log(total))[:, 0] - HALF_LOG_TWO_PI, points.tally)

    pull *= share
    by_offset = pull * scale
    square *= share
    by_variance = (square - share) * spread * precision
    by_variance *= 0.5
    score = np.empty((len(theta), size, gap.shape[-1]))
    score[:, 0] = pull.sum(axis=1)
    score[:, 1] = (offset.mT @ by_offset)[:, 0] + 2 * by_variance.sum(axis=1)
    score[:, 1] *= points.imprecision
    by_parts = np.concatenate([share, by_offset, by_variance], axis=1)
    score[:, 2:] = jacobian.reshape(len(theta), size - 2, -1) @ by_parts
    # A far outlier's squared score overstates its curvature, and would stall the fit.
    damped = points.tally / np.maximum(1, square.sum(axis=1) / 12)
    gradient = np.vecdot(score, points.tally[:, None])
    return value, gradient, (score * damped[:, None]) @ score.mT
