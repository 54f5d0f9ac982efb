"""Rivals judged against each other: their ranking, and the two sets."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Generic, TypeVar

import numpy as np

from shrinkset.arrays import Bools, Floats, Ints
from shrinkset.selection.sets.admissible import Admission, admit, akaike_weights
from shrinkset.selection.sets.confidence import DRAWS, step_down
from shrinkset.selection.sets.rivals import Rivals, RowEvidence

E_co = TypeVar("E_co", bound=RowEvidence, covariant=True)


@dataclass(frozen=True, eq=False)
class Contest(Generic[E_co]):
    """Each part is computed on first use."""

    evidence: E_co

    @property
    def rivals(self) -> Rivals:
        return self.evidence.rivals

    @cached_property
    def admission(self) -> Admission:
        rivals = self.rivals
        return admit(rivals.loglik, rivals.penalty, rivals.n, rivals.fitted)

    @cached_property
    def best(self) -> int:
        """The fitted rival with the highest score, unless a fixed one rules it out."""
        first, leader = int(self.ranking[0]), int(self.admission.best)
        if first == leader:
            return leader
        kept = self.members(self.rivals.level) & self.rivals.fitted
        return next((i for i in self.ranking.tolist() if kept[i]), first)

    @cached_property
    def ranking(self) -> Ints:
        """Rivals by falling score, with the best ahead of any that tie with it."""
        score = self.admission.score.copy()
        score[self.admission.best] += 1e-9
        return np.argsort(-score, kind="stable")

    @cached_property
    def p_values(self) -> Floats:
        return self.step_down("range", DRAWS)

    def step_down(self, statistic: str, draws: int) -> Floats:
        weights = self.evidence.row_weights
        return step_down(self.rivals, self._all_rows(), weights, statistic, draws)

    def _all_rows(self) -> Floats:
        return self.evidence.row_logliks(range(len(self.rivals.names)))

    def guest_p_value(self, loglik: float, rows: Floats) -> float:
        """That of one more rival, which was not fitted."""
        rivals = self.rivals
        joined = replace(
            rivals,
            loglik=np.r_[rivals.loglik, loglik],
            penalty=np.r_[rivals.penalty, 0],
        )
        rows = np.vstack([self._all_rows(), rows])
        return float(step_down(joined, rows, self.evidence.row_weights)[-1])

    def members(self, level: float | None) -> Bools:
        """The confidence set; without a level, the admissible set."""
        if level is None:
            return self.admission.admissible
        return self.p_values >= 1 - level

    def weights(self, among: Bools | bool = True) -> Floats:
        return akaike_weights(self.admission.score, self.rivals.n, among)

    def names(self, chosen: Bools) -> list[str]:
        """Best first."""
        return [self.rivals.names[i] for i in self.ranking if chosen[i]]
