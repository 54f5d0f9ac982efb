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
from shrinkset.shrinkage.normal.method import KNOWN, Method
from shrinkset.shrinkage.normal.model import NormalModel, check_method
from shrinkset.shrinkage.normal.observe import Estimates, Reading
from shrinkset.shrinkage.task import Task
from shrinkset.tables.columns import Inputs

Outcome = Model | Unidentified | InputError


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
        try:
            data = standardise(pad(y, 0), pad(se, np.inf), pad(x, 0))
            refusals = {}
            for i in range(len(tasks)):
                try:
                    check_method(self.method, data.table(i))
                except InputError as error:
                    refusals[i] = error
            if refusals:
                rest = [task for i, task in enumerate(tasks) if i not in refusals]
                fitted = iter(self.fit(rest) if rest else ())
                return [refusals.get(i) or next(fitted) for i in range(len(tasks))]
            fit = NormalFit(data, self.method)
            _ = fit.line
        except np.linalg.LinAlgError:
            raise InputError(
                "Some coefficient rests only on units whose standard errors are "
                "millions of times the others'. Leave those standard errors empty."
            ) from None
        models = [NormalModel(task, fit, i) for i, task in enumerate(tasks)]
        if self.prior == "normal":
            return models
        from shrinkset.shrinkage.priors import choose_priors

        return choose_priors(models, self.prior)


def _observations(task: Task[Estimates]) -> tuple[Floats, Floats]:
    y, se = task.select(task.observed.y), task.select(task.observed.se)
    if task.design.known_mean is not None:
        y = y - task.design.known_mean
    if task.usable < len(y):
        missing = np.isnan(se)
        return np.where(missing, 0, y), np.where(missing, np.inf, se)
    return y, se
