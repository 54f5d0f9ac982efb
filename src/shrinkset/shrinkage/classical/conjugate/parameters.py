"""Batches of tables, and values of the prior's parameters for each."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from shrinkset.arrays import Bools, Floats, Index
from shrinkset.numerics.batches import pad, tiles
from shrinkset.numerics.coded import (
    Coded,
    Regressors,
    of_tables,
    shortest_block,
    variance_along,
)
from shrinkset.shrinkage.design import Design, stacked
from shrinkset.shrinkage.likelihoods.totals import Totals


class Counts(NamedTuple):
    """Tables along the first axis and units along the last.

    A unit without an observation, and padding, has total and size zero.
    """

    total: Floats
    size: Floats
    x: Regressors
    """Shape (tables, p, units): an intercept, then orthonormal columns."""
    offset: Floats | None
    """The link of the prior mean where that is known, and then p = 0."""

    @classmethod
    def of(cls, likelihoods: Sequence[Totals], designs: Sequence[Design]) -> Counts:
        link = likelihoods[0].family.link
        means = [link(d.known_mean) for d in designs if d.known_mean is not None]
        return cls(
            pad([likelihood.total for likelihood in likelihoods], 0.0),
            pad([likelihood.size for likelihood in likelihoods], 0.0),
            stacked(designs),
            pad(means, 0) if means else None,
        )

    @property
    def p(self) -> int:
        return int(self.x.shape[-2])

    def part(self, tables: Index, units: Index = slice(None)) -> Counts:
        """One of the two must be a slice."""
        offset = None if self.offset is None else self.offset[tables, units]
        return Counts(
            self.total[tables, units],
            self.size[tables, units],
            of_tables(self.x, tables)[..., units],
            offset,
        )

    def tiles(self, count: int, depth: int) -> Iterator[tuple[slice, slice]]:
        """Blocks of `count` tables that are as long as these."""
        return tiles(count, self.size.shape[1], depth, shortest_block(self.x))

    def link(self, beta: Floats) -> Floats:
        """Each unit's prior mean on the link scale; one column if they share it."""
        if self.offset is not None:
            return self.offset
        return beta if self.p == 1 else (beta[:, None] @ self.x)[:, 0]

    def link_variance(self, covariance: Floats) -> Floats:
        if self.p <= 1:
            return np.asarray(covariance.sum(axis=(1, 2)))[:, None]
        return variance_along(self.x, covariance)

    def with_totals(self, total: Floats) -> Counts:
        """One table's design, with each row of `total` for its data."""

        def repeat(values: Floats) -> Floats:
            return np.broadcast_to(values, (len(total), *values.shape[1:]))

        offset = None if self.offset is None else repeat(self.offset)
        x = self.x if isinstance(self.x, Coded) else repeat(self.x)
        return Counts(total, repeat(self.size), x, offset)


class Line(NamedTuple):
    """For each table, a spread and the regression that goes with it."""

    concentration: Floats
    beta: Floats
    covariance: Floats
    settled: Bools
    """Whether the search for them converged."""

    def take(self, index: Index) -> Line:
        return Line._make(values[index] for values in self)


class Nodes(NamedTuple):
    """Shape (tables, nodes, ...)."""

    weight: Floats
    lines: Line
    skew: Floats | None = None
    """The coefficients' mean less their mode; NaN where that is too small to matter."""

    def take(self, index: Index) -> Nodes:
        skew = None if self.skew is None else self.skew[index]
        return Nodes(self.weight[index], self.lines.take(index), skew)

    def line(self, node: int) -> Line:
        return Line._make(values[:, node] for values in self.lines)


def single_node(line: Line) -> Nodes:
    weight = np.ones((len(line.beta), 1))
    return Nodes(weight, Line._make(values[:, None] for values in line))
