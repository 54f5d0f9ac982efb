"""From columns of log-likelihoods to the result of `compare`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from shrinkset.api.fit.observations import check_frequencies
from shrinkset.api.groups import Groups
from shrinkset.api.sets import SetResult
from shrinkset.arrays import Bools, Floats
from shrinkset.errors import InputError
from shrinkset.selection.fitting.penalties import count_penalty
from shrinkset.selection.fitting.regression import Regression
from shrinkset.selection.sets.rivals import Rivals
from shrinkset.selection.sets.spread import check_blocks
from shrinkset.selection.tests.pairwise import CoxSide, Nesting
from shrinkset.selection.tests.regression_pairs import cox_side, nested_at_boundary
from shrinkset.tables.columns import Inputs

PENALTIES = ("aic", "aicc", "bic", "tic", "none")


@dataclass(frozen=True)
class ModelScore:
    """One model's line in a comparison."""

    name: str
    loglik: float
    parameters: int
    penalty: float
    score: float
    admissible: bool
    p_value: float


@dataclass(frozen=True, eq=False, repr=False)
class CompareResult(SetResult):
    """Models fitted elsewhere, and which of them the data cannot tell apart."""

    rivals: Rivals
    pointwise: Floats
    """Each model's log-likelihood of each row that was used, (k, rows)."""
    weights: Floats | None
    regressions: Mapping[str, Regression]
    notes: tuple[str, ...] = ()
    _backend: str | None = None
    skipped: Mapping[str, str] = field(default_factory=dict)

    def __getitem__(self, name: str) -> ModelScore:
        i, rivals = self._index(name), self.rivals
        return ModelScore(
            rivals.names[i],
            float(rivals.loglik[i]),
            int(rivals.parameters[i]),
            float(rivals.penalty[i]),
            float(self._admission.score[i]),
            bool(self._admission.admissible[i]),
            float(self._p_values[i]),
        )

    def _row_logliks(self, chosen: Sequence[int]) -> Floats:
        everyone = chosen == range(len(self.pointwise))
        return self.pointwise if everyone else self.pointwise[list(chosen)]

    def _row_weights(self) -> Floats | None:
        return self.weights

    def _regression(self, i: int) -> Regression | None:
        return self.regressions.get(self.rivals.names[i])

    def _influence(self, i: int) -> Floats | None:
        model = self._regression(i)
        if model is None or model.influence is None:
            return None
        if model.weights is None:
            return model.influence
        return model.influence[:, model.weights > 0]

    def _nesting(self, i: int, j: int) -> Nesting | None:
        counts = self.rivals.parameters
        i, j = (i, j) if counts[i] < counts[j] else (j, i)
        smaller, larger = self._regression(i), self._regression(j)
        if smaller is None or larger is None or counts[i] == counts[j]:
            return None
        boundary = nested_at_boundary(smaller, larger)
        if boundary is None:
            return None
        return Nesting(i, j, int(counts[j] - counts[i]), boundary)

    def _cox_side(self, null: int, other: int, draws: int | None) -> CoxSide:
        ours, theirs = self._regression(null), self._regression(other)
        if ours is None or theirs is None:
            return super()._cox_side(null, other, draws)
        return cox_side(ours, theirs, draws, self.rivals.seed)


class CompareGroups(Groups[CompareResult]):
    @staticmethod
    def _headline(result: Any) -> Mapping[str, object]:
        return {"best": result.best, "confidence set": ", ".join(result.confidence_set)}


@dataclass(frozen=True)
class CompareJob:
    """Checked settings, to be applied to all rows or to each group."""

    names: tuple[str, ...]
    parameters: tuple[int, ...]
    penalty: str
    level: float
    seed: int
    block_length: int | None
    regressions: Mapping[str, Regression]

    def __call__(self, batch: Sequence[Inputs]) -> list[CompareResult | InputError]:
        answers: list[CompareResult | InputError] = []
        for inputs in batch:
            try:
                answers.append(self._compare(inputs))
            except InputError as error:
                answers.append(error)
        return answers

    def _compare(self, inputs: Inputs) -> CompareResult:
        notes = [*inputs.notes, *(m.note for m in self.regressions.values() if m.note)]
        rows, weights = self._usable_rows(inputs, notes)
        n = float(rows.shape[1] if weights is None else weights.sum())
        if n < 2:
            raise InputError(
                f"A comparison needs at least 2 usable rows, and there are {n:g}."
            )
        check_blocks(self.block_length, n)
        with np.errstate(over="ignore"):
            loglik = rows.sum(axis=1) if weights is None else rows @ weights
        counts = np.array(self.parameters)
        penalty = self._penalties(counts, n, weights, notes)
        for name in np.array(self.names, dtype=object)[np.isinf(loglik)]:
            notes.append(f"{name} calls an observed row impossible, and is ruled out.")
        if np.isinf(loglik).all():
            raise InputError(
                "Every model gives some row a log-likelihood of minus infinity. "
                "Check those rows, or add a model that allows them."
            )
        if n < 20:
            notes.append(f"With only {n:g} rows, the p-values are rough.")
        fitted = np.ones(len(counts), dtype=bool)
        for array in (rows, weights, loglik, penalty, counts, fitted):
            if array is not None:
                array.flags.writeable = False
        settings = self.penalty, self.level, self.seed, self.block_length
        rivals = Rivals(self.names, loglik, penalty, counts, fitted, n, *settings)
        return CompareResult(
            rivals, rows, weights, self.regressions, tuple(notes), inputs.backend
        )

    def _usable_rows(
        self, inputs: Inputs, notes: list[str]
    ) -> tuple[Floats, Floats | None]:
        columns = [inputs.numbers[f"model {name}"] for name in self.names]
        rows = np.stack([column.values for column in columns])
        used: Bools = np.ones(rows.shape[1], dtype=bool)
        if not rows.max() < np.inf:
            used &= ~np.isnan(rows).all(axis=0)
            for column in columns:
                column.reject(
                    np.isnan(column.values) & used,
                    "the log-likelihood is missing here but not for every model, so "
                    "the models were fitted to different rows",
                    "Fit all models to the same rows.",
                )
                column.reject(
                    column.values == np.inf,
                    "the log-likelihood is infinite, so this fit has no maximum",
                    "Leave the model out.",
                )
            where = inputs.rows.describe(~used)
            notes.append(f"Left out {where}: no model has a log-likelihood there.")
        weights = None
        if (given := inputs.numbers.get("weights")) is not None:
            weights = check_frequencies(given)
            given.reject(
                used & np.isnan(weights),
                "the weight is missing",
                "Give the number of times that the row was observed.",
            )
            used = used & (weights > 0)
            weights = weights[used]
        return (rows if used.all() else rows[:, used]), weights

    def _penalties(
        self, counts: Any, n: float, weights: Floats | None, notes: list[str]
    ) -> Floats:
        if self.penalty == "aicc" and n <= counts.max() + 1:
            raise InputError(
                f"Penalty 'aicc' needs more than {counts.max() + 1} rows for these "
                f"models, and there are {n:g}. Use penalty 'aic'."
            )
        if self.penalty != "tic":
            return np.array(count_penalty(self.penalty, counts, n), dtype=float)
        penalty = np.array(counts, dtype=float)
        for i, (name, model) in enumerate(self.regressions.items()):
            if model.influence is None:
                notes.append(
                    f"The penalty of {name} is its number of parameters, because its "
                    "information matrix is singular or not available."
                )
            else:
                squares = np.sum(model.influence**2, axis=0)
                penalty[i] = np.sum(squares * (1 if weights is None else model.weights))
        return penalty
