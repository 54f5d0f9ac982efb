"""The estimators and intervals on offer, and what each is called in print."""

from dataclasses import dataclass

from shrinkset.shrinkage.normal.method import DRAWS

ESTIMATORS = {
    "adjusted": "the mode of the adjusted profile likelihood (Cox and Reid 1987) "
    "times the hyperprior, with Jeffreys' prior on the coefficients of counts",
    "ml": "maximum marginal likelihood",
    "moments": "setting Pearson's statistic to its degrees of freedom (Williams 1982)",
}
INTERVALS = {
    "calibrated": "equal-tailed posterior intervals that allow for the estimation of "
    "the prior: its variance has a hyperprior proportional to the mean of one less "
    "the shrinkage, tapered for very wide priors; its coefficients are integrated out "
    "by Laplace's method; and each posterior is matched in mean and spread by a "
    "member of the conjugate family",
    "score": "score intervals centred on the shrunk estimate",
    "naive": "posterior intervals that treat the fitted prior as known",
    "bootstrap": "posterior intervals mixed over parametric bootstrap refits (Laird "
    "and Louis 1987), matched in mean and spread by a member of the conjugate family",
    "direct": "from each unit's own data (Wilson's for proportions, exact for Poisson "
    "counts, and otherwise by the likelihood ratio)",
}


@dataclass(frozen=True)
class Method:
    estimator: str
    interval: str
    level: float
    seed: int
    draws: int = DRAWS
    concentration: float | None = None
    """Where it is known. The coefficients are then fitted as `estimator` does."""
