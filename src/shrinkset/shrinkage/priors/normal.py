"""The fitted normal prior."""

from dataclasses import dataclass

from shrinkset.arrays import Floats
from shrinkset.laws.law import Law
from shrinkset.laws.normal import NormalMixture
from shrinkset.numerics.coded import (
    variance_along,
)
from shrinkset.shrinkage.design import Design
from shrinkset.shrinkage.likelihoods.base import Likelihood
from shrinkset.shrinkage.priors.base import FittedPrior


@dataclass(frozen=True, eq=False)
class NormalPrior(FittedPrior):
    """Values of τ² along the first axis, with the coefficients' normal law at each."""

    weight: Floats
    variance: Floats
    coefficients: Floats
    covariance: Floats

    @property
    def depth(self) -> int:
        return len(self.weight)

    def law(self, design: Design, likelihood: Likelihood | None = None) -> Law:
        x = design.x
        mean = self.coefficients @ x if design.known_mean is None else design.known_mean
        doubt = variance_along(x, self.covariance)
        return NormalMixture.of(
            self.weight[:, None], mean, self.variance[:, None] + doubt
        )
