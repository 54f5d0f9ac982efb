"""The rows' likelihoods, each as normal rows that the exact solver can take."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields, replace
from functools import cache, cached_property
from typing import ClassVar, Self

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from shrinkset.arrays import Floats, Index, Ints
from shrinkset.laws.conjugate.base import QuadraticFamily
from shrinkset.laws.conjugate.binomial import Proportions
from shrinkset.laws.conjugate.poisson import Rates
from shrinkset.laws.transformed import Identity, Link, Log, Logit
from shrinkset.numerics.batches import blocks

MOST_POINTS = 24
FLATTEST = 1e-12


@dataclass(frozen=True, eq=False)
class RowData(ABC):
    value: Floats
    """A measurement, or a count over its size."""
    size: Floats
    """A precision, trials or exposure, times any weight. It is positive."""
    link: ClassVar[Link]

    def take(self, index: Index) -> Self:
        arrays = {own.name: getattr(self, own.name) for own in fields(self)}
        return replace(
            self, **{k: v[index] for k, v in arrays.items() if v is not None}
        )

    @abstractmethod
    def simulate(
        self, predictor: Floats, noise: float, rng: np.random.Generator
    ) -> Self:
        """New rows, whose variance is `noise` times that which their size implies."""


@dataclass(frozen=True, eq=False)
class NormalRows(RowData):
    df: Floats | None = None
    """Within each row, if the variance is to be learnt: 0 for one observation."""
    squares: Floats | None = None
    """Of each row's observations about its value."""
    link = Identity()

    def simulate(
        self, predictor: Floats, noise: float, rng: np.random.Generator
    ) -> Self:
        value = rng.normal(predictor, np.sqrt(noise / self.size))
        squares = None if self.df is None else rng.gamma(self.df / 2, 2 * noise)
        return replace(self, value=value, squares=squares)


@dataclass(frozen=True, eq=False)
class CountRows(RowData):
    repeats: Floats | None = None
    """How many times each row counts."""
    family: ClassVar[QuadraticFamily]

    @staticmethod
    @abstractmethod
    def cumulant(predictor: Floats) -> Floats:
        """The log-likelihood is size × (value × predictor − this)."""

    @staticmethod
    @abstractmethod
    def expected(mean: Floats, variance: Floats, which: Ints) -> tuple[Floats, Floats]:
        """The cumulant's first two derivatives, averaged over a normal predictor.

        `which` gives each mean's place among the variances.
        """

    @abstractmethod
    def smoothed(self, total: Floats, size: Floats, toward: float) -> Floats:
        """A rough predictor, from these counts and half an event at that value."""

    @property
    def can_vary_more(self) -> bool:
        """Whether rows could vary more than their law says."""
        return True

    @property
    def own_size(self) -> Floats:
        return self.size if self.repeats is None else self.size / self.repeats


class PoissonRows(CountRows):
    link, family = Log(), Rates()

    @staticmethod
    def cumulant(predictor: Floats) -> Floats:
        return np.exp(np.minimum(predictor, 600))

    @staticmethod
    def expected(mean: Floats, variance: Floats, which: Ints) -> tuple[Floats, Floats]:
        rate = np.exp(np.clip(mean + (variance / 2).take(which), -300, 300))
        return rate, rate.copy()

    def smoothed(self, total: Floats, size: Floats, toward: float) -> Floats:
        return np.log((total + 0.5) / (size + 0.5 / toward))

    def simulate(
        self, predictor: Floats, noise: float, rng: np.random.Generator
    ) -> Self:
        size = self.own_size / noise
        mean = np.minimum(size * self.link.value(predictor), 1e15)
        return replace(self, value=rng.poisson(mean) / size)


class BinomialRows(CountRows):
    link, family = Logit(), Proportions()

    @staticmethod
    def cumulant(predictor: Floats) -> Floats:
        return np.maximum(predictor, 0) + np.log1p(np.exp(-np.abs(predictor)))

    @staticmethod
    def expected(mean: Floats, variance: Floats, which: Ints) -> tuple[Floats, Floats]:
        # Enough points for three digits at the widest variance.
        points, weights = _rule(int(min(3 + 5 * variance.max(), MOST_POINTS)))
        sd = np.sqrt(variance)

        def factors(some: Ints | slice) -> Floats:
            return np.exp(np.clip(points * sd[some], -300, 300))

        # They are kept for all the variances only where that takes little memory.
        kept = factors(slice(None)) if len(points) * len(sd) < len(mean) else None
        chance, slope = np.empty(len(mean)), np.empty(len(mean))
        for rows in blocks(len(mean), 4):
            own = which[rows]
            odds = factors(own) if kept is None else kept.take(own, axis=1)
            odds *= np.exp(-mean[rows].clip(-300, 300))
            yes = 1 + odds
            np.reciprocal(yes, out=yes)
            odds *= yes
            odds *= yes
            chance[rows], slope[rows] = weights @ yes, weights @ odds
        return chance, np.maximum(slope, FLATTEST, out=slope)

    def smoothed(self, total: Floats, size: Floats, toward: float) -> Floats:
        failures = np.maximum(size - total, 0)
        return np.log((total + 0.5 / (1 - toward)) / (failures + 0.5 / toward))

    @cached_property
    def can_vary_more(self) -> bool:
        return bool(((self.value > 0) & (self.value < 1)).any())

    def simulate(
        self, predictor: Floats, noise: float, rng: np.random.Generator
    ) -> Self:
        trials = np.maximum(np.rint(self.own_size / noise), 1).astype(np.int64)
        return replace(
            self, value=rng.binomial(trials, self.link.value(predictor)) / trials
        )


@cache
def _rule(count: int) -> tuple[Floats, Floats]:
    points, weights = hermegauss(count)
    return points[:, None], weights / weights.sum()
