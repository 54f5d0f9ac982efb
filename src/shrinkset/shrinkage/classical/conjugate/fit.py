"""A batch of tables under one method. Each part is computed on first use."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shrinkset.arrays import Bools, Floats, Ints
from shrinkset.laws.conjugate.base import QuadraticFamily
from shrinkset.laws.conjugate.law import Conjugate
from shrinkset.laws.conjugate.poisson import PoissonMeans, Rates
from shrinkset.numerics.batches import blocks
from shrinkset.shrinkage.classical.conjugate.batch import CountBatch, make_batch
from shrinkset.shrinkage.classical.conjugate.marginal import (
    NO_SPREAD,
    Penalised,
    full_log_likelihood,
)
from shrinkset.shrinkage.classical.conjugate.modes import (
    Summit,
    find_peak,
    line_at,
    line_at_peak,
    maximum_likelihood,
    peaks_at_no_spread,
)
from shrinkset.shrinkage.classical.conjugate.moments import mark_separated, moments
from shrinkset.shrinkage.classical.conjugate.nodes import posterior_nodes, with_skew
from shrinkset.shrinkage.classical.conjugate.parameters import (
    Counts,
    Line,
    Nodes,
    single_node,
)
from shrinkset.shrinkage.method import Method

# A concentration this near its least value, as a share of a wide prior's, is at it.
AT_WEAKEST = 1e-5
# Equal rows are merged in a table of this many, if a sample of as many has repeats.
MERGE_FROM = 2_000
# From so many rows, those with one count share their mean size while the posterior of
# the prior is found, in cells of this many standard errors. That takes about a part in
# 20,000 from the noise; each unit's posterior uses its own size.
POOL_FROM, POOL_CELL = 20_000, 0.025


@dataclass(frozen=True, eq=False)
class ConjugateFit:
    family: QuadraticFamily
    tables: Counts
    method: Method
    repeats: Floats | None = None
    """How many units each row stands for, where equal rows were merged."""

    @cached_property
    def batch(self) -> CountBatch:
        return mark_separated(make_batch(self.family, self.tables, self.repeats))

    @property
    def pooled(self) -> ConjugateFit:
        """The same table in fewer rows, if it is long."""
        return self._pooled or self

    @cached_property
    def _pooled(self) -> ConjugateFit | None:
        found = _pool_sizes(self.family, self.tables, self.repeats)
        return found and ConjugateFit(self.family, found[0], self.method, found[1])

    @property
    def _known(self) -> Floats | None:
        known = self.method.concentration
        return None if known is None else self.batch.spread(np.asarray(known))

    @cached_property
    def _peak(self) -> Summit:
        return find_peak(self.pooled.batch, adjusted=True)

    @cached_property
    def line(self) -> Line:
        """The estimate of the prior."""
        batch, estimator, known = self.batch, self.method.estimator, self._known
        if estimator == "moments":
            return moments(batch, known)
        penalty = Penalised.SEPARATED if estimator == "ml" else Penalised.ALL
        if known is not None:
            return line_at(batch, known, penalty)
        if estimator == "ml":
            return maximum_likelihood(batch)
        return line_at_peak(batch, self._peak, penalty)

    @cached_property
    def alike(self) -> Bools:
        """Tables whose estimate is the limit in which units do not differ."""
        limit = self.batch.spread(self.line.concentration) > NO_SPREAD - 1
        return limit & (self.method.concentration is None)

    @cached_property
    def weakest(self) -> Bools:
        """Tables whose estimate is the other limit, the widest prior of the family."""
        excess = self.line.concentration - self.family.weakest
        limit = excess < AT_WEAKEST * self.batch.scale
        return limit & (self.method.concentration is None)

    @cached_property
    def underdispersed(self) -> Bools:
        """Tables whose likelihood, unlike their estimate, peaks at no spread."""
        if self.method.estimator != "adjusted" or self.method.concentration is not None:
            return np.zeros(len(self.batch), dtype=bool)
        return peaks_at_no_spread(self.pooled.batch, self._peak)

    @cached_property
    def unsettled(self) -> Bools:
        """Tables whose estimate, or whose posterior's peak, was not reached."""
        # The weakest prior lies at infinity, and has a note of its own.
        settled = self.line.settled | self.weakest
        if self.method.interval == "calibrated" and self.method.concentration is None:
            settled &= self._peak.settled
        return ~settled

    @cached_property
    def loglik(self) -> Floats:
        return full_log_likelihood(self.batch, self.line)

    @cached_property
    def nodes(self) -> Nodes:
        if (known := self._known) is not None:
            line = line_at(self.batch, known, Penalised.ALL)
            return with_skew(self.batch, single_node(line))
        return posterior_nodes(self.pooled.batch, self._peak)

    @cached_property
    def resamples(self) -> list[Nodes]:
        return [self._resample(index) for index in range(len(self.tables.size))]

    def _resample(self, index: int) -> Nodes:
        """Priors refitted to tables drawn from the fitted one."""
        rng, lines = np.random.default_rng(self.method.seed), []
        for tables in self._simulate(index, self.method.draws, rng):
            if len(
                usable := np.flatnonzero(identified(self.family, tables, self.method))
            ):
                lines.append(
                    ConjugateFit(self.family, tables.part(usable), self.method).line
                )
        if not lines:
            return self.nodes.take(slice(index, index + 1))
        line = Line(*(np.concatenate(part)[None] for part in zip(*lines, strict=True)))
        weight = np.full(line.concentration.shape, 1 / line.concentration.size)
        return Nodes(weight, line._replace(covariance=0 * line.covariance))

    def _simulate(
        self, index: int, tables: int, rng: np.random.Generator
    ) -> Iterator[Counts]:
        """Batches of data for one table's observed units."""
        family, own = self.family, slice(index, index + 1)
        design, line = self.tables.part(own), self.line.take(own)
        mean = family.mean(design.link(line.beta))[0] + 0 * design.size[0]
        # Random numbers go to units in an order that the rows' order does not change.
        order = np.lexsort((mean.astype(np.float32), design.size[0]))
        order = np.repeat(order, self.batch.weight[index, order].astype(np.intp))
        design, mean = design.part(slice(None), order), mean[order]
        strength = family.strength(line.concentration, mean)
        prior = Conjugate(family, mean * strength, strength + 0 * mean)
        for block in blocks(tables, len(order), least=1):
            count = block.stop - block.start
            truth = (
                np.tile(mean, (count, 1))
                if self.alike[index]
                else prior.draw(rng, count)
            )
            yield design.with_totals(family.draw_total(rng, truth, design.size))


