"""Laws of proportions and rates that may be exactly 0 or 1."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shrinkset.arrays import Floats
from shrinkset.laws.conjugate.mixture import ConjugateMixture
from shrinkset.laws.law import Law, Numbers
from shrinkset.laws.mixture import Mixture
from shrinkset.laws.point import PointMass

# Tails further out than this are lost to rounding.
SLIGHTEST = 1e-12


@dataclass(frozen=True, eq=False)
class WithEnds(Mixture):
    """A mass at 0, a mass at 1, and a law for what lies between."""

    parts: Sequence[Law]

    @classmethod
    def of(cls, ends: Floats, between: ConjugateMixture) -> WithEnds:
        """`ends` has shape (2, batch)."""
        zero = np.zeros(len(between))
        weight = np.vstack([ends, np.maximum(1 - ends.sum(axis=0), 0)])
        return cls(weight, (PointMass(zero), PointMass(zero + 1), between))

    def quantile(self, q: Numbers) -> Floats:
        if np.ndim(q):
            return super().quantile(q)
        q, (at_zero, at_one, rest) = float(q), self.weight
        found = np.where(q <= at_zero, 0.0, 1.0)
        if len(inside := np.flatnonzero((at_zero < q) & (at_one <= 1 - q))):
            between = self.parts[2].take(inside)
            assert isinstance(between, ConjugateMixture)
            tail = 1 - q - at_one if q > 0.5 else q - at_zero
            tail = tail[inside] / np.maximum(rest[inside], SLIGHTEST)
            tail = np.clip(tail, SLIGHTEST, 1 - SLIGHTEST)
            found[inside] = between.quantile_near(q, tail)
        return found
