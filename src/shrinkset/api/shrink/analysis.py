"""All that is known of one table, for the result and its reports to draw on."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from shrinkset.api.shrink.observed import Reader, frozen, reported
from shrinkset.api.shrink.task import Task
from shrinkset.numerics.threads import threads_for
from shrinkset.shrinkage.method import Method
from shrinkset.shrinkage.posterior import Posterior, Units
from shrinkset.shrinkage.posteriors.benchmarked import Benchmark, Benchmarked
from shrinkset.shrinkage.posteriors.bounded import Bounded, confine
from shrinkset.shrinkage.posteriors.patched import Direct, Patched
from shrinkset.shrinkage.posteriors.solution import Solution
from shrinkset.shrinkage.priors.base import Facts
from shrinkset.shrinkage.solve import Outcome


@dataclass(frozen=True, eq=False)
class Analysis:
    task: Task
    reader: Reader
    method: Method
    outcome: Outcome
    benchmark: Benchmark | None = None

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "units" in state:
            vars(self)["units"] = frozen(state["units"])

    @property
    def solution(self) -> Solution | None:
        return self.outcome if isinstance(self.outcome, Solution) else None

    @property
    def direct(self) -> Direct:
        return Direct(self.task.observed.likelihood, self.method.level)

    @property
    def posterior(self) -> Posterior:
        """Of all rows, on the scale of the model."""
        task, solution = self.task, self.solution
        found: Posterior = solution or self.direct
        if solution and (
            task.modelled is not None or task.observed.likelihood.known.any()
        ):
            modelled = task.select(np.arange(task.inputs.rows.count))
            found = Patched(self.direct, solution, modelled)
        if self.benchmark is not None:
            found = Benchmarked(found, self.benchmark)
        return found if self.method.bounds is None else Bounded(found, self.method)

    def reported(self, units: Units) -> Units:
        """Predictions or direct values, within the bounds and on the data's scale."""
        return reported(confine(units, self.method), self.reader)

    @cached_property
    def units(self) -> Units:
        """On the scale of the data."""
        with threads_for(self.task.evidence.design.p, self.task.inputs.rows.count):
            return reported(self.posterior.units(), self.reader)

    def model_units(self) -> Units:
        """On the scale of the model."""
        same = not self.reader.kind.log and self.reader.per == 1
        return self.units if same else self.posterior.units()

    @cached_property
    def facts(self) -> Facts | None:
        return None if self.solution is None else self.solution.facts()