def identified(family: QuadraticFamily, tables: Counts, method: Method) -> Bools:
    """Tables whose counts say something of the spread between units."""
    total, size = tables.total, tables.size
    if method.concentration is not None or not family.discrete:
        return np.ones(len(size), dtype=bool)
    informative = (total > 0).any(axis=1)
    if family.high == 1:
        informative &= (total < size).any(axis=1) & (size > 1).any(axis=1)
    return np.asarray(informative)


def fit_totals(
    family: QuadraticFamily, tables: Counts, method: Method
) -> tuple[ConjugateFit, Ints | None]:
    """The fit and, if the one table's equal rows were merged, the row of each unit."""
    if family == PoissonMeans() and tables.p == 1 and method.concentration is None:
        # One model, written two ways: give both the same answer.
        family = Rates()
    if len(tables.size) == 1 and (merged := _merge_equal_rows(tables)):
        return ConjugateFit(family, merged[0], method, merged[1]), merged[2]
    return ConjugateFit(family, tables, method), None


def _merge_equal_rows(tables: Counts) -> tuple[Counts, Floats, Ints] | None:
    """Distinct rows, how often each occurs, and which of them each unit is."""
    count = tables.size.shape[1]
    if count < MERGE_FROM or tables.p > 1:
        return None
    if tables.offset is not None and np.ptp(tables.offset):
        return None
    pairs = tables.size[0] + 1j * tables.total[0]
    sample = pairs[:: count // MERGE_FROM]
    if len(np.unique(sample)) > 0.99 * len(sample):
        return None
    _, first, inverse, repeats = np.unique(pairs, True, True, True)
    return tables.part(slice(None), first), repeats[None].astype(float), inverse


def widest_size_cell(logs: Floats) -> float:
    """Cells that hid much of the sizes' spread would fake a trend with size."""
    return max(float(logs.std()) / 8, 1e-6)


def _pool_sizes(
    family: QuadraticFamily, tables: Counts, repeats: Floats | None
) -> tuple[Counts, Floats] | None:
    """Rows, and how many units each stands for."""
    count, units = tables.size.shape
    if count > 1 or units < POOL_FROM or tables.p != 1 or not family.discrete:
        return None
    seen = tables.size[0] > 0
    total, size = tables.total[0, seen], tables.size[0, seen]
    # Sizes of proportions are told apart by their failures, so that 100% stays exact.
    rest = size - total * (family.high == 1)
    width = np.minimum(POOL_CELL / np.sqrt(1 + total), widest_size_cell(np.log(size)))
    cell = np.log(np.maximum(rest, 1e-300)) // width
    order = np.lexsort((cell, total))
    new = np.append(True, (np.diff(total[order]) != 0) | (np.diff(cell[order]) != 0))
    first, row = order[new], np.empty_like(order)
    row[order] = new.cumsum() - 1
    weight = np.ones(len(row)) if repeats is None else repeats[0, seen]
    tally = np.bincount(row, weight)[None].astype(float)
    total = total[None, first]
    size = np.bincount(row, weight * rest) / tally + total * (family.high == 1)
    return Counts(total, size, np.ones((1, *size.shape)), None), tally
