"""The questions: each is a function of a law, whether fitted or drawn from the data."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from shrinkset.arrays import Floats
from shrinkset.laws.law import Law, Numbers
from shrinkset.laws.means import mean_of, variance_of


class Laws(ABC):
    """The batch runs along the last axis, and arguments broadcast against it."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def take(self, i: int) -> Laws:
        """A batch of one."""

    @abstractmethod
    def quantile(self, q: Numbers) -> Floats: ...

    @abstractmethod
    def cdf(self, x: Numbers) -> Floats: ...

    @abstractmethod
    def sf(self, x: Numbers) -> Floats: ...

    @abstractmethod
    def pdf(self, x: Numbers) -> Floats:
        """For counts, the probability. NaN where the law has no such thing."""

    @abstractmethod
    def variance(self) -> Floats: ...

    @abstractmethod
    def _mean(self, beyond: Numbers, limit: Numbers) -> Floats:
        """Of min(X, limit), over the quantiles above `beyond`."""

    def mean(self, limit: Numbers = np.inf) -> Floats:
        return self._mean(0.0, limit)

    def tail_mean(self, q: Numbers) -> Floats:
        return self._mean(q, np.inf)

    def probability_below(self, x: Numbers) -> Floats:
        return self.cdf(x)

    def probability_above(self, x: Numbers) -> Floats:
        return self.sf(x)

    def std(self) -> Floats:
        return np.sqrt(self.variance())


@dataclass(frozen=True, eq=False)
class FittedLaws(Laws):
    """Members of a family. What they put beyond a possible value lies on it."""

    law: Law
    discrete: bool
    possible: Floats
    """The least and the greatest value, (2, batch or 1)."""
    detail: int = 1
    """How many times the usual nodes a mean takes."""

    def __len__(self) -> int:
        return len(self.law)

    def take(self, i: int) -> FittedLaws:
        possible = self.possible[:, [i % self.possible.shape[1]]]
        return FittedLaws(
            self.law.take(np.array([i])), self.discrete, possible, self.detail
        )

    def quantile(self, q: Numbers) -> Floats:
        return np.asarray(self.law.quantile(q).clip(*self.possible) + 0.0)

    def cdf(self, x: Numbers) -> Floats:
        least, most = self.possible
        return np.where((x < least) | (x >= most), x >= most, self.law.cdf(x))

    def sf(self, x: Numbers) -> Floats:
        least, most = self.possible
        return np.where((x < least) | (x >= most), x < least, self.law.sf(x))

    def pdf(self, x: Numbers) -> Floats:
        return self.law.mass(x) if self.discrete else np.exp(self.law.logpdf(x))

    def variance(self) -> Floats:
        return variance_of(self.law, discrete=self.discrete, detail=self.detail)

    def _mean(self, beyond: Numbers, limit: Numbers) -> Floats:
        least, most = self.possible
        top = np.minimum(limit, most)
        shape = np.broadcast_shapes(np.shape(beyond), top.shape, (len(self),))
        spans = (
            np.broadcast_to(a, shape).reshape(-1, len(self)) for a in (beyond, top)
        )
        found = [
            mean_of(
                self.law, *span, discrete=self.discrete, detail=self.detail, least=least
            )
            for span in zip(*spans, strict=True)
        ]
        return np.asarray(np.clip(np.reshape(found, shape), least, top))


class Question(NamedTuple):
    of: Callable[[Laws, Floats], Floats]
    """The answer of each law, at some points: probabilities, values or limits."""
    gives: str = ""
    """'quantile', 'chance', 'mean', 'limited mean', or nothing for any other figure."""
    direction: int = 0
    """For an answer that reads one point of the distribution function: 1 if larger
    values raise it, and -1 if they lower it."""


QUESTIONS = {
    "quantile": Question(lambda law, q: law.quantile(q), "quantile", 1),
    "probability_below": Question(lambda law, x: law.cdf(x), "chance", -1),
    "probability_above": Question(lambda law, x: law.sf(x), "chance", 1),
    "mean": Question(lambda law, limit: law.mean(limit), "limited mean"),
    "tail_mean": Question(lambda law, q: law.tail_mean(q), "mean"),
}
