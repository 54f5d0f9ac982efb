"""Estimates whose standard errors come from a few rows of their own."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from shrinkset.arrays import Bools, Floats, Index
from shrinkset.laws.law import Law
from shrinkset.laws.student import Student
from shrinkset.shrinkage.likelihoods.base import Likelihood
from shrinkset.shrinkage.likelihoods.noise import MOST_DF, Moderated, Noise
from shrinkset.shrinkage.likelihoods.normal import NormalErrors
from shrinkset.shrinkage.likelihoods.quadrature import Plan, integrate
from shrinkset.shrinkage.posterior import Units, tails

# Gauss's two-point rule for the weight 2(1 - u) on (0, 1): places and weights.
DEVIANCE_RULE = tuple(
    ((4 + side * 6**0.5) / 10, 0.5 - side * 6**0.5 / 18) for side in (-1, 1)
)
PLAN = Plan(21, 25, 32, 0.06)
"""Limits are then within about 0.02 SD, and 0.05 SD between two peaks."""
SHARED_ERROR = 0.25
"""Estimates from the same few samples, such as genes on arrays, err together. In splits
of real arrays, all genes were off by up to 0.15 of their standard errors."""


@dataclass(frozen=True, eq=False)
class EstimatedErrors(Likelihood):
    """Wedderburn's quasi-likelihood, with Student tails for the unit's dispersion."""

    y: Floats
    """NaN, like `n`, where there is no observation."""
    se: Floats
    """Zero for equal values, and NaN where it is not known, as for one row."""
    n: Floats
    """One more than the degrees of freedom."""
    noise: Noise
    of_rows: bool = False
    """Whether each unit is the plain mean of rows that no other unit has."""
    learnt_here: bool = True

    @classmethod
    def learn(
        cls, y: Floats, se: Floats, n: Floats, of_rows: bool = False
    ) -> EstimatedErrors:
        """Some unit must have an error above zero."""
        shown = ~np.isnan(se)
        # Errors that are as good as exact say nothing of how sample variances scatter.
        if (se[rough := shown & (n < MOST_DF)] > 0).any():
            shown = rough
        return cls(y, se, n, Noise.fit(y[shown], se[shown], n[shown]), of_rows)

    @property
    def present(self) -> Bools:
        return ~np.isnan(self.y)

    def take(self, index: Index) -> EstimatedErrors:
        return replace(self, y=self.y[index], se=self.se[index], n=self.n[index])

    @cached_property
    def errors(self) -> Moderated:
        errors = self.noise.moderate(self.y, self.se, self.n)
        # No table of points can hold a peak that is narrower than the digits of y.
        least = (4 * np.spacing(self.y)) ** 2
        return errors._replace(variance=np.maximum(errors.variance, least))

    @cached_property
    def _height(self) -> Floats:
        return self.noise.curve(self.y)

    def _variance(self, height: Floats | float) -> Floats:
        """Of each estimate, were the curve at this height."""
        change = height / self._height
        return np.asarray(self.errors.variance * change**self.errors.adherence)

    def variance_at(self, truth: Floats) -> Floats:
        return self._variance(self.noise.curve(truth) + self.noise.lift)

    def _deviance(self, truth: Floats) -> Floats:
        """The curve is the dear part, and single precision serves for it."""
        curve, gap = self.noise.curve, self.y - truth
        start, end, power, scale = (
            values.clip(-1e30, 1e30).astype(np.float32)
            for values in (
                curve.place(truth),
                curve.place(self.y),
                -self.errors.adherence,
                1 / self._height,
            )
        )
        precision = np.zeros(gap.shape, np.float32)
        for u, weight in DEVIANCE_RULE:
            change = curve.at((1 - u) * start + u * end) + float(self.noise.lift)
            change *= scale
            precision += weight * np.exp(power * np.log(change))
        return np.asarray(gap * gap / self.errors.variance * precision)

    def loglik(self, truth: Floats) -> Floats:
        df = self.errors.df
        return np.asarray(-(df + 1) / 2 * np.log(1 + self._deviance(truth) / df))

    def update(self, prior: Law) -> Law:
        return integrate(self.loglik_of, *self.working(), self.link, prior, PLAN)

    def steady(self) -> NormalErrors:
        """With errors that differ between units, but do not follow the estimates."""
        return NormalErrors(self.y, np.sqrt(self._variance(self.noise.level)))

    def pooled(self) -> NormalErrors:
        """With one variance for all rows, but for units that are sure of their own."""
        share, own = self.errors.adherence, self.errors.variance
        variance = share * self.noise.within / self.n + (1 - share) * own
        return NormalErrors(self.y, np.sqrt(variance))

    def around(self, truth: Floats) -> NormalErrors:
        """With normal errors under which these true values are about as surprising."""
        df = self.errors.df
        square = np.maximum(self._deviance(truth) / df, 1e-300)
        # Wallace's (1959) normal score of t.
        widening = square / np.log1p(square) * ((8 * df + 3) / (8 * df + 1)) ** 2
        se = np.sqrt(widening * self.variance_at(truth))
        return NormalErrors(self.y, se, self.followed())

    @property
    def sized(self) -> bool:
        return True

    def followed(self) -> Floats:
        """The part of the errors that cannot carry the estimates' own noise."""
        usual = np.sqrt(self.noise.within / self.n)
        return np.asarray(usual * (self.steady().se / usual) ** self.noise.reliability)

    def volume(self) -> Floats:
        return self.n if self.of_rows else super().volume()

    def tail(self, truth: Floats) -> Floats:
        return np.asarray(ndtr((self.y - truth) / self.around(truth).se))

    def working(self) -> tuple[Floats, Floats]:
        return self.y, np.sqrt(self.errors.variance)

    def moderated(self) -> EstimatedErrors:
        return replace(self, se=self.working()[1], n=self.errors.df + 1)

    def shared_error(self) -> Floats | None:
        return None if self.of_rows else SHARED_ERROR * self.working()[1]

    def direct(self) -> Student:
        """A unit that shows no spread of its own has to borrow one."""
        own = self.se > 0
        scale = np.where(own, self.se, self.working()[1])
        return Student(self.y, scale, np.where(own, self.n - 1, self.errors.df))

    def raw(self) -> Floats:
        return self.y

    def unaided(self, level: float) -> Units:
        law = self.direct()
        half = law.quantile(tails(level)[1]) - self.y
        nothing = np.full_like(self.y, np.nan)
        return Units(self.y, self.y - half, self.y + half, law.scale, 0 * half, nothing)

    def simulate(self, truth: Floats, rng: np.random.Generator) -> EstimatedErrors:
        sd, df = np.sqrt(self.variance_at(truth)), np.fmin(self.n - 1, MOST_DF)
        y = truth + sd * rng.standard_normal(len(truth))
        df[np.isnan(self.se)] = np.nan
        se = sd * np.sqrt(rng.chisquare(df) / df)
        if not self.learnt_here:
            return replace(self, y=y, se=se)
        return self.learn(y, se, self.n, self.of_rows)
