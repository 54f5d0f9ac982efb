"""From columns of log-likelihoods to the result of `compare`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from shrinkset.api.blocks import check_blocks
from shrinkset.api.fit.observations import check_frequencies
from shrinkset.api.groups import Groups
from shrinkset.api.sets import SetResult
from shrinkset.arrays import Bools, Floats
from shrinkset.errors import InputError
from shrinkset.selection.fitting.penalties import count_penalty
from shrinkset.selection.fitting.regression import FittedModel
from shrinkset.selection.sets.contest import Contest
from shrinkset.selection.sets.given import GivenModels
from shrinkset.selection.sets.rivals import Rivals
from shrinkset.selection.tests.pairwise import CoxSide
from shrinkset.selection.tests.regression_pairs import cox_side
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

    _contest: Contest[GivenModels]
    _input_notes: tuple[str, ...]
    _backend: str | None

    _account = "compare"

    def __getitem__(self, name: str) -> ModelScore:
        i, contest = self._index(name), self._contest
        return ModelScore(
            contest.rivals.names[i],
            float(contest.rivals.loglik[i]),
            int(contest.rivals.parameters[i]),
            float(contest.rivals.penalty[i]),
            float(contest.admission.score[i]),
            bool(contest.admission.admissible[i]),
            float(contest.p_values[i]),
        )

    def _cox_side(self, null: int, other: int, draws: int | None) -> CoxSide:
        models = self._contest.evidence
        ours, theirs = models.regression(null), models.regression(other)
        if ours is None or theirs is None:
            raise InputError(
                "Cox's test refits the models, which log-likelihoods alone do not "
                "allow. Pass the fitted models, or use method 'vuong'."
            )
        return cox_side(ours, theirs, draws, models.rivals.seed)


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
    regressions: Mapping[str, FittedModel]

    def __call__(self, batch: Sequence[Inputs]) -> list[CompareResult | InputError]:
        answers: list[CompareResult | InputError] = []
        for inputs in batch:
            try:
                answers.append(self._compare(inputs))
            except InputError as error:
                answers.append(error)
        return answers

    def _compare(self, inputs: Inputs) -> CompareResult:
        notes = list(inputs.notes)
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
        penalty = self._penalties(counts, n, weights)
        if np.isinf(loglik).all():
            raise InputError(
                "Every model gives some row a log-likelihood of minus infinity. "
                "Check those rows, or add a model that allows them."
            )
        fitted = np.ones(len(counts), dtype=bool)
        for array in (rows, weights, loglik, penalty, counts, fitted):
            if array is not None:
                array.flags.writeable = False
        settings = self.penalty, self.level, self.seed, self.block_length
        rivals = Rivals(self.names, loglik, penalty, counts, fitted, n, *settings)
        models = GivenModels(rivals, rows, weights, self.regressions)
        return CompareResult(Contest(models), tuple(notes), inputs.backend)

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

    def _penalties(self, counts: Any, n: float, weights: Floats | None) -> Floats:
        if self.penalty == "aicc" and n <= counts.max() + 1:
            raise InputError(
                f"Penalty 'aicc' needs more than {counts.max() + 1} rows for these "
                f"models, and there are {n:g}. Use penalty 'aic'."
            )
        if self.penalty != "tic":
            return np.array(count_penalty(self.penalty, counts, n), dtype=float)
        penalty = np.array(counts, dtype=float)
        for i, model in enumerate(self.regressions.values()):
            if model.influence is not None:
                squares = np.sum(model.influence**2, axis=0)
                penalty[i] = np.sum(squares * (1 if weights is None else model.weights))
        return penalty
