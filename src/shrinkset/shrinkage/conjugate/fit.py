"""A batch of tables under one method. Each part is computed on first use."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shrinkset.arrays import Bools, Floats
from shrinkset.shrinkage.conjugate.batch import Batch, Tables, blocks, make_batch
from shrinkset.shrinkage.conjugate.families.base import Family
from shrinkset.shrinkage.conjugate.likelihood import (
    NO_SPREAD,
    Line,
    Penalty,
    full_log_likelihood,
)
from shrinkset.shrinkage.conjugate.method import Method
from shrinkset.shrinkage.conjugate.modes import (
    Peak,
    find_peak,
    line_at,
    line_at_peak,
    maximum_likelihood,
    peaks_at_no_spread,
)
from shrinkset.shrinkage.conjugate.moments import mark_separated, moments
from shrinkset.shrinkage.conjugate.nodes import (
    Nodes,
    posterior_nodes,
    single_node,
    with_skew,
)
from shrinkset.shrinkage.conjugate.posterior import (
    Law,
    limits,
    matched_law,
    unit_priors,
    update,
)
from shrinkset.shrinkage.model import Units

# A concentration this near its least value, as a share of a wide prior's, is at it.
AT_WEAKEST = 1e-5
SIMULATED_CELLS = 50_000
RESAMPLED_CELLS = 500_000


@dataclass(frozen=True, eq=False)
class Fit:
    family: Family
    tables: Tables
    method: Method
    repeats: Floats | None = None
    """How many units each row stands for, where equal rows were merged."""

    @cached_property
    def batch(self) -> Batch:
        return mark_separated(make_batch(self.family, self.tables, self.repeats))

    @property
    def _known(self) -> Floats | None:
        known = self.method.concentration
        return None if known is None else self.batch.spread(np.asarray(known))

    @cached_property
    def _peak(self) -> Peak:
        return find_peak(self.batch, adjusted=True)

    @cached_property
    def line(self) -> Line:
        """The estimate of the prior."""
        batch, estimator, known = self.batch, self.method.estimator, self._known
        if estimator == "moments":
            return moments(batch, known)
        penalty = Penalty.SEPARATED if estimator == "ml" else Penalty.ALL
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
        return peaks_at_no_spread(self.batch, self._peak)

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
            line = line_at(self.batch, known, Penalty.ALL)
            return with_skew(self.batch, single_node(line))
        return posterior_nodes(self.batch, self._peak)

    @cached_property
    def law(self) -> Law:
        """Each unit's posterior, whichever interval was asked for."""
        shape = self.tables.size.shape
        law = Law(*(np.empty(shape, kind) for kind in (float, float, float, bool)))
        for rows, columns in blocks(*shape):
            tables = self.tables.part(rows, columns)
            priors = unit_priors(self.family, tables, self.nodes.take(rows))
            found = matched_law(self.family, tables, priors)
            for whole, part in zip(law, found, strict=True):
                whole[rows, columns] = part
        return law

    @cached_property
    def units(self) -> Units:
        return self.evaluate(self.tables, self.method.interval)

    @cached_property
    def _resamples(self) -> list[Nodes]:
        return [self._resample(index) for index in range(len(self.tables.size))]

    def evaluate(
        self, tables: Tables, interval: str, index: int | None = None
    ) -> Units:
        """For rows of every table of the batch, or of the one at `index`."""
        units = Units(*(np.empty(tables.size.shape) for _ in Units._fields))
        for rows, columns in blocks(*tables.size.shape):
            own = rows if index is None else slice(index, index + 1)
            found = self._evaluate(tables.part(rows, columns), interval, own)
            for whole, part in zip(units, found, strict=True):
                whole[rows, columns] = part
        return units

    def _evaluate(self, tables: Tables, interval: str, own: slice) -> Units:
        family, level = self.family, self.method.level
        unit, seen = update(family, tables, self.line.take(own)), tables.size > 0
        found = np.empty((3, *seen.shape))
        unaided = seen & (interval in ("score", "direct"))
        if interval == "naive" and not tables.p:
            # The plug-in would be a point.
            unaided = seen & self.alike[own, None]
        if interval in ("naive", "bootstrap") and family.discrete:
            # So would that of a count of none, or of all.
            unaided = unaided | (seen & self.weakest[own, None])
        if not unaided.all():
            found = self._posterior_limits(tables, interval, own)
            # Only a law with almost all its mass at one end has its mean outside.
            np.minimum(found[0], unit.mean, out=found[0])
            np.maximum(found[1], unit.mean, out=found[1])
        if unaided.any():
            total, size = tables.total[unaided], tables.size[unaided]
            if interval == "score":
                centre = unit.mean[unaided]
                found[:2, unaided] = family.score_limits(centre, size, level)
                found[2, unaided] = np.sqrt(family.variance(centre) / size)
            else:
                found[:2, unaided] = family.direct_limits(total, size, level)
                found[2, unaided] = family.direct_sd(total, size)
        lower, upper, sd = found
        return Units(unit.mean, lower, upper, sd, unit.shrinkage, unit.prior_mean)

    def _posterior_limits(self, tables: Tables, interval: str, own: slice) -> Floats:
        family, level = self.family, self.method.level
        if interval == "bootstrap":
            found = np.empty((3, *tables.size.shape))
            for i, nodes in enumerate(self._resamples[own]):
                row, width = slice(i, i + 1), RESAMPLED_CELLS // nodes.weight.size + 1
                for left in range(0, tables.size.shape[1], width):
                    part = slice(left, left + width)
                    found[:, row, part] = limits(
                        family, tables.part(row, part), nodes, level
                    )
            return found
        if interval == "naive":
            # With no spread, only the prior mean's own error gives it any width.
            line = self.line.take(own)
            covariance = line.covariance * self.alike[own, None, None]
            nodes = single_node(line._replace(covariance=covariance))
        else:
            nodes = self.nodes.take(own)
        return np.array(limits(family, tables, nodes, level))

    def _resample(self, index: int) -> Nodes:
        """Priors refitted to tables drawn from the fitted one."""
        rng, lines = np.random.default_rng(self.method.seed), []
        for _, tables in self.simulate(index, self.method.draws, rng):
            if len(
                usable := np.flatnonzero(identified(self.family, tables, self.method))
            ):
                lines.append(Fit(self.family, tables.part(usable), self.method).line)
        if not lines:
            return self.nodes.take(slice(index, index + 1))
        line = Line(*(np.concatenate(part)[None] for part in zip(*lines, strict=True)))
        weight = np.full(line.concentration.shape, 1 / line.concentration.size)
        return Nodes(weight, line._replace(covariance=0 * line.covariance))

    def simulate(
        self, index: int, count: int, rng: np.random.Generator
    ) -> Iterator[tuple[Floats, Tables]]:
        """Batches of true values and data for one table's observed units."""
        family, own = self.family, slice(index, index + 1)
        design, line = self.tables.part(own), self.line.take(own)
        mean = family.mean(design.link(line.beta))[0] + 0 * design.size[0]
        # Random numbers go to units in an order that the rows' order does not change.
        order = np.lexsort((mean.astype(np.float32), design.size[0]))
        order = np.repeat(order, self.batch.weight[index, order].astype(np.intp))
        design, mean = design.part(slice(None), order), mean[order]
        strength = family.strength(line.concentration, mean)
        height = max(SIMULATED_CELLS // len(order), 1)
        for done in range(0, count, height):
            truth = np.tile(mean, (min(height, count - done), 1))
            if not self.alike[index]:
                truth = family.draw_mean(rng, truth * strength, strength)
            yield truth, design.with_totals(family.draw_total(rng, truth, design.size))


def identified(family: Family, tables: Tables, method: Method) -> Bools:
    """Tables whose counts say something of the spread between units."""
    total, size = tables.total, tables.size
    if method.concentration is not None or not family.discrete:
        return np.ones(len(size), dtype=bool)
    informative = (total > 0).any(axis=1)
    if family.high == 1:
        informative &= (total < size).any(axis=1) & (size > 1).any(axis=1)
    return np.asarray(informative)


def simulated_limits(
    family: Family, tables: Tables, method: Method, intervals: list[str]
) -> dict[str, tuple[Floats, Floats]]:
    """What a user would get for each table, in which every unit is observed."""
    usable = identified(family, tables, method)
    fit = Fit(family, tables.part(np.flatnonzero(usable)), method)
    found = {}
    for interval in intervals:
        lower, upper = np.empty((2, *tables.size.shape))
        alone = ~usable | (interval == "direct")
        lower[alone], upper[alone] = family.direct_limits(
            tables.total[alone], tables.size[alone], method.level
        )
        if not alone.all():
            units = fit.evaluate(fit.tables, interval)
            lower[usable], upper[usable] = units.lower, units.upper
        found[interval] = lower, upper
    return found
