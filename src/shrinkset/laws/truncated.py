"""Laws whose values are held between two limits."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shrinkset.arrays import Floats, Index
from shrinkset.laws.law import Law, Numbers


@dataclass(frozen=True, eq=False)
class Truncated(Law):
    """Given that the value is within the limits, which needs a chance above 1e-12."""

    law: Law
    low: Numbers = -np.inf
    high: Numbers = np.inf

    def __len__(self) -> int:
        return len(self.law)

    def take(self, index: Index) -> Truncated:
        low, high = (
            np.broadcast_to(end, len(self))[index] for end in (self.low, self.high)
        )
        return Truncated(self.law.take(index), low, high)

    @cached_property
    def _before(self) -> Floats:
        return self.law.below(self.low)

    @cached_property
    def _inside(self) -> Floats:
        return self.law.cdf(self.high) - self._before

    def logpdf(self, x: Numbers) -> Floats:
        inside = (x >= self.low) & (x <= self.high)
        return np.where(inside, self.law.logpdf(x) - np.log(self._inside), -np.inf)

    def cdf(self, x: Numbers) -> Floats:
        return np.clip((self.law.cdf(x) - self._before) / self._inside, 0, 1)

    def mass(self, x: Numbers) -> Floats:
        inside = (x >= self.low) & (x <= self.high)
        return self.law.mass(x) * inside / self._inside

    def quantile(self, q: Numbers) -> Floats:
        whole = np.minimum(self._before + q * self._inside, 1 - 1e-16)
        return np.clip(self.law.quantile(whole), self.low, self.high)


@dataclass(frozen=True, eq=False)
class Clipped(Law):
    """A law whose mass beyond each limit is moved onto it."""

    law: Law
    low: float
    high: float

    def __len__(self) -> int:
        return len(self.law)

    def take(self, index: Index) -> Clipped:
        return Clipped(self.law.take(index), self.low, self.high)

    def logpdf(self, x: Numbers) -> Floats:
        return np.where((x > self.low) & (x < self.high), self.law.logpdf(x), -np.inf)

    def cdf(self, x: Numbers) -> Floats:
        return np.maximum(self.law.cdf(x) * (x >= self.low), x >= self.high)

    def below(self, x: Numbers) -> Floats:
        return np.maximum(self.law.below(x) * (x > self.low), x > self.high)

    def mass(self, x: Numbers) -> Floats:
        return self.cdf(x) - self.below(x)

    def quantile(self, q: Numbers) -> Floats:
        return np.clip(self.law.quantile(q), self.low, self.high)

    def quantiles(self, probabilities: Sequence[float]) -> Floats:
        return np.clip(self.law.quantiles(probabilities), self.low, self.high)
