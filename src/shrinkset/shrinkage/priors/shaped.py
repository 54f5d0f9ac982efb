"""A fitted prior of any shape, whose mean and spread may follow precision."""

from dataclasses import dataclass

import numpy as np

from shrinkset.arrays import Floats
from shrinkset.laws.law import Law
from shrinkset.laws.normal import NormalMixture
from shrinkset.numerics.coded import (
    Regressors,
    above,
    squared_length,
)
from shrinkset.shrinkage.design import Design
from shrinkset.shrinkage.likelihoods.base import Likelihood
from shrinkset.shrinkage.priors.base import FittedPrior
from shrinkset.shrinkage.priors.ensemble import Ensemble
from shrinkset.shrinkage.priors.imprecision import Imprecision


@dataclass(frozen=True, eq=False)
class ShapedPrior(FittedPrior):
    """A true value is `design.mean(shift) + unit * (regression + effect)`."""

    shift: Floats
    unit: float
    effects: Ensemble
    measure: Imprecision
    coefficients: Floats
    """Of the covariates, and then of the powers of imprecision."""
    slope_errors: Floats
    """The coefficients' covariance, but for their level, is its transpose times it."""
    usual_imprecisions: Floats
    """A unit with no data is equally likely to have each."""
    usual_powers: Floats

    @property
    def depth(self) -> int:
        return len(self.effects.member)

    def law(self, design: Design, likelihood: Likelihood | None = None) -> Law:
        x, degree = design.x, len(self.usual_powers)
        if likelihood is None:
            weight, mean, variance = self.of_any_precision()
            line, doubt = self.line(x)
        else:
            noise = (likelihood.followed() / self.unit) ** 2
            imprecision = self.measure(np.maximum(noise, 1e-300))
            weight, mean, variance = self.effects.prior(imprecision)
            line, doubt = self.line(x, self.measure.powers(imprecision, degree))
        return NormalMixture.of(
            weight / weight.sum(),
            design.mean(self.shift) + self.unit * (line + mean),
            self.unit**2 * (variance + doubt),
        )

    def line(
        self, x: Regressors, powers: Floats | None = None
    ) -> tuple[Floats, Floats]:
        """The regression, and the variance that the error in its slopes adds.

        Without `powers`, the trend in precision is left to `of_any_precision`.
        """
        usual = np.repeat(self.usual_powers[:, None], x.shape[1], axis=1)
        both = above(x, usual if powers is None else powers)
        line = (
            self.coefficients[: x.shape[0]] @ x
            if powers is None
            else self.coefficients @ both
        )
        return line, squared_length(both, self.slope_errors)

    def of_any_precision(self) -> tuple[Floats, Floats, Floats]:
        """Weights, means and variances of the effects, each (components, 1)."""
        levels, p = self.usual_imprecisions, len(self.shift)
        weight, mean, variance = self.effects.prior(levels)
        powers = self.measure.powers(levels, len(self.usual_powers))
        mean += self.coefficients[p:] @ powers
        weight = np.broadcast_to(weight, mean.shape) / (weight.sum() * len(levels))
        return weight.reshape(-1, 1), mean.reshape(-1, 1), variance.reshape(-1, 1)
