"""The fitted conjugate prior."""

from dataclasses import dataclass

import numpy as np

from shrinkset.arrays import Floats
from shrinkset.laws.conjugate.base import QuadraticFamily
from shrinkset.laws.law import Law
from shrinkset.shrinkage.design import Design, stacked
from shrinkset.shrinkage.likelihoods.base import Likelihood
from shrinkset.shrinkage.priors.base import FittedPrior
from shrinkset.shrinkage.priors.conjugate.parameters import Counts, Line, Nodes
from shrinkset.shrinkage.priors.conjugate.update import rough_mixture, unit_priors


@dataclass(frozen=True, eq=False)
class ConjugatePrior(FittedPrior):
    """Concentrations along the first axis, with the coefficients' law at each."""

    family: QuadraticFamily
    weight: Floats
    concentration: Floats
    coefficients: Floats
    covariance: Floats
    skew: Floats | None = None

    @classmethod
    def of(cls, family: QuadraticFamily, nodes: Nodes) -> "ConjugatePrior":
        """From the nodes of one table."""
        concentration, beta, covariance = (values[0] for values in nodes.lines[:3])
        skew = None if nodes.skew is None else nodes.skew[0]
        return cls(family, nodes.weight[0], concentration, beta, covariance, skew)

    @property
    def depth(self) -> int:
        return 2 * len(self.weight)

    @property
    def nodes(self) -> Nodes:
        values = self.concentration, self.coefficients, self.covariance
        concentration, beta, covariance = (part[None] for part in values)
        lines = Line(concentration, beta, covariance, concentration > 0)
        skew = None if self.skew is None else self.skew[None]
        return Nodes(self.weight[None], lines, skew)

    def law(self, design: Design, likelihood: Likelihood | None = None) -> Law:
        table = without_data(self.family, design)
        priors = unit_priors(self.family, table, self.nodes)
        return rough_mixture(self.family, table, priors, table.size == 0)


def without_data(family: QuadraticFamily, design: Design) -> Counts:
    nothing, mean = np.zeros((1, len(design))), design.known_mean
    offset = None if mean is None else family.link(mean)[None]
    return Counts(nothing, nothing, stacked([design]), offset)
