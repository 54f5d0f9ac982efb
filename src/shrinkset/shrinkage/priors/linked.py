"""A fitted prior for the logarithm or logit of the true values."""

from dataclasses import dataclass, replace

from shrinkset.laws.law import Law
from shrinkset.laws.transformed import LINKS, Transformed
from shrinkset.shrinkage.design import Design
from shrinkset.shrinkage.likelihoods.base import Likelihood
from shrinkset.shrinkage.priors.base import FittedPrior


@dataclass(frozen=True, eq=False)
class LinkedPrior(FittedPrior):
    prior: FittedPrior
    link: str

    @property
    def depth(self) -> int:
        return self.prior.depth

    def law(self, design: Design, likelihood: Likelihood | None = None) -> Law:
        law = self.prior.law(on_link(design, self.link), likelihood)
        return law if self.link == "identity" else Transformed(law, LINKS[self.link])


def on_link(design: Design, link: str) -> Design:
    if design.known_mean is None:
        return design
    return replace(design, known_mean=LINKS[link].working(design.known_mean))
