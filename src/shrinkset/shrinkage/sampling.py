"""Joint draws of the units' true values.

Independent units share only the prior's parameters. A draw picks those, then a normal
stand-in for each unit, and takes the stand-in to the same quantile of the unit's own
law. The marginals are always the posterior's own. Under a normal prior the stand-in is
the true value itself, so the whole joint law is exact. Linked units' stand-ins are
drawn together.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from shrinkset.arrays import Floats, Index, Ints
from shrinkset.laws.law import Law
from shrinkset.laws.mixture import choose
from shrinkset.laws.normal import NormalMixture
from shrinkset.numerics.batches import blocks
from shrinkset.numerics.interpolation import through

# Quantiles are tabulated out to this many SDs of a normal.
REACH = 4.2
# Long tables have so few draws that a coarser table of quantiles serves.
MOST_QUANTILES, FEWEST_QUANTILES, TABULATED = 65, 17, 1_300_000

Noise = Callable[[int, np.random.Generator], Iterator[tuple[int, Floats]]]
"""So many draws, in blocks of shape (draws, units), each behind its value's index."""


class Sharing(NamedTuple):
    """The stand-ins, at each of some weighted values of the prior's parameters."""

    weight: Floats
    """Shape (values,)."""
    mean: Floats
    """Shape (values, units), like the next two; on any scale that suits the unit."""
    variance: Floats
    pull: Floats
    """The derivative of the mean in the unit's prior mean."""
    x: Floats
    """Shape (p, units)."""
    covariance: Floats
    """Shape (values, p, p): of the coefficients. Its effect is part of `variance`."""
    noise: Noise | None = None
    """Where units are linked by more than that: their standardised errors together."""

    @classmethod
    def none(cls, count: int) -> Sharing:
        """For independent units."""
        zero = np.zeros((1, count))
        return cls(np.ones(1), zero, zero + 1, zero, zero[:0], np.zeros((1, 0, 0)))

    def take(self, index: Index) -> Sharing:
        mean, variance, pull, x = (values[:, index] for values in self[1:5])
        noise = self.noise and partial(_taken, self.noise, index)
        return Sharing(self.weight, mean, variance, pull, x, self.covariance, noise)

    def placed(self, places: Ints, count: int) -> Sharing:
        """Among `count` units, of which the others are independent."""

        def widen(values: Floats, fill: float) -> Floats:
            wide = np.full((len(values), count), fill)
            wide[:, places] = values
            return wide

        mean, variance, pull, x = map(widen, self[1:5], (0.0, 1.0, 0.0, 0.0))
        noise = self.noise and partial(_placed, self.noise, places, count)
        return Sharing(self.weight, mean, variance, pull, x, self.covariance, noise)


def _taken(
    noise: Noise, index: Index, draws: int, rng: np.random.Generator
) -> Iterator[tuple[int, Floats]]:
    return ((k, errors[:, index]) for k, errors in noise(draws, rng))


def _placed(
    noise: Noise, places: Ints, count: int, draws: int, rng: np.random.Generator
) -> Iterator[tuple[int, Floats]]:
    for k, errors in noise(draws, rng):
        wide = rng.standard_normal((len(errors), count))
        wide[:, places] = errors
        yield k, wide


class Drawn(NamedTuple):
    """Shape (draws, units)."""

    values: Floats
    centre: Floats
    """The stand-in's mean and SD, given what the units share."""
    sd: Floats


@dataclass(frozen=True, eq=False)
class Sampler:
    quantiles: Floats
    """Shape (probits, units) and column-major, like `stand_ins`."""
    stand_ins: Floats
    sharing: Sharing
    """Standardised, with the units' own variances and the covariances' roots."""

    @classmethod
    def of(cls, law: Law, sharing: Sharing, sign: int = 1) -> Sampler:
        """For `sign` times the true values."""
        count = len(law)
        size = int(np.clip(TABULATED // count, FEWEST_QUANTILES, MOST_QUANTILES))
        probits = np.linspace(-REACH, REACH, size)
        quantiles = law.quantiles(ndtr(sign * probits).tolist())
        quantiles *= sign
        np.maximum.accumulate(quantiles, axis=0, out=quantiles)
        for row, probit in zip(quantiles, probits, strict=True):
            # Values that tie, such as proportions of 1, take turns to be the higher.
            row += probit * (4e-15 * np.abs(row) + 1e-300)
        quantiles = np.asfortranarray(quantiles)

        weight, mean, variance, pull, x, covariance, noise = sharing
        mean = sign * (mean - weight @ mean)
        sd = np.sqrt(weight @ (variance + mean * mean))
        sd[sd == 0] = 1
        mean, variance, pull = mean / sd, variance / sd**2, pull / sd
        sizes, axes = np.linalg.eigh(covariance)
        root = (axes * np.sqrt(np.maximum(sizes, 0))[:, None]) @ axes.mT
        stand_ins = np.empty_like(quantiles)
        for block in blocks(count, len(weight) * (len(x) + 1)):
            shared = ((root @ x[:, block] * pull[:, None, block]) ** 2).sum(axis=1)
            variance[:, block] = own = np.maximum(variance[:, block] - shared, 1e-12)
            mixture = NormalMixture.of(weight[:, None], mean[:, block], own + shared)
            stand_ins[:, block] = mixture.quantiles(ndtr(probits).tolist())
        standard = Sharing(weight, mean, variance, pull, x, root, noise)
        return cls(quantiles, stand_ins, standard)

    def take(self, index: Ints) -> Sampler:
        tables = self.quantiles.T[index].T, self.stand_ins.T[index].T
        return Sampler(*tables, self.sharing.take(index))

    def blocks(self, draws: int, rng: np.random.Generator) -> Iterator[Drawn]:
        """A Latin hypercube: each random number visits each of its strata once."""
        weight, mean, variance, pull, x, root, noise = self.sharing
        if noise:
            for node, errors in noise(draws, rng):
                drawn = mean[node] + np.sqrt(variance[node]) * errors
                values = through(self.stand_ins, self.quantiles, drawn)
                yield Drawn(values, drawn, np.full_like(drawn, 1e-12))
            return
        p, count = x.shape
        uniform = (np.arange(draws) + 0.5) / draws
        strata = np.arange(draws, dtype=np.min_scalar_type(draws))
        strata = np.tile(strata, (1 + p + count, 1))
        rng.permuted(strata, axis=1, out=strata)
        value, probit = choose(weight, uniform[strata[0]]), ndtri(uniform)
        error, sd = probit[strata[1 : 1 + p].T], np.sqrt(variance)
        for k in np.unique(value):
            error[value == k] @= root[k]
        for block in blocks(draws, count, least=1):
            k = value[block]
            centre, own = mean[k] + pull[k] * (error[block] @ x), sd[k]
            stand_in = centre + own * probit[strata[1 + p :, block].T]
            yield Drawn(through(self.stand_ins, self.quantiles, stand_in), centre, own)

    def chance_above(self, drawn: Drawn, threshold: Floats) -> Floats:
        """Of each unit passing its threshold, given what the units share."""
        cut = through(self.quantiles, self.stand_ins, threshold)
        with np.errstate(over="ignore"):
            return ndtr((drawn.centre - cut) / drawn.sd)
