"""Weighted averages of laws."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from shrinkset.arrays import Floats, Index, Ints
from shrinkset.laws.law import Law, Numbers, invert


@dataclass(frozen=True, eq=False)
class Mixture(Law):
    weight: Floats
    """Shape (components, batch or 1); each column adds up to 1."""
    parts: Law
    """Its parameters have shape (components, batch)."""

    def __len__(self) -> int:
        return len(self.parts)

    def take(self, index: Index) -> Self:
        weight = self.weight if self.weight.shape[-1] == 1 else self.weight[:, index]
        return replace(self, weight=weight, parts=self.parts.take(index))

    def _chance(self, chances: Floats) -> Floats:
        # Weights add up to 1 only to rounding, and certainty must be exact.
        return average(self.weight, chances) / average(
            self.weight, np.ones(chances.shape[-2:])
        )

    def logpdf(self, x: Numbers) -> Floats:
        logs = self.parts.logpdf(_for_each(x))
        with np.errstate(divide="ignore"):
            # A component of no weight must not set the scale for the rest.
            logs = logs + np.log(self.weight)
            top = np.clip(logs.max(axis=-2), -1e300, 1e300)
            total = np.log(np.exp(logs - top[..., None, :]).sum(axis=-2))
        return np.asarray(top + total)

    def cdf(self, x: Numbers) -> Floats:
        return self._chance(self.parts.cdf(_for_each(x)))

    def sf(self, x: Numbers) -> Floats:
        return self._chance(self.parts.sf(_for_each(x)))

    def mass(self, x: Numbers) -> Floats:
        return self._chance(self.parts.mass(_for_each(x)))

    def quantile(self, q: Numbers) -> Floats:
        own = self.parts.quantile(_for_each(q))
        return invert(self, q, own.min(axis=-2), own.max(axis=-2))

    def mean(self) -> Floats:
        return average(self.weight, self.parts.mean())

    def variance(self) -> Floats:
        means = self.parts.mean()
        within = self.parts.variance()
        return average(self.weight, within + (means - average(self.weight, means)) ** 2)


def _for_each(x: Numbers) -> Floats:
    """To broadcast against the components."""
    return np.atleast_1d(x)[..., None, :]


def average(weight: Floats, values: Floats) -> Floats:
    """Over components, which run along the second axis from the end."""
    total: Floats = np.einsum("...km,...km->...m", weight, values)
    return total


def choose(weight: Floats, uniform: Floats) -> Ints:
    """The component that each uniform number falls in."""
    chosen = np.zeros(uniform.shape, dtype=np.intp)
    for below in weight[:-1].cumsum(axis=0) / weight.sum(axis=0):
        chosen += uniform > below
    return chosen
