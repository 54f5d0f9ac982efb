"""Fitting and scoring every family, for one sample or a chunk of groups."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from shrinkset.api.blocks import check_blocks
from shrinkset.api.fit.candidates import KINDS
from shrinkset.api.fit.observations import Observations, observe
from shrinkset.api.fit.result import FitResult
from shrinkset.errors import InputError
from shrinkset.laws.families import Family
from shrinkset.selection.fitting.maxima import SKETCH_FROM
from shrinkset.selection.fitting.sample import Sample
from shrinkset.selection.fitting.scoreboard import FitSettings, Scoreboard, score
from shrinkset.selection.ranges.quantiles import quantile_tables
from shrinkset.selection.sets.contest import Contest
from shrinkset.selection.sets.families import FittedFamilies
from shrinkset.tables.columns import Inputs

FEWEST_TO_COMPARE = 5


class Member(NamedTuple):
    """One group in a batch."""

    position: int
    data: Observations
    sample: Sample
    notes: tuple[str, ...]


@dataclass(frozen=True)
class FitJob:
    families: Mapping[str, Family] | None
    """None takes those for counts or the continuous ones, as the data suggest."""
    settings: FitSettings

    def __call__(self, groups: Sequence[Inputs]) -> list[FitResult | InputError]:
        answers: dict[int, FitResult | InputError] = {}
        batches: dict[tuple[object, ...], list[Member]] = {}
        for g, inputs in enumerate(groups):
            try:
                data = observe(inputs)
                counts, notes = self._choose_kind(data)
                self._require_enough(data)
            except InputError as error:
                answers[g] = error
                continue
            # Only samples that take the same path share a batch, so that no answer
            # depends on the other groups.
            sample = data.sample
            if counts or sample.upper is not None:
                sample = sample.merged()
            alone = g if sample.x.shape[1] > SKETCH_FROM else None
            cut = sample.low is None, sample.shared_limits() is None
            key = (counts, sample.upper is None, cut, alone)
            batches.setdefault(key, []).append(Member(g, data, sample, notes))
        for (discrete, *_), members in batches.items():
            families = self.families or KINDS["counts" if discrete else "continuous"]
            stacked = Sample.stack([member.sample for member in members])
            board = score(families, stacked, self.settings)
            for row, (g, data, _, notes) in enumerate(members):
                answers[g] = _result(board, row, data, notes, groups[g].backend)
            own = {member.position: answers[member.position] for member in members}
            answers |= self._with_quantiles(
                {g: a for g, a in own.items() if isinstance(a, FitResult)}
            )
        return [answers[g] for g in range(len(groups))]

    def _with_quantiles(self, results: dict[int, FitResult]) -> dict[int, FitResult]:
        """For the results of one batch, which is far quicker than in turn."""
        if not (self.settings.quantiles and results):
            return results
        contests = [result._contest for result in results.values()]
        levels = np.array(self.settings.quantiles)
        tables = quantile_tables(contests, levels, self.settings.level)
        return {
            g: replace(result, _quantiles=table)
            for (g, result), table in zip(results.items(), tables, strict=True)
        }

    def _choose_kind(self, data: Observations) -> tuple[bool, tuple[str, ...]]:
        """Whether the values are counts, and a note if that had to be guessed."""
        if self.families is not None:
            counts = next(iter(self.families.values())).discrete
            if counts and (fractions := data.fractions()).any():
                raise data.rows.error(
                    data.name,
                    fractions,
                    "the value is not a whole number",
                    "The families chosen are for counts: choose continuous ones.",
                )
            return counts, ()
        if not data.could_be_counts():
            return False, ()
        counts, why = data.look_like_counts()
        taken, other, choice = (
            ("counts", "rounded measurements", "continuous")
            if counts
            else ("measurements (continuous)", "counts", "counts")
        )
        return counts, (
            f"The values are whole numbers, and were taken as {taken} because {why}. "
            f"If they are {other}, set families to '{choice}'.",
        )

    def _require_enough(self, data: Observations) -> None:
        weights, settings = data.sample.weights, self.settings
        n = data.sample.x.shape[1] if weights is None else int(weights.sum())
        check_blocks(settings.block_length, n)
        if n < FEWEST_TO_COMPARE and (self.families is None or len(self.families) > 1):
            raise InputError(
                f"Column {data.name!r} has {n} values, which are too few to compare "
                f"distributions: that takes at least {FEWEST_TO_COMPARE}. Add data, "
                "or name a single family."
            )
        plan = settings.resampling
        if plan and plan.train is not None and plan.train >= n:
            raise InputError(
                f"train is {plan.train:,}, which leaves none of the {n:,} values to "
                "score. Choose a smaller number."
            )


def _result(
    board: Scoreboard,
    row: int,
    data: Observations,
    notes: tuple[str, ...],
    backend: str | None,
) -> FitResult | InputError:
    result = FitResult(
        Contest(FittedFamilies(board, row, data.sample)), data, notes, backend
    )
    if board.any_kept[row]:
        return result
    reasons = (f"{name}: {why}" for name, why in result.skipped.items())
    return InputError(
        f"No family could be fitted to column {data.name!r}. {' '.join(reasons)} "
        "Choose other families."
    )
