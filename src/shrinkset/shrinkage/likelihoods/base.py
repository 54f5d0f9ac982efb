"""What every likelihood gives."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtr

from shrinkset.arrays import Bools, Floats, Index
from shrinkset.laws.law import Law
from shrinkset.laws.normal import Normal
from shrinkset.laws.transformed import Identity, Link
from shrinkset.numerics.batches import blocks
from shrinkset.shrinkage.design import Design
from shrinkset.shrinkage.likelihoods.quadrature import EVERY, FINE, integrate
from shrinkset.shrinkage.posterior import Units

# Data that widen a prior count as taking away this share of its variance.
LEAST_LEARNT = 0.01


class Likelihood(ABC):
    """The data of some units. A unit may have none."""

    @property
    def link(self) -> Link:
        """The scale on which the true values can take any size."""
        return Identity()

    @property
    @abstractmethod
    def present(self) -> Bools:
        """The units that have data."""

    @abstractmethod
    def take(self, index: Index) -> Self: ...

    @abstractmethod
    def loglik(self, truth: Floats) -> Floats:
        """Of true values with the units on their last axis, but for a constant."""

    @abstractmethod
    def direct(self) -> Law:
        """Each true value from the unit's own data alone; NaN if it has none."""

    @abstractmethod
    def simulate(self, truth: Floats, rng: np.random.Generator) -> Self:
        """New data of the same precision, for one true value for each unit."""

    def loglik_of(self, truth: Floats, units: Index) -> Floats:
        return (self if units is EVERY else self.take(units)).loglik(truth)

    def __len__(self) -> int:
        return len(self.present)

    @property
    def known(self) -> Bools:
        """The units whose data give their true value exactly."""
        return np.zeros(len(self), dtype=bool)

    def raw(self) -> Floats:
        """Each unit's own estimate."""
        return self.direct().quantile(0.5)

    def unaided(self, level: float) -> Units:
        """Each unit's own estimate and interval."""
        raw = self.raw()
        units = Units.of(self.direct(), level, raw, raw * np.nan)
        return units._replace(estimate=raw, shrinkage=0 * raw)

    def moderated(self) -> Likelihood:
        """The same data, with `direct` sharpened by what all units say of the noise."""
        return self

    def shared_error(self) -> Floats | None:
        """The SD of an error that all units may have in common, where there is one."""
        return None

    def working(self) -> tuple[Floats, Floats]:
        """An estimate and its error on the link's scale, in place of the data."""
        low, high = self.link.working(self.direct().quantiles(ndtr([-1, 1]).tolist()))
        return (low + high) / 2, (high - low) / 2

    def volume(self) -> Floats:
        """How much data each unit has: its noise variance falls in proportion."""
        with np.errstate(divide="ignore"):
            return np.asarray(self.working()[1] ** -2.0)

    def tail(self, truth: Floats) -> Floats:
        """The chance of data lower than those seen, with half that of a tie."""
        return self.direct().sf(truth)

    def halves(self, rng: np.random.Generator) -> tuple[Self, Self] | None:
        """Two independent parts of the data, where they can be split."""
        return None

    @property
    def sized(self) -> bool:
        """Whether `followed` gives other errors than `working` does."""
        return False

    def followed(self) -> Floats:
        """The standard errors that a prior's mean and spread may follow."""
        return self.working()[1]

    def matched(self, mean: Floats, variance: Floats) -> tuple[Floats, Floats]:
        """`working` values that move a normal prior on that scale as the data do."""

        def moments(block: slice) -> list[Floats]:
            own, prior = self.take(block), Normal(mean[block], variance[block])
            law = integrate(
                lambda t, units: own.loglik_of(own.link.value(t), units),
                *own.working(),
                Identity(),
                prior,
            )
            return [law.mean(), law.variance()]

        centre, spread = np.hstack(
            [moments(b) for b in blocks(len(self), FINE.points // 2)]
        )
        learnt = np.maximum(1 - spread / variance, LEAST_LEARNT)
        return mean + (centre - mean) / learnt, np.sqrt(spread / learnt)

    def update(self, prior: Law) -> Law:
        """The posterior of units that all have data, from a prior law for each.

        A likelihood replaces this for the priors with which it has a closed form.
        """
        return integrate(self.loglik_of, *self.working(), self.link, prior)


class Evidence(NamedTuple):
    """One table, as the engines take it."""

    likelihood: Likelihood
    design: Design

    def take(self, index: Index) -> Evidence:
        return Evidence(self.likelihood.take(index), self.design.take(index))
