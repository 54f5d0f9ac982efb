"""Tails and limits of many mixtures of conjugate laws."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from shrinkset.arrays import Bools, Floats, Index
from shrinkset.laws.conjugate.base import QuadraticFamily
from shrinkset.laws.conjugate.law import Conjugate
from shrinkset.laws.law import Numbers
from shrinkset.laws.mixture import Mixture
from shrinkset.numerics.roots import find_root

# A step from a tail that is wrong by this share leaves it wrong by a tenth of that.
LAST_GAP = 0.03
# The same error is left from this gap, if the density is exact.
EXACT_GAP = 0.1
# With no more squared skewness than this, the normal tail is right to 1e-4.
NEARLY_NORMAL = 0.005
# A limit nearer than this to an end of the range is reported as that end.
NEAREST_ZERO, NEAREST_ONE = 1e-280, 1 - 1e-15


@dataclass(frozen=True, eq=False)
class ConjugateMixture(Mixture):
    parts: Conjugate

    @classmethod
    def of(
        cls, family: QuadraticFamily, weight: Floats, mean: Floats, strength: Floats
    ) -> ConjugateMixture:
        parts = Conjugate(family, *np.broadcast_arrays(mean * strength, strength))
        return cls(weight, parts)

    def cdf(self, x: Numbers) -> Floats:
        return self._tail(x, above=False)

    def sf(self, x: Numbers) -> Floats:
        return self._tail(x, above=True)

    def quantile(self, q: Numbers) -> Floats:
        if np.ndim(q):
            return super().quantile(q)
        q = float(q)
        return self.quantile_near(q, np.full(len(self), min(q, 1 - q)))

    @np.errstate(all="ignore")
    def quantile_near(self, q: float, tail: Floats) -> Floats:
        """Where each law leaves `tail` beyond it, which is about what `q` leaves."""
        above = q > 0.5
        if len(self.weight) > 1:
            return self.limit(*self._roughly(q), tail, above)
        # One law's tail at its own quantile is known, so the first step needs none.
        family, known = self.parts.family, min(q, 1 - q)
        start = self.parts.quantile(q)
        density = np.exp(self.parts.logpdf(start)) * family.slope(start)
        gap = np.log(known / tail if above else tail / known)
        found = family.mean(family.link(start) + gap * known / density)[0]
        if len(
            far := np.flatnonzero(
                ~((abs(gap) < EXACT_GAP) & np.isfinite(found) & (density[0] > 0))
            )
        ):
            own, guess = self.take(far), np.where(found > 0, found, start[0])[far]
            found[far] = own.limit(guess, np.sqrt(own.variance()), tail[far], above)
        return np.asarray(found)

    def _roughly(self, q: float) -> tuple[Floats, Floats]:
        """The quantile of one law with the same mean and SD, and that SD."""
        family, mean, variance = self.parts.family, self.mean(), self.variance()
        strength = np.maximum(
            family.variance(mean) / variance + family.quadratic[2],
            1 / (self.weight / self.parts.strength).sum(axis=0) / 10,
        )
        return family.quantile(mean * strength, strength, q), np.sqrt(variance)

    @np.errstate(all="ignore")
    def _tail(self, x: Numbers, above: bool) -> Floats:
        at = self.parts.in_range(np.atleast_1d(x))
        return np.clip(self._tail_and_density(at, above)[0], 0, 1)

    def _tail_and_density(self, x: Floats, above: bool) -> tuple[Floats, Floats]:
        """The density is that of the link, to a few percent: enough to steer by."""
        family, weight, strength = self.parts.family, self.weight, self.parts.strength
        mean, at = self.parts.mean(), x[..., None, :]
        _, a1, a2 = family.quadratic
        lost = np.maximum(strength * family.deviance(mean, at), 0)
        shape = strength * family.variance(mean)
        # The signed root of the deviance is normal to second order, once centred.
        skew = (a1 + 2 * a2 * mean) / np.sqrt(shape)
        z = np.copysign(np.sqrt(2 * lost), at - mean) + skew / 3
        tails = ndtr(-z if above else z)
        if (exact := skew * skew + 3 * abs(a2) / strength > NEARLY_NORMAL).any():
            exact, *law = np.broadcast_arrays(exact, self.parts.total, strength, at)
            total, own, at = (values[exact] for values in law)
            tails[exact] = family.tail(total, own, at, above)
        heights = shape / np.sqrt(family.discrete + 2 * np.pi * shape) * np.exp(-lost)
        return (
            (weight * tails).sum(axis=-2) / weight.sum(axis=0),
            (weight * heights).sum(axis=-2) * family.slope(x) / family.variance(x),
        )

    def _bracket(self, sd: Floats, below: Numbers) -> tuple[Floats, Floats]:
        """Bounds on a quantile, by Markov's inequality or else by Chebyshev's."""
        family, mean = self.parts.family, self.mean()
        if family.low < 0:
            return mean - sd / np.sqrt(below), mean + sd / np.sqrt(1 - below)
        least, most = np.full_like(mean, NEAREST_ZERO), mean / (1 - below)
        if family.high == 1:
            least = np.maximum(1 - (1 - mean) / below, least)
            most = np.minimum(most, NEAREST_ONE)
        return least, most

    def limit(self, start: Floats, sd: Floats, tail: Numbers, above: bool) -> Floats:
        """Newton's method on the log of the tail, with bisection to fall back on."""
        family, side = self.parts.family, 1 if above else -1
        tails = np.broadcast_to(tail, sd.shape)
        least, most = self._bracket(sd, 1 - tail if above else tail)
        low, high = family.link(np.minimum(least, most)), family.link(most)
        link = family.link(np.clip(start, least, most))
        narrow = 1e-6 * np.minimum(sd / family.slope(self.parts.mean()[0]), 1)

        def probe(link: Floats, rows: Index) -> tuple[Floats, Floats, Bools]:
            beyond, density = self.take(rows)._tail_and_density(
                family.mean(link), above
            )
            gap = side * np.log(beyond / tails[rows])
            # Where rounding hides the tail, the limit is taken to lie lower.
            return (
                np.nan_to_num(gap, nan=-1),
                gap * beyond / density,
                abs(gap) < LAST_GAP,
            )

        x = family.mean(find_root(probe, link, low, high, narrow))
        at_one = (family.high == 1) & (x > 2 * NEAREST_ONE - 1)
        return np.where(at_one, 1.0, np.where(np.abs(x) < 2 * NEAREST_ZERO, 0.0, x))
