"""A batch of tables on a common, well-conditioned scale."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from shrinkset.arrays import Bools, Floats, Ints
from shrinkset.numerics.batches import blocks, pad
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
    x: Floats
    """Shape (tables or 1, p, units)."""
    scale: Floats
    shift: Floats

    @property
    def p(self) -> int:
        return int(self.x.shape[1])

    @property
    def known(self) -> Bools:
        """Units whose standard error is zero."""
        return self.variance <= 2 / SE_RANGE**2

    def part(self, units: slice | Ints) -> Data:
        return Data(
            self.y[:, units],
            self.variance[:, units],
            self.x[:, :, units],
            self.scale,
            self.shift,
        )

    def table(self, index: int, count: int | None = None) -> Data:
        """One table alone, cut to its own `count` units."""

        def one(values: Floats) -> Floats:
            return values if len(values) == 1 else values[index : index + 1]

        arrays = (self.y, self.variance, self.x, self.scale, self.shift)
        return Data(*map(one, arrays)).part(slice(count))

    def blocks(self, depth: int = 1) -> Iterator[slice]:
        """Ranges of units whose work, `depth` values a unit, stays in the cache."""
        tables, units = self.y.shape
        return blocks(units, tables * depth)

    def with_truth(self, truth: Floats, noise: Floats) -> Data:
        """This design again, observing `truth` with standard normal `noise`."""
        seen = np.isfinite(self.variance)
        sd = np.sqrt(np.where(seen, self.variance, 0))
        return replace(self, y=truth * seen + sd * noise)

    def canonical_order(self) -> Ints:
        """Ranks of one table's units, which deal out random numbers in any order."""
        keys = np.round([*self.x[0], self.y[0]], 6)
        return np.argsort(np.lexsort([*keys, self.variance[0]]))


def standardise(y: Floats, se: Floats, x: Floats) -> Data:
    """Take out a first regression, so that sums of squares lose no digits.

    `se` is infinite and `y` is 0 where there is no observation.
    """
    p = x.shape[1]
    scale = _reference_se(se, p)
    variance = se / scale[:, None]
    np.maximum(variance, 1 / SE_RANGE, out=variance)
    unseen = np.isinf(se)
    np.minimum(variance, SE_RANGE, out=variance)[unseen] = np.inf
    np.square(variance, out=variance)
    data = Data(y, variance, x, scale, np.zeros(x.shape[:2]))
    gram, cross = np.zeros((len(y), p, p)), np.zeros((len(y), p, 1))
    for units in data.blocks(p or 1):
        weighted = x[..., units] / (variance[:, None, units] + 1)
        gram += weighted @ x[..., units].mT
        cross += weighted @ y[:, units, None]
    if p > 1:
        # Any shift will do, so a singular table is left for the job to refuse.
        diagonal = gram.reshape(len(y), -1)[:, :: p + 1]
        diagonal += 1e-15 * p * np.maximum.reduce(diagonal, axis=1, keepdims=True)
    shift = np.asarray(np.linalg.solve(gram, cross)[..., 0], dtype=float)
    residual = np.einsum("tj,tju->tu", -shift, x)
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
    x = [table.design.matrix.T for table in tables]
    return standardise(pad(y, 0), pad(se, np.inf), pad(x, 0))


def _observations(table: Evidence) -> tuple[Floats, Floats]:
    y, se = table.likelihood.working()
    if table.design.known_mean is not None:
        y = y - table.design.known_mean
    if (missing := np.isnan(se)).any():
        return np.where(missing, 0, y), np.where(missing, np.inf, se)
    return y, se
