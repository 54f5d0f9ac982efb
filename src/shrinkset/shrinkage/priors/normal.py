"""The fitted normal prior."""

from dataclasses import dataclass

import numpy as np

from shrinkset.arrays import Floats
from shrinkset.laws.law import Law
from shrinkset.laws.normal import NormalMixture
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
        x = design.matrix.T
        mean = self.coefficients @ x if design.known_mean is None else design.known_mean
        doubt = np.maximum(np.einsum("kju,ju->ku", self.covariance @ x, x), 0)
        return NormalMixture.of(
            self.weight[:, None], mean, self.variance[:, None] + doubt
        )
