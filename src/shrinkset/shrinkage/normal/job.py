"""Batches of tables through the normal model and, if asked, the choice of prior."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shrinkset.arrays import Floats
from shrinkset.errors import InputError
from shrinkset.shrinkage.job import Job, Unidentified
from shrinkset.shrinkage.model import Model
from shrinkset.shrinkage.normal.data import pad, standardise
from shrinkset.shrinkage.normal.fit import NormalFit
from shrinkset.shrinkage.normal.likelihood import Sums
from shrinkset.shrinkage.normal.method import KNOWN, Method
from shrinkset.shrinkage.normal.model import NormalModel, check_method
from shrinkset.shrinkage.normal.observe import Estimates, Reading
from shrinkset.shrinkage.task import Task
from shrinkset.tables.columns import Inputs

Outcome = Model | Unidentified | InputError

# Of X'WX at τ² = 0. Beyond it, a coefficient has fewer than two right digits.
WORST_CONDITION = 1e14


@dataclass(frozen=True)
class NormalJob(Job[Estimates]):
    reading: Reading
    method: Method
    prior: str

    def observe(self, inputs: Inputs) -> Estimates:
        return self.reading.observe(inputs)

    def units_needed(self, p: int) -> int:
        return p if self.method.estimator == KNOWN else super().units_needed(p)

    def fit(self, tasks: Sequence[Task[Estimates]]) -> Sequence[Outcome]:
        y, se = zip(*map(_observations, tasks), strict=True)
        x = [task.design.matrix.T for task in tasks]
        data = standardise(pad(y, 0), pad(se, np.inf), pad(x, 0))
        fit = NormalFit(data, self.method)
        refusals = _lost_coefficients(tasks, fit.sums)
        for i in range(len(tasks)):
            try:
                check_method(self.method, data.table(i))
            except InputError as error:
                refusals[i] = error
        if refusals:
            rest = [task for i, task in enumerate(tasks) if i not in refusals]
            fitted = iter(self.fit(rest) if rest else ())
            return [refusals.get(i) or next(fitted) for i in range(len(tasks))]
        _ = fit.line
        models = [NormalModel(task, fit, i) for i, task in enumerate(tasks)]
        if self.prior == "normal":
            return models
        from shrinkset.shrinkage.priors import choose_priors

        return choose_priors(models, self.prior)


def _lost_coefficients(
    tasks: Sequence[Task[Estimates]], sums: Sums
) -> dict[int, InputError]:
    """Refusals for the tables in which rounding would swamp some coefficient."""
    if sums.p < 2:
        return {}
    smallest, largest = sums.variance_range
    # With orthonormal columns, the condition is at most the variances' ratio.
    doubtful = np.flatnonzero(largest > WORST_CONDITION * smallest)
    if not len(doubtful):
        return {}
    some = sums.take(doubtful)
    gram = some.gram(some.weight(np.zeros((len(doubtful), 1))))[:, 0, :-1, :-1]
    refusals = {}
    for i, sizes, axes in zip(doubtful.tolist(), *np.linalg.eigh(gram), strict=True):
        if sizes[0] * WORST_CONDITION > sizes[-1]:
            continue
        task = tasks[i]
        seen = task.select(task.observed.present)
        reach = np.abs(task.design.matrix @ axes[:, 0]) * seen
        rows = np.zeros(task.inputs.rows.count, dtype=bool)
        rows[task.select(np.arange(len(rows)))] = reach > reach.max() / 2
        refusals[i] = InputError(
            f"A coefficient rests only on {task.inputs.rows.describe(rows)}, where "
            "the standard error is millions of times the smallest one. Leave such "
            "standard errors empty, or drop the covariate that singles them out."
        )
    return refusals


def _observations(task: Task[Estimates]) -> tuple[Floats, Floats]:
    y, se = task.select(task.observed.y), task.select(task.observed.se)
    if task.design.known_mean is not None:
        y = y - task.design.known_mean
    if task.usable < len(y):
        missing = np.isnan(se)
        return np.where(missing, 0, y), np.where(missing, np.inf, se)
    return y, se
