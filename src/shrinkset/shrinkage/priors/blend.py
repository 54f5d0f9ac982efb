"""Several fitted priors, whose answers are averaged with fixed weights."""

from dataclasses import dataclass

from shrinkset.arrays import Floats
from shrinkset.laws.law import Law
from shrinkset.laws.normal import blend
from shrinkset.shrinkage.design import Design
from shrinkset.shrinkage.likelihoods.base import Evidence, Likelihood
from shrinkset.shrinkage.priors.base import FittedPrior


@dataclass(frozen=True, eq=False)
class BlendedPrior(FittedPrior):
    weight: Floats
    priors: tuple[FittedPrior, ...]

    @property
    def depth(self) -> int:
        return sum(prior.depth for prior in self.priors)

    def law(self, design: Design, likelihood: Likelihood | None = None) -> Law:
        laws = [prior.law(design, likelihood) for prior in self.priors]
        return blend(self.weight, laws)

    def posterior(self, evidence: Evidence) -> Law:
        laws = [prior.posterior(evidence) for prior in self.priors]
        return blend(self.weight, laws)
