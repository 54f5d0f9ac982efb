"""The prior for standard errors that may be noisy, or follow the estimates.

Weighting units by such errors is biased, but their mean square is not. So every unit
is shrunk as if it had the mean sampling variance. That linear rule has the stated
mean squared error whatever the errors depend on.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from shrinkset.arrays import Floats
from shrinkset.laws.law import Law
from shrinkset.laws.normal import NormalMixture
from shrinkset.shrinkage.design import Design
from shrinkset.shrinkage.likelihoods.base import Evidence, Likelihood
from shrinkset.shrinkage.likelihoods.normal import NormalErrors
from shrinkset.shrinkage.priors.base import FittedPrior
from shrinkset.shrinkage.priors.normal import NormalPrior

# These were chosen on the cells of benchmarks/real_coverage.py.
# An error of this many times the SD of all the estimates has half its square added to
# the pooled variance, lest a very noisy unit be believed. At 5, the worst cell's error
# rose from 0.79 to 0.98.
OUTSIZE = 10.0
# The share of a unit's own squared error in the width of its interval. Any share is
# right on average; a half scored 0.90, and none 1.03.
OWN_SHARE = 0.5
# Where ν errors make up the mean square, it is itself in doubt, and variances grow by
# this over ν, much as Student's do. Without that the worst cell covered 0.90.
FEW_ERRORS = 3.0


class PooledNoise(NamedTuple):
    variance: float
    """The mean of the units' squared standard errors."""
    total: float
    """The same, plus the variance of the true values."""
    errors: float
    """Satterthwaite's number of equal errors that would give as sure a mean."""

    def used(self, own: Floats) -> Floats:
        """The variance to shrink by, for units with these squared errors."""
        with np.errstate(divide="ignore", over="ignore"):
            outsize = 1 / (1 + (OUTSIZE**2 * self.total / own) ** 2)
        return np.asarray(self.variance + own * outsize)

    def spread(self, posterior: Floats, pull: Floats, own: Floats) -> Floats:
        """From the posterior variance and shrinkage that `used` gives."""
        variance = posterior + OWN_SHARE * (1 - pull) ** 2 * (own - self.used(own))
        return np.asarray(variance * (1 + FEW_ERRORS / self.errors))


@dataclass(frozen=True, eq=False)
class PooledPrior(FittedPrior):
    normal: NormalPrior
    noise: PooledNoise

    @property
    def depth(self) -> int:
        return self.normal.depth

    def law(self, design: Design, likelihood: Likelihood | None = None) -> Law:
        return self.normal.law(design)

    def posterior(self, evidence: Evidence) -> Law:
        likelihood, design = evidence
        if not isinstance(likelihood, NormalErrors):
            return super().posterior(evidence)
        prior, own = self.normal.law(design), likelihood.se**2
        used = self.noise.used(own)
        law = NormalErrors(likelihood.y, np.sqrt(used)).update(prior)
        assert isinstance(prior, NormalMixture) and isinstance(law, NormalMixture)
        pull = used / (used + prior.parts.spread)
        variance = self.noise.spread(law.parts.spread, pull, own)
        return NormalMixture.of(law.weight, law.parts.centre, variance)
