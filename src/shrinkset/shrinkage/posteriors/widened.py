"""A posterior that is stretched about its estimates, for a doubt that it left out."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shrinkset.arrays import Floats
from shrinkset.laws.law import Law
from shrinkset.laws.transformed import Affine, Identity, Inverse, Link, Transformed
from shrinkset.shrinkage.posterior import Posterior, Units
from shrinkset.shrinkage.posteriors.solution import Solution
from shrinkset.shrinkage.sampling import Sharing

# On a log or logit scale, a value further out rounds to the end of its range.
FURTHEST_CENTRE = 700


@dataclass(frozen=True, eq=False)
class Widened(Posterior):
    narrow: Solution
    link: Link
    factor: Floats
    """On the link's scale."""

    @cached_property
    def _units(self) -> Units:
        return self.narrow.units()

    def _shift(self) -> Floats:
        centre = self.link.working(self._units.estimate)
        if not isinstance(self.link, Identity):
            centre = np.clip(centre, -FURTHEST_CENTRE, FURTHEST_CENTRE)
        return (1 - self.factor) * centre

    def units(self) -> Units:
        own = self._units
        ends = self.link.working(np.array([own.lower, own.upper]))
        lower, upper = self.link.value(self._shift() + self.factor * ends)
        return own._replace(lower=lower, upper=upper, sd=self.factor * own.sd)

    def law(self) -> Law:
        on_link = Transformed(self.narrow.law(), Inverse(self.link))
        return Transformed(Affine(on_link, self._shift(), self.factor), self.link)

    def sharing(self) -> Sharing:
        return self.narrow.sharing()
