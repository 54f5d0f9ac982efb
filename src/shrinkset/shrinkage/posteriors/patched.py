"""Posteriors for the units that no prior speaks for."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from shrinkset.arrays import Ints
from shrinkset.laws.law import Law
from shrinkset.laws.pieced import Pieced
from shrinkset.shrinkage.likelihoods.base import Likelihood
from shrinkset.shrinkage.posterior import Posterior, Units
from shrinkset.shrinkage.sampling import Sharing


@dataclass(frozen=True, eq=False)
class Direct(Posterior):
    """Each unit from its own data alone."""

    likelihood: Likelihood
    level: float

    def units(self) -> Units:
        return self.likelihood.unaided(self.level)

    def law(self) -> Law:
        return self.likelihood.direct()

    def sharing(self) -> Sharing:
        return Sharing.none(len(self.likelihood))


@dataclass(frozen=True, eq=False)
class Patched(Posterior):
    """A solution for the `modelled` units. The others, and known values, stay."""

    direct: Direct
    solution: Posterior
    modelled: Ints

    def units(self) -> Units:
        own, known = self.direct.units(), self.direct.likelihood.known
        parts = (slice(None), own), (self.modelled, self.solution.units())
        units = Units.gathered(len(known), parts)
        for values, exact in zip(units[:5], own, strict=False):
            values[known] = exact[known]
        return units

    def law(self) -> Law:
        own, known = self.direct.law(), np.flatnonzero(self.direct.likelihood.known)
        parts = [(np.arange(len(own)), own), (self.modelled, self.solution.law())]
        return Pieced.joined(len(own), [*parts, (known, own.take(known))])

    def sharing(self) -> Sharing:
        count = len(self.direct.likelihood)
        return self.solution.sharing().placed(self.modelled, count)
