"""What an engine gives for one table."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping

import numpy as np

from shrinkset.arrays import Floats
from shrinkset.laws.law import Law
from shrinkset.shrinkage.design import Design
from shrinkset.shrinkage.likelihoods.base import Likelihood
from shrinkset.shrinkage.posterior import Posterior, Units
from shrinkset.shrinkage.priors.base import Facts, FittedPrior


class Solution(Posterior):
    """A posterior with the prior behind it. Units with no data are among its units."""

    @abstractmethod
    def prior(self) -> FittedPrior: ...

    @abstractmethod
    def facts(self) -> Facts:
        """The caller keeps the answer."""

    @abstractmethod
    def predict(self, design: Design) -> Units:
        """What `units` would give for further units with no data."""

    @abstractmethod
    def residuals(self) -> Floats:
        """Each observation's distance from its prior mean, in marginal SDs."""

    @abstractmethod
    def population(self, rng: np.random.Generator) -> Law:
        """The units' prior at one plausible value of its parameters."""

    def densities(self) -> Mapping[str, tuple[Floats, Floats]]:
        """Points and density of each kept prior, where the data chose among them."""
        return {}

    def companions(self, rng: np.random.Generator) -> Likelihood | None:
        """Stand-ins for the units that taught the prior, if those are others."""
        return None
