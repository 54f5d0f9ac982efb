"""Batches of tables through a conjugate model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shrinkset.arrays import Floats, Ints
from shrinkset.errors import InputError
from shrinkset.shrinkage.conjugate.batch import Tables
from shrinkset.shrinkage.conjugate.families.base import Family
from shrinkset.shrinkage.conjugate.families.poisson import Poisson, Rates
from shrinkset.shrinkage.conjugate.fit import Fit, identified
from shrinkset.shrinkage.conjugate.method import Method
from shrinkset.shrinkage.conjugate.model import ConjugateModel
from shrinkset.shrinkage.conjugate.observe import Reading, Totals, observe
from shrinkset.shrinkage.job import Job, Unidentified
from shrinkset.shrinkage.model import Model
from shrinkset.shrinkage.normal.data import pad
from shrinkset.shrinkage.task import Task
from shrinkset.tables.columns import Inputs

MOST_REFITTED_ROWS = 50_000_000
# Equal rows are merged in a table of this many, if a sample of as many has repeats.
MERGE_FROM = 2_000

Outcome = Model | Unidentified | InputError


@dataclass(frozen=True)
class ConjugateJob(Job[Totals]):
    family: Family
    reading: Reading
    method: Method

    def observe(self, inputs: Inputs) -> Totals:
        observed = observe(self.reading, self.family, inputs, self.method.level)
        rows = self.method.draws * inputs.rows.count
        if self.method.interval == "bootstrap" and rows > MOST_REFITTED_ROWS:
            raise InputError(
                f"The bootstrap interval would refit {rows:,} rows; the limit is "
                f"{MOST_REFITTED_ROWS:,}. Lower draws, or use the default interval, "
                "which needs no simulation."
            )
        return observed

    def units_needed(self, p: int) -> int:
        if self.method.concentration is None:
            return super().units_needed(p)
        return max(p, 1)

    def fit(self, tasks: Sequence[Task[Totals]]) -> Sequence[Outcome]:
        tables = self._stack(tasks)
        usable = identified(self.family, tables, self.method)
        if not usable.all():
            rest = [task for task, kept in zip(tasks, usable, strict=True) if kept]
            fitted = iter(self.fit(rest) if rest else ())
            return [
                next(fitted) if kept else Unidentified(self._reason(task))
                for task, kept in zip(tasks, usable, strict=True)
            ]
        family, repeats = self.family, None
        if family == Poisson() and tables.p == 1 and self.method.concentration is None:
            # One model, written two ways: give both the same answer.
            family = Rates()
        rows: list[slice | Ints] = [slice(len(task.design.matrix)) for task in tasks]
        if len(tasks) == 1 and (merged := _merge_equal_rows(tables)):
            tables, repeats, rows[0] = merged
        fit = Fit(family, tables, self.method, repeats)
        return [
            ConjugateModel(fit, i, own, self.reading.per, self.family.shares_shape)
            for i, own in enumerate(rows)
        ]

    def _stack(self, tasks: Sequence[Task[Totals]]) -> Tables:
        offset, link = None, self.family.link
        means = [m for task in tasks if (m := task.design.known_mean) is not None]
        if means:
            offset = pad([link(mean / self.reading.per) for mean in means], 0)
        return Tables(
            pad([task.select(task.observed.total) for task in tasks], 0.0),
            pad([task.select(task.observed.size) for task in tasks], 0.0),
            pad([task.design.matrix.T for task in tasks], 0.0),
            offset,
        )

    def _reason(self, task: Task[Totals]) -> str:
        family, per, level = self.family, self.reading.per, self.method.level
        total = task.select(task.observed.total).sum()
        size = task.select(task.observed.size).sum()
        if 0 < total < size:
            return (
                "the spread between units cannot be estimated from one trial each, as "
                "the likelihood is the same at every concentration; the overall "
                f"proportion is {per * total / size:.4g}"
            )
        limit = family.limit_after_none(size, level)
        what, side = "every count is zero", "below"
        if total > 0:
            what, side, limit = "every trial is a success", "above", 1 - limit
        return (
            f"{what}, so no prior can be estimated; if the units share one value, it "
            f"is {side} {per * limit:.10g} (exact one-sided {level * 100:g}% limit)"
        )


def _merge_equal_rows(tables: Tables) -> tuple[Tables, Floats, Ints] | None:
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
