"""The averaged posterior of one table, in the units of its data."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from shrinkset.arrays import Floats
from shrinkset.numerics import mixture
from shrinkset.shrinkage.model import Model, Prior, Replications, Units
from shrinkset.shrinkage.normal.fit import NormalFit
from shrinkset.shrinkage.normal.model import NormalModel
from shrinkset.shrinkage.priors import account
from shrinkset.shrinkage.priors.average import Average, fit_averages
from shrinkset.shrinkage.priors.nulls import NullShare
from shrinkset.shrinkage.priors.screen import screen

NORMAL_PRIOR = "normal-prior"
BATCH_CELLS = 8192


@dataclass(frozen=True, eq=False)
class AveragedModel(Model):
    normal: NormalModel
    """The same table under the normal prior; it holds the data and their scale."""
    average: Average
    asked: str

    @cached_property
    def _origin(self) -> Floats:
        design = self.normal.task.design
        return self.normal.origin(design.matrix, design.known_mean)

    def units(self) -> Units:
        return self.normal.restore_own(self.average.units(self.normal.data))

    def predict(self, matrix: Floats, known_mean: Floats | None) -> Units:
        origin = self.normal.origin(matrix, known_mean)
        nothing = np.zeros((1, len(matrix)))
        new = replace(
            self.normal.data, y=nothing, variance=nothing + np.inf, x=matrix.T[None]
        )
        return self.normal.restore(self.average.predict(new), origin)

    def prior(self) -> Prior:
        data = self.normal.data
        return account.describe(self.average, self.asked, data.shift[0], data.scale[0])

    def prior_densities(self) -> Mapping[str, tuple[Floats, Floats]]:
        return account.densities(self.average, self.normal.scale)

    def residuals(self) -> Floats:
        table = self.average.table
        variance = np.empty(len(table.y))
        for block in self.average.ensemble.blocks(len(variance)):
            parts = self.average.ensemble.prior(table.imprecision[block])
            weight = np.broadcast_to(parts[0], parts[1].shape)
            variance[block] = mixture.moments(weight, *parts[1:])[1]
        gap = (table.y - self.average.prior_mean()) * np.sign(table.unit)
        residuals = np.full(len(self._origin), np.nan)
        seen = np.isfinite(self.normal.data.variance[0])
        residuals[seen] = gap / np.sqrt(variance + table.variance)
        return residuals

    def probability_above(self, threshold: float | Floats) -> Floats:
        return self._beyond(threshold, 1)

    def probability_below(self, threshold: float | Floats) -> Floats:
        return self._beyond(threshold, -1)

    def _beyond(self, threshold: float | Floats, side: int) -> Floats:
        normal = self.normal
        cut = side * (threshold - self._origin) / normal.scale
        chance = np.empty(len(cut))
        for rows, weight, mean, variance in self.average.mixtures(normal.data):
            chance[rows] = mixture.probability_above(
                weight, side * mean, variance, cut[rows]
            )
        distance = side * (normal.task.select(normal.task.observed.y) - threshold)
        if np.ndim(threshold) == 0 and np.isfinite(threshold) and self._has_spike():
            # A spike that cannot be told from the threshold is on neither side of it.
            nulls = NullShare.fit(distance, normal.task.select(normal.task.observed.se))
            if nulls is not None and nulls.dominant:
                chance = nulls.discount(chance)
        known = normal.data.known[0]
        chance[known] = distance[known] > 0
        return chance

    def _has_spike(self) -> bool:
        verdict = self.average.verdict
        pairs = zip(verdict.modes, verdict.admissible, strict=True)
        kept = {mode.shape.name for mode, admissible in pairs if admissible}
        return "normal" not in kept and bool(kept & {"spike-and-slab", "flexible"})

    def draw(self, rng: np.random.Generator, draws: int) -> Floats:
        """Independent between units, each from its own posterior."""
        values = np.empty((draws, len(self._origin)))
        for rows, weight, mean, variance in self.average.mixtures(self.normal.data):
            every = np.arange(len(rows))
            marks = rng.random((draws, len(rows))) * weight.sum(axis=0)
            k = sum(marks > below for below in weight[:-1].cumsum(axis=0))
            noise = rng.standard_normal(marks.shape)
            values[:, rows] = mean[k, every] + np.sqrt(variance[k, every]) * noise
        return self._origin + self.normal.scale * values

    def check_intervals(self) -> tuple[str, ...]:
        return ("calibrated", NORMAL_PRIOR, "robust", "direct")

    def replicate(
        self, intervals: Sequence[str], tables: int, rng: np.random.Generator
    ) -> Iterator[Replications]:
        design, own = self.normal.data, self.normal.fit.method
        methods = {
            name: own
            if name in ("calibrated", NORMAL_PRIOR)
            else self.normal.rival(name)
            for name in intervals
        }
        order = design.canonical_order()
        size = max(BATCH_CELLS // len(order), 1)
        for start in range(0, tables, size):
            count = min(size, tables - start)
            truth = np.array([self.average.simulate(design, rng) for _ in range(count)])
            data = design.with_truth(truth, rng.standard_normal(truth.shape)[:, order])
            fit, limits = NormalFit(data, own), {}
            for name, method in methods.items():
                units = fit.using(method).units
                limits[name] = units.lower, units.upper
            if "calibrated" in limits:
                lower, upper = limits["calibrated"]
                wanted = screen(fit, self.asked).wanted
                for i, average in fit_averages(fit, wanted).items():
                    lower[i], upper[i] = average.units(design)[1:3]
            yield Replications(np.where(data.known, np.nan, truth), limits)
