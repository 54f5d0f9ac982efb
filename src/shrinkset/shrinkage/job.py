"""The steps that every shrinkage job shares, from columns to results."""

from __future__ import annotations

import warnings
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from shrinkset.api.groups import run_job
from shrinkset.errors import InputError, ShrinksetWarning
from shrinkset.shrinkage.groups import ShrinkGroups
from shrinkset.shrinkage.model import Model, Observed
from shrinkset.shrinkage.result import Settings, ShrinkResult
from shrinkset.shrinkage.task import Task, prepare
from shrinkset.tables.columns import Inputs

Seen = TypeVar("Seen", bound=Observed)

# With fewer residual degrees of freedom the spread's posterior is improper.
SPARE_UNITS = 3


@dataclass(frozen=True)
class Unidentified:
    """The data cannot identify a prior, so units keep their direct values."""

    reason: str
    """A clause in lower case, such as 'every count is zero'."""


@dataclass(frozen=True)
class Job(ABC, Generic[Seen]):
    """A likelihood with its checked options. It is pickled to workers."""

    settings: Settings

    @abstractmethod
    def observe(self, inputs: Inputs) -> Seen:
        """Check one table's observations, or raise `InputError`."""

    @abstractmethod
    def fit(
        self, tasks: Sequence[Task[Seen]]
    ) -> Sequence[Model | Unidentified | InputError]:
        """Fit tables that have the same p and enough usable units, in one batch."""

    def units_needed(self, p: int) -> int:
        return p + SPARE_UNITS

    def __call__(self, tables: Sequence[Inputs]) -> list[ShrinkResult | InputError]:
        results: dict[int, ShrinkResult | InputError] = {}
        batches: dict[int, dict[int, Task[Seen]]] = defaultdict(dict)
        for i, inputs in enumerate(tables):
            try:
                task = prepare(inputs, self.observe(inputs))
            except InputError as error:
                results[i] = error
                continue
            if task.usable >= (needed := self.units_needed(task.p)):
                batches[task.p][i] = task
            else:
                reason = (
                    f"the model needs at least {needed} usable units, "
                    f"and the data have {task.usable}"
                )
                results[i] = self._result(task, Unidentified(reason))
        for batch in batches.values():
            for i, outcome in zip(batch, self.fit(list(batch.values())), strict=True):
                results[i] = self._result(batch[i], outcome)
        return [results[i] for i in range(len(tables))]

    def _result(
        self, task: Task[Seen], outcome: Model | Unidentified | InputError
    ) -> ShrinkResult | InputError:
        if isinstance(outcome, InputError):
            return outcome
        if isinstance(outcome, Unidentified):
            return ShrinkResult(task, self.settings, None, outcome.reason)
        return ShrinkResult(task, self.settings, outcome)

    def run(
        self, inputs: Inputs, n_jobs: int | None, scheduler: Any
    ) -> ShrinkResult | ShrinkGroups:
        if inputs.rows.count == 0:
            raise InputError("There are no rows. Give one row for each unit.")
        result: ShrinkResult | ShrinkGroups = run_job(  # type: ignore[assignment]
            self, inputs, n_jobs=n_jobs, scheduler=scheduler, groups=ShrinkGroups
        )
        if result.warning:
            warnings.warn(result.warning, ShrinksetWarning, stacklevel=3)
        return result
