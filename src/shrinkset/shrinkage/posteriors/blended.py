"""The weighted average of several solutions for one table."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from shrinkset.arrays import Floats
from shrinkset.laws.law import Law
from shrinkset.laws.mixture import Mixture
from shrinkset.laws.pieced import Pieced
from shrinkset.shrinkage.design import Design
from shrinkset.shrinkage.likelihoods.base import Evidence
from shrinkset.shrinkage.posterior import Units
from shrinkset.shrinkage.posteriors.solution import Solution
from shrinkset.shrinkage.posteriors.updated import Updated
from shrinkset.shrinkage.priors.base import Facts, FittedPrior, Learnt
from shrinkset.shrinkage.priors.blend import BlendedPrior
from shrinkset.shrinkage.sampling import Sharing


@dataclass(frozen=True, eq=False)
class Blended(Solution):
    """What cannot be averaged is that of the weightiest part."""

    weight: Floats
    parts: Sequence[Solution]
    evidence: Evidence
    level: float

    @property
    def _main(self) -> Solution:
        return self.parts[int(self.weight.argmax())]

    def law(self) -> Law:
        law = Mixture(self.weight[:, None], [part.law() for part in self.parts])
        return Pieced.of(law.take, len(law), len(self.parts))

    def units(self) -> Units:
        prior_mean = self.weight @ [part.units().prior_mean for part in self.parts]
        raw = self.evidence.likelihood.raw()
        return Units.of(self.law(), self.level, raw, prior_mean)

    def prior(self) -> FittedPrior:
        return BlendedPrior(self.weight, tuple(part.prior() for part in self.parts))

    def predict(self, design: Design) -> Units:
        learnt = Learnt(self.prior(), self.facts(), len(self.evidence.design))
        return Updated(learnt, self.evidence, self.level).predict(design)

    def population(self, rng: np.random.Generator) -> Law:
        return self.parts[rng.choice(len(self.parts), p=self.weight)].population(rng)

    def facts(self) -> Facts:
        return self._main.facts()

    def sharing(self) -> Sharing:
        return self._main.sharing()

    def residuals(self) -> Floats:
        return self._main.residuals()

    def densities(self) -> Mapping[str, tuple[Floats, Floats]]:
        return self._main.densities()
