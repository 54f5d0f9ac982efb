"""How the true values may depart from the conjugate prior's shape.

The prior becomes a mixture. Its parts, in order, are the conjugate prior itself,
masses at exactly 0 and 1, and a row of narrower conjugate laws, or "humps", that lie
on both sides of each unit's prior mean.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from shrinkset.arrays import Floats, Index
from shrinkset.laws.conjugate.base import QuadraticFamily
from shrinkset.laws.mixture import shares_of
from shrinkset.shrinkage.priors.conjugate.update import UnitPriors

ENDS, HUMPS = slice(1, 3), slice(3, None)
PLACES = np.arange(-8.5, 9)
# Humps lie at sinh-spaced places: on this scale near the mean, in the prior's SDs,
# and out to 2 SDs plus REACH on the link's scale, which is sevenfold odds or rates.
INNER, REACH = 0.8, 2.0
# A hump's SD over the gap to the next, at which equal humps add up to a flat law.
WIDTH = 0.75
# A prior with a larger SD on the link's scale already spans the whole range.
WIDEST = 2.0
# A unit that sets its own prior mean says next to nothing of the shape.
MOST_LEVERAGE = 0.95


class Departures(NamedTuple):
    """Tables run along the first axis, and the mixture's parts along the second."""

    learnt: Floats
    """The weights that the data give."""
    usual: Floats
    """Those of the conjugate prior, with some of its mass near each end put on it."""
    doubt: Floats
    """How far the intervals go from the usual weights to the learnt ones."""
    belief: Floats
    """How far the estimates do."""
    units: Floats
    """How many units, real and imagined, the learnt weights rest on."""
    least: Floats
    """The weights that the imagined units hold up."""

    def take(self, index: Index) -> Departures:
        return Departures._make(values[index] for values in self)

    def shares(self, logs: Floats, taught: bool) -> Floats:
        """Posterior weights, from each part's log-likelihood (parts, tables, units).

        A unit that `taught` the weights has its own share taken out of them first.
        """
        usual, learnt = self.usual.T[..., None], self.learnt.T[..., None]
        if not self.doubt.any():
            return shares_of(usual[: HUMPS.start], logs)
        if taught:
            own = shares_of(learnt, logs) / self.units[:, None]
            learnt = np.maximum(learnt - own, self.least.T[..., None])
            learnt /= learnt.sum(axis=0)
        return shares_of(usual + self.doubt[:, None] * (learnt - usual), logs)


class Centres(NamedTuple):
    """Each unit's conjugate prior, on the link's scale."""

    eta: Floats
    variance: Floats
    blur: Floats
    """The variance of the error in `eta`."""

    @classmethod
    def of(cls, family: QuadraticFamily, priors: UnitPriors) -> Centres:
        eta = family.bounded(priors.average(priors.eta))
        mean = family.mean(eta)
        concentration = np.exp(priors.average(np.log(priors.concentration)))
        shape = family.strength(concentration, mean) * family.slope(mean)
        return cls(eta, 1 / shape, priors.average(priors.link_variance))

    def information(self, family: QuadraticFamily, size: Floats) -> Floats:
        """In each unit's data about `eta`."""
        events = size * family.slope(family.mean(self.eta))
        return events / (1 + events * self.variance)

    def left_out(self, family: QuadraticFamily, total: Floats, size: Floats) -> Centres:
        """As the other units would have it, by one step of Fisher's scoring."""
        mean, information = family.mean(self.eta), self.information(family, size)
        slope = family.slope(mean)
        score = (total - size * mean) / (1 + size * slope * self.variance)
        blur = self.blur / np.maximum(1 - self.blur * information, 1 - MOST_LEVERAGE)
        # The step overshoots for a wild count.
        return Centres(self.eta - np.tanh(blur * score), self.variance, blur)

    def laws(self, family: QuadraticFamily, humps: bool) -> tuple[Floats, Floats]:
        """The link and the strength of the conjugate prior, and then of each hump."""
        eta, variance = self.eta[None], self.variance[None]
        if humps:
            shift, gap = hump_places(self.variance)
            eta = np.concatenate([eta, eta + shift])
            variance = np.concatenate([variance, (WIDTH * gap) ** 2])
        return eta, 1 / ((variance + self.blur) * family.slope(family.mean(eta)))


def hump_places(variance: Floats) -> tuple[Floats, Floats]:
    """Each hump's distance from the prior mean, and from its neighbours."""
    sd = np.minimum(np.sqrt(variance), WIDEST)
    step = np.arcsinh((REACH + 2 * sd) / (INNER * sd)) / PLACES[-1]
    angle = np.multiply.outer(PLACES, step)
    return INNER * sd * np.sinh(angle), INNER * sd * step * np.cosh(angle)


def part_logliks(
    family: QuadraticFamily, total: Floats, size: Floats, eta: Floats, strength: Floats
) -> Floats:
    """Of each unit's data under each part, given what `Centres.laws` returns."""
    ends = np.array([total == 0, (total == size) & (family.high == 1)])
    # Where one part alone can give a unit's data, its likelihood does not matter.
    needed = (size > 0) & (ends.any(axis=0) | (len(eta) > 1))
    logs = np.zeros((len(eta), *size.shape))
    eta, strength = (np.broadcast_to(v, logs.shape)[:, needed] for v in (eta, strength))
    concentration = family.concentration(strength, family.mean(eta))
    with np.errstate(all="ignore"):
        marginal = family.marginal(total[needed], size[needed], eta, concentration)
    logs[:, needed] = marginal.value
    return np.concatenate([logs[:1], np.where(ends, 0, -np.inf), logs[1:]])
