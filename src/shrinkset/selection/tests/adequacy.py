"""Whether any of the fitted families describes the sample."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

from shrinkset.numerics.threads import threads_for
from shrinkset.selection.sets.contest import Contest
from shrinkset.selection.sets.families import FittedFamilies
from shrinkset.selection.tests.goodness import COMPONENTS, Goodness, goodness_of_fit


@dataclass(frozen=True, eq=False)
class Adequacy:
    """Each family's goodness-of-fit test, made when it is first asked for."""

    contest: Contest[FittedFamilies]
    _tested: dict[int, Goodness] = field(default_factory=dict)

    def test_of(self, i: int) -> Goodness:
        if i not in self._tested:
            self._tested[i] = self._test(i, None)
        return self._tested[i]

    def rejects(self, i: int) -> bool:
        chance = 1 - self.contest.rivals.level
        return (self._tested.get(i) or self._test(i, chance)).p_value < chance

    def _test(self, i: int, against: float | None) -> Goodness:
        families, rivals = self.contest.evidence, self.contest.rivals
        options = rivals.block_length, rivals.seed, against
        with threads_for(COMPONENTS):
            return goodness_of_fit(families.fits[i], families.rows, *options)

    @cached_property
    def first_to_fit(self) -> int | None:
        """The best family of the confidence set that passes its test, if any does."""
        members = self.contest.members(self.contest.rivals.level)
        ranked: list[int] = self.contest.ranking.tolist()
        return next((i for i in ranked if members[i] and not self.rejects(i)), None)
