"""Many tables of one family, padded to one length and ready to fit."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from shrinkset.arrays import Bools, Floats, Index, Ints
from shrinkset.numerics.stirling import Curve
from shrinkset.shrinkage.conjugate.families.base import Family, saturating

BLOCK_CELLS = 12_000


class Tables(NamedTuple):
    """Tables along the first axis and units along the last.

    A unit without an observation, and padding, has total and size zero.
    """

    total: Floats
    size: Floats
    x: Floats
    """Shape (tables, p, units): an intercept, then orthonormal columns."""
    offset: Floats | None
    """The link of the prior mean where that is known, and then p = 0."""

    @property
    def p(self) -> int:
        return int(self.x.shape[1])

    def part(self, tables: Index, units: Index = slice(None)) -> Tables:
        """One of the two must be a slice."""
        offset = None if self.offset is None else self.offset[tables, units]
        return Tables(
            self.total[tables, units],
            self.size[tables, units],
            self.x[tables, :, units],
            offset,
        )

    def link(self, beta: Floats) -> Floats:
        """Each unit's prior mean on the link scale; one column if they share it."""
        if self.offset is not None:
            return self.offset
        return beta if self.p == 1 else (beta[:, None] @ self.x)[:, 0]

    def link_variance(self, covariance: Floats) -> Floats:
        if self.p <= 1:
            return np.asarray(covariance.sum(axis=(1, 2)))[:, None]
        variance: Floats = np.einsum("gpm,gpm->gm", covariance @ self.x, self.x)
        return np.maximum(variance, 0)

    def with_totals(self, total: Floats) -> Tables:
        """One table's design, with each row of `total` for its data."""

        def repeat(values: Floats) -> Floats:
            return np.broadcast_to(values, (len(total), *values.shape[1:]))

        offset = None if self.offset is None else repeat(self.offset)
        return Tables(total, repeat(self.size), repeat(self.x), offset)


def blocks(tables: int, units: int) -> Iterator[tuple[slice, slice]]:
    """Ranges of tables and units whose work stays in the cache."""
    height = max(BLOCK_CELLS // max(units, 1), 1)
    for top in range(0, tables, height):
        for left in range(0, units, BLOCK_CELLS):
            yield slice(top, top + height), slice(left, left + BLOCK_CELLS)


@dataclass(frozen=True, eq=False)
class Batch:
    """What the likelihood needs. The spread is t, where the prior's concentration
    is `family.weakest + scale * exp(t)`, so t has no unit of measure.
    """

    family: Family
    tables: Tables
    """Rows of weight zero hold harmless stand-ins."""
    weight: Floats
    """How many units each row stands for."""
    leverage: Floats
    """Of all those units together."""
    pooled: Floats
    scale: Floats
    largest: Floats
    """The largest total in each table."""
    separated: Bools | None = None
    """Rows that a coefficient fits exactly, by going to infinity."""

    def __len__(self) -> int:
        return len(self.weight)

    def part(self, tables: Index, units: slice = slice(None)) -> Batch:
        return Batch(
            self.family,
            self.tables.part(tables, units),
            self.weight[tables, units],
            self.leverage[tables, units],
            self.pooled[tables],
            self.scale[tables],
            self.largest[tables],
            None if self.separated is None else self.separated[tables, units],
        )

    def pieces(self, which: Ints) -> Iterator[tuple[slice, Batch]]:
        """The tables `which`, a block at a time, each with its place in `which`."""
        for place, units in blocks(len(which), self.weight.shape[1]):
            chosen = which[place]
            in_order = len(chosen) == 1 or (np.diff(chosen) == 1).all()
            tables = slice(chosen[0], chosen[-1] + 1) if in_order else chosen
            yield place, self.part(tables, units)

    def concentration(self, t: Floats) -> Floats:
        return self.family.weakest + self.scale * np.exp(t)

    def spread(self, concentration: Floats) -> Floats:
        return np.log((concentration - self.family.weakest) / self.scale)

    @property
    def precision(self) -> Floats:
        """The concentration that would shrink each unit halfway."""
        size = self.tables.size
        return size * self.pooled[:, None] if self.family.shares_shape else size

    @property
    def has_separated(self) -> Bools:
        if self.separated is None:
            return np.zeros(len(self), dtype=bool)
        return np.asarray(self.separated.any(axis=1))

    def link_prior(self, eta: Floats) -> Curve:
        """Twice the log prior of each unit's link: Jeffreys', made proper for rates.

        Under a wide prior with a shared shape, the likelihood hardly objects to an
        expected count far above any that was seen, so this prior does.
        """
        prior = self.family.jeffreys(eta, self.tables.size, self.pooled[:, None])
        if not self.family.shares_shape:
            return prior
        cap = saturating((1 + self.largest[:, None]) / (self.tables.size * np.exp(eta)))
        return Curve(
            prior.value + cap.value, prior.slope - cap.slope, prior.bend + cap.bend
        )

    def thinned(self, beta: Floats, step: int) -> Batch:
        """Every so many units, with the regression held but for its level."""
        part = self.part(slice(None), slice(None, None, step))
        if self.tables.p <= 1:
            return replace(part, weight=part.weight * step)
        tables = part.tables._replace(
            x=part.tables.x[:, :0], offset=part.tables.link(beta)
        )
        return replace(part, tables=tables, weight=part.weight * step)


def make_batch(family: Family, tables: Tables, repeats: Floats | None = None) -> Batch:
    seen = tables.size > 0
    weight = np.where(seen, 1.0 if repeats is None else repeats, 0.0)
    total, size = np.vecdot(weight, tables.total), np.vecdot(weight, tables.size)
    if family.discrete:
        # Half an event keeps the pooled mean inside its range.
        total, size = total + 0.5, size + (family.high == 1)
    pooled, largest = total / size, tables.total.max(axis=1)
    if not seen.all():
        typical = (size / weight.sum(axis=1))[:, None]
        tables = Tables(
            np.where(seen, tables.total, typical * pooled[:, None]),
            np.where(seen, tables.size, typical),
            tables.x * np.where(np.arange(tables.p)[:, None], seen[:, None], 1),
            None
            if tables.offset is None
            else np.where(seen, tables.offset, family.link(pooled)[:, None]),
        )
    leverage = np.einsum("gpm,gpm->gm", tables.x, tables.x)
    leverage *= weight / weight.sum(axis=1, keepdims=True)
    scale = family.wide_prior(pooled) / family.widest
    return Batch(family, tables, weight, leverage, pooled, scale, largest)
