"""Weighted averages of laws."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from shrinkset.arrays import Floats, Index, Ints
from shrinkset.laws.law import Law, Numbers, invert


@dataclass(frozen=True, eq=False)
class Mixture(Law):
    weight: Floats
    """Shape (components, batch or 1); each column adds up to 1."""
    parts: Law | Sequence[Law]
    """A law for each component, or one whose parameters are (components, batch)."""

    def __len__(self) -> int:
        return len(self.parts if isinstance(self.parts, Law) else self.parts[0])

    def take(self, index: Index) -> Self:
        weight = self.weight if self.weight.shape[-1] == 1 else self.weight[:, index]
        if isinstance(self.parts, Law):
            return replace(self, weight=weight, parts=self.parts.take(index))
        return replace(self, weight=weight, parts=[p.take(index) for p in self.parts])

    def _each(self, ask: Callable[[Law, Floats], Floats], x: Numbers = 0.0) -> Floats:
        """The components' answers, along the second axis from the end."""
        at = np.atleast_1d(x)
        if isinstance(self.parts, Law):
            return ask(self.parts, at[..., None, :])
        return np.stack([ask(part, at) for part in self.parts], axis=-2)

    def _chance(self, ask: Callable[[Law, Floats], Floats], x: Numbers) -> Floats:
        # Weights add up to 1 only to rounding, and certainty must be exact.
        chances = self._each(ask, x)
        return average(self.weight, chances) / average(
            self.weight, np.ones(chances.shape[-2:])
        )

    def logpdf(self, x: Numbers) -> Floats:
        logs = self._each(lambda law, x: law.logpdf(x), x)
        with np.errstate(divide="ignore"):
            # A component of no weight must not set the scale for the rest.
            logs = logs + np.log(self.weight)
            top = np.clip(logs.max(axis=-2), -1e300, 1e300)
            total = np.log(np.exp(logs - top[..., None, :]).sum(axis=-2))
        return np.asarray(top + total)

    def cdf(self, x: Numbers) -> Floats:
        return self._chance(lambda law, x: law.cdf(x), x)

    def sf(self, x: Numbers) -> Floats:
        return self._chance(lambda law, x: law.sf(x), x)

    def mass(self, x: Numbers) -> Floats:
        return self._chance(lambda law, x: law.mass(x), x)

    def quantile(self, q: Numbers) -> Floats:
        own = self._each(lambda law, q: law.quantile(q), q)
        return invert(self, q, own.min(axis=-2), own.max(axis=-2))

    def mean(self) -> Floats:
        return average(self.weight, self._each(lambda law, _: law.mean()))

    def variance(self) -> Floats:
        means = self._each(lambda law, _: law.mean())
        within = self._each(lambda law, _: law.variance())
        return average(self.weight, within + (means - average(self.weight, means)) ** 2)

    def partial_mean(self, x: Numbers) -> Floats:
        return average(self.weight, self._each(lambda law, x: law.partial_mean(x), x))

    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        chosen = choose(self.weight, rng.random((count, len(self))))
        if isinstance(self.parts, Law):
            every = self.parts.draw(rng, count)
        else:
            every = np.stack([part.draw(rng, count) for part in self.parts], axis=1)
        return np.take_along_axis(every, chosen[:, None], axis=1)[:, 0]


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


def shares_of(weight: Floats, logs: Floats) -> Floats:
    """The weights of components, given the log-likelihood of each."""
    with np.errstate(divide="ignore"):
        logs = logs + np.log(weight)
    shares: Floats = np.exp(logs - logs.max(axis=0))
    shares /= shares.sum(axis=0)
    return shares
