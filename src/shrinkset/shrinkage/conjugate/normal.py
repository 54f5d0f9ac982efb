"""Means of normal observations: the normal model, with se² = variance / n."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import starmap

import numpy as np

from shrinkset.arrays import Floats
from shrinkset.options import check_choice
from shrinkset.shrinkage.conjugate import observe
from shrinkset.shrinkage.conjugate.method import INTERVALS, Method
from shrinkset.shrinkage.model import Prior, Replications, Units
from shrinkset.shrinkage.normal import method as normal
from shrinkset.shrinkage.normal.data import Data
from shrinkset.shrinkage.normal.fit import NormalFit
from shrinkset.shrinkage.normal.job import NormalJob, Outcome
from shrinkset.shrinkage.normal.model import NormalModel
from shrinkset.shrinkage.normal.observe import Estimates, Reading
from shrinkset.shrinkage.normal.posterior import given
from shrinkset.shrinkage.normal.simulate import simulate
from shrinkset.shrinkage.result import Settings
from shrinkset.shrinkage.task import Task
from shrinkset.tables.columns import Column, Inputs


def normal_job(
    settings: Settings, columns: observe.Reading, method: Method, variance: float
) -> MeansJob:
    reading = Reading(method.level, method.level, False, "known")
    return MeansJob(
        settings,
        reading,
        _translate(method, variance),
        "normal",
        columns,
        method,
        variance,
    )


def _translate(method: Method, variance: float) -> normal.Method:
    """The same method in the words of the normal model."""
    interval = "direct" if method.interval == "score" else method.interval
    if method.concentration is not None:
        interval = "direct" if interval == "direct" else "calibrated"
        known = variance / method.concentration
        return normal.choose_method(
            None, interval, method.level, method.seed, prior_variance=known
        )
    estimator = "fay-herriot" if method.estimator == "moments" else method.estimator
    return normal.choose_method(
        estimator, interval, method.level, method.seed, draws=method.draws
    )


@dataclass(frozen=True)
class MeansJob(NormalJob):
    columns: observe.Reading
    asked: Method
    variance: float

    def observe(self, inputs: Inputs) -> Estimates:
        self.columns.check(inputs)
        size = self.columns.columns(inputs)[1]
        se = np.sqrt(self.variance / np.where(size > 0, size, np.nan))
        numbers = {
            "estimate": inputs.numbers[self.columns.value],
            "se": Column(self.columns.size, se, inputs.rows),
        }
        estimates = super().observe(
            replace(inputs, numbers={**inputs.numbers, **numbers})
        )
        notes = {"no observation": ~estimates.present}
        return replace(estimates, kind="means", row_notes=notes)

    def fit(self, tasks: Sequence[Task[Estimates]]) -> Sequence[Outcome]:
        return [
            MeansModel(found.task, found.fit, found.index, self.asked, self.variance)
            if isinstance(found, NormalModel)
            else found
            for found in super().fit(tasks)
        ]


@dataclass(frozen=True, eq=False)
class MeansModel(NormalModel):
    asked: Method
    variance: float

    def units(self) -> Units:
        return _placed(super().units(), self.asked.interval)

    def prior(self) -> Prior:
        prior = super().prior()
        if self.asked.interval == "score":
            direct = normal.INTERVAL_WORDS["direct"]
            prior = replace(
                prior, method=prior.method.replace(direct, INTERVALS["score"])
            )
        strength = self.variance / prior.variance if prior.variance else np.inf
        return replace(prior, strength=strength)

    def check_intervals(self) -> tuple[str, ...]:
        rivals = ("calibrated", "score", "naive", "direct")
        return tuple(dict.fromkeys((self.asked.interval, *rivals)))

    def replicate(
        self, intervals: Sequence[str], tables: int, rng: np.random.Generator
    ) -> Iterator[Replications]:
        names = [check_choice("interval", name, INTERVALS) for name in intervals]
        methods = {
            name: _translate(replace(self.asked, interval=name), self.variance)
            for name in names
        }
        line = self._own(self.fit.line)
        mean, tau2 = given(line, self.data).prior_mean[0], max(line.tau2.item(), 0)

        def refit(truth: Floats, data: Data) -> Replications:
            fit = NormalFit(data, self.fit.method)
            found = {k: _placed(fit.using(m).units, k) for k, m in methods.items()}
            return Replications(
                truth, {k: (u.lower, u.upper) for k, u in found.items()}
            )

        return starmap(refit, simulate(self.data, mean, tau2, tables, rng))


def _placed(units: Units, interval: str) -> Units:
    """With a constant variance, the score interval is the direct one, moved."""
    if interval != "score":
        return units
    half = (units.upper - units.lower) / 2
    return units._replace(lower=units.estimate - half, upper=units.estimate + half)
