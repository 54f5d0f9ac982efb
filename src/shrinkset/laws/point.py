"""Values that are known."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from shrinkset.arrays import Floats, Index
from shrinkset.laws.law import Law, Numbers


@dataclass(frozen=True, eq=False)
class PointMass(Law):
    value: Floats

    def __len__(self) -> int:
        return int(self.value.shape[-1])

    def take(self, index: Index) -> PointMass:
        return PointMass(self.value[..., index])

    def logpdf(self, x: Numbers) -> Floats:
        return np.full(np.broadcast(x, self.value).shape, -np.inf)

    def cdf(self, x: Numbers) -> Floats:
        return np.asarray(self.value <= x, dtype=float)

    def mass(self, x: Numbers) -> Floats:
        return np.asarray(self.value == x, dtype=float)

    def quantile(self, q: Numbers) -> Floats:
        return self.value + np.zeros(np.shape(q))

    def mean(self) -> Floats:
        return self.value

    def variance(self) -> Floats:
        return np.zeros(self.value.shape)
