"""A batch of tables on a common, well-conditioned scale."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from shrinkset.arrays import Bools, Floats, Ints
from shrinkset.numerics.batches import pad
from shrinkset.numerics.coded import (
    Coded,
    Regressors,
    cross,
    gram,
    of_tables,
    unit_blocks,
    whole,
)
from shrinkset.shrinkage.design import stacked
from shrinkset.shrinkage.likelihoods.base import Evidence

# Standard errors further than this from the reference act as zero or infinite.
SE_RANGE = 1e30


@dataclass(frozen=True, eq=False)
class Data:
    """Tables along the first axis and units along the last.

    A unit's true value is `known_mean + x @ shift + scale * its value here`.
    Units with no observation, and padding, have y = 0 and infinite variance.
    """

    y: Floats
    variance: Floats
    """Shape (tables, units), or (1, units) if all tables share it."""
    x: Regressors
    """Shape (tables or 1, p, units)."""
    scale: Floats
    shift: Floats

    @property
    def p(self) -> int:
        return int(self.x.shape[-2])

    @property
    def known(self) -> Bools:
        """Units whose standard error is zero."""
        return self.variance <= 2 / SE_RANGE**2

    @property
    def columns(self) -> Regressors:
        """The first table's covariates, shape (p, units)."""
        return of_tables(self.x, 0)

    def part(self, units: slice | Ints) -> Data:
        return Data(
            self.y[:, units],
            self.variance[:, units],
            self.x[..., units],
            self.scale,
            self.shift,
        )

    def table(self, index: int, count: int | None = None) -> Data:
        """One table alone, cut to its own `count` units."""

        def one(values: Floats) -> Floats:
            return values if len(values) == 1 else values[index : index + 1]

        x = self.x if isinstance(self.x, Coded) else one(self.x)
        y, variance, *rest = map(one, (self.y, self.variance, self.scale, self.shift))
        return Data(y, variance, x, *rest).part(slice(count))

    def blocks(self, depth: int = 1) -> Iterator[slice]:
        """Ranges of units whose work, `depth` values a unit, stays in the cache."""
        return unit_blocks(self.x, len(self.y) * depth)

    def with_truth(self, truth: Floats, noise: Floats) -> Data:
        """This design again, observing `truth` with standard normal `noise`."""
        seen = np.isfinite(self.variance)
        sd = np.sqrt(np.where(seen, self.variance, 0))
        return replace(self, y=truth * seen + sd * noise)

    def canonical_order(self) -> Ints:
        """Ranks of one table's units, which deal out random numbers in any order."""
        keys = np.round([*whole(self.columns), self.y[0]], 6)
        return np.argsort(np.lexsort([*keys, self.variance[0]]))


def standardise(y: Floats, se: Floats, x: Regressors) -> Data:
    """Take out a first regression, so that sums of squares lose no digits.

    `se` is infinite and `y` is 0 where there is no observation.
    """
    p = x.shape[-2]
    scale = _reference_se(se, p)
    variance = se / scale[:, None]
    np.maximum(variance, 1 / SE_RANGE, out=variance)
    unseen = np.isinf(se)
    np.minimum(variance, SE_RANGE, out=variance)[unseen] = np.inf
    np.square(variance, out=variance)
    data = Data(y, variance, x, scale, np.zeros((len(y), p)))
    left, right = np.zeros((len(y), p, p)), np.zeros((len(y), p))
    for units in data.blocks(p or 1):
        weight = 1 / (variance[:, units] + 1)
        left += gram(x[..., units], weight)
        right += cross(x[..., units], weight * y[:, units])
    if p > 1:
        # Any shift will do, so a singular table is left for the job to refuse.
        diagonal = left.reshape(len(y), -1)[:, :: p + 1]
        diagonal += 1e-15 * p * np.maximum.reduce(diagonal, axis=1, keepdims=True)
    shift = np.asarray(np.linalg.solve(left, right[..., None])[..., 0], dtype=float)
    residual = (-shift[:, None] @ x)[:, 0]
    residual += y
    residual /= scale[:, None]
    residual[unseen] = 0
    return Data(residual, variance, x, scale, shift)


def _reference_se(se: Floats, p: int) -> Floats:
    """The smallest standard error that the regression cannot fit away.

    Unlike a mean or median, no number of nearly useless units can move it.
    """
    positive = np.where(se > 0, se, np.inf)
    rank = min(p + 1, se.shape[1] - 1)
    positive.partition(rank, axis=1)
    smallest = positive[:, : rank + 1]
    reference = np.where(np.isfinite(smallest), smallest, 0).max(axis=1)
    return np.where(reference > 0, reference, 1.0)


def stack(tables: Sequence[Evidence]) -> Data:
    """Tables with the same p, by their working estimates."""
    y, se = zip(*map(_observations, tables), strict=True)
    x = stacked([table.design for table in tables])
    return standardise(pad(y, 0), pad(se, np.inf), x)


def _observations(table: Evidence) -> tuple[Floats, Floats]:
    y, se = table.likelihood.working()
    if table.design.known_mean is not None:
        y = y - table.design.known_mean
    if (missing := np.isnan(se)).any():
        return np.where(missing, 0, y), np.where(missing, np.inf, se)
    return y, se
