"""Whether any of the fitted families describes the sample."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

from shrinkset.selection.sets.contest import Contest
from shrinkset.selection.sets.families import FittedFamilies
from shrinkset.selection.tests.goodness import Goodness, goodness_of_fit


@dataclass(frozen=True, eq=False)
class Adequacy:
    """Each family's goodness-of-fit test, made when it is first asked for."""

    contest: Contest[FittedFamilies]
    _tested: dict[int, Goodness] = field(default_factory=dict)

    def test_of(self, i: int) -> Goodness:
        if i not in self._tested:
            families, rivals = self.contest.evidence, self.contest.rivals
            self._tested[i] = goodness_of_fit(
                families.fits[i], families.rows, rivals.block_length, rivals.seed
            )
        return self._tested[i]

    def rejects(self, i: int) -> bool:
        return self.test_of(i).p_value < 1 - self.contest.rivals.level

    @cached_property
    def first_to_fit(self) -> int | None:
        """The best family of the confidence set that passes its test, if any does."""
        members = self.contest.members(self.contest.rivals.level)
        ranked: list[int] = self.contest.ranking.tolist()
        return next((i for i in ranked if members[i] and not self.rejects(i)), None)
