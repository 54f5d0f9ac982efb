"""Learn the weights of the parts that depart from the conjugate prior."""

from __future__ import annotations

import numpy as np
from scipy.special import softmax

from shrinkset.arrays import Floats, Index
from shrinkset.laws.conjugate.base import QuadraticFamily
from shrinkset.numerics.batches import blocks
from shrinkset.numerics.newton import maximise
from shrinkset.numerics.ramp import ramp
from shrinkset.shrinkage.priors.conjugate.adaptive import NEGLIGIBLE
from shrinkset.shrinkage.priors.conjugate.departures import (
    ENDS,
    HUMPS,
    PLACES,
    WIDEST,
    Centres,
    Departures,
    hump_places,
    part_logliks,
)

# The weights' prior, as imagined units: from the conjugate prior, from all the humps
# together, and from each end. Chosen on the shares of benchmarks/real_coverage.py.
USUAL_UNITS, HUMP_UNITS, END_UNITS = 20.0, 2.0, 0.1
# A value this much nearer to an end than the prior mean is may well be on it. That
# mass is added to the end up to MOST_AT_END, enough for a limit to reach it.
NEAR, MOST_AT_END = 0.05, 0.04
# The log evidence for a departure over which intervals, and then estimates, follow it.
DOUBT, BELIEF = (-6.0, 0.0), (0.0, 3.0)
# The evidence is charged this times log(1 + units / CHARGED_FROM), as BIC would have
# it, so that a long table which shows no departure is taken to have none.
CHARGE, CHARGED_FROM = 1.3, 200
TOLERANCE = 1e-6


def fit_departures(family: QuadraticFamily, rows: Floats) -> Departures:
    """From what `weighted_rows` gives."""
    _, count, units = rows.shape
    places = blocks(count, units * len(PLACES) // 4, least=1)
    found = [_fit(family, rows[:, block]) for block in places]
    return Departures(*map(np.concatenate, zip(*found, strict=True)))


def _fit(family: QuadraticFamily, rows: Floats) -> Departures:
    tally, size, centres = rows[0], rows[2], Centres(*rows[3:])
    events = size * family.slope(family.mean(centres.eta))
    informative = tally * events / (1 + events)
    usual, imagined = _beliefs(family, centres, informative)
    chances = np.empty((*usual.shape, size.shape[1]))
    for block in blocks(size.shape[1], usual.size):
        own = rows[..., block]
        laws = Centres(*own[3:]).laws(family, humps=True)
        logs = part_logliks(family, own[1], own[2], *laws).swapaxes(0, 1)
        chances[..., block] = np.exp(logs - logs.max(axis=1)[:, None]) + NEGLIGIBLE
    learnt = _weights(chances, tally, imagined)
    fitted = np.vecmat(learnt, chances)
    rivals = np.array([chances[:, 0], np.vecmat(usual, chances)])
    gain = np.vecdot(tally, np.log(fitted / rivals)).min(axis=0)
    expected = imagined / imagined.sum(axis=1, keepdims=True)
    evidence = gain + np.vecdot(imagined, np.log(learnt / expected))
    evidence -= CHARGE * np.log1p(informative.sum(axis=1) / CHARGED_FROM)
    doubt, belief = ramp(evidence, *DOUBT), ramp(evidence, *BELIEF)
    units = informative.sum(axis=1) + imagined.sum(axis=1)
    least = np.minimum(learnt, imagined / units[:, None])
    return Departures(learnt, usual, doubt, belief, units, least)


def _beliefs(
    family: QuadraticFamily, centres: Centres, informative: Floats
) -> tuple[Floats, Floats]:
    """The usual weights, and the imagined units in each part."""

    def typical(values: Floats) -> Floats:
        return np.asarray(np.vecdot(values, informative) / informative.sum(axis=1))

    (eta,), (strength,) = centres.laws(family, humps=False)
    mean, near = family.mean(eta), np.zeros((len(eta), 2))
    near[:, 0] = typical(family.tail(mean * strength, strength, NEAR * mean, False))
    if family.high == 1:
        cut = 1 - NEAR * (1 - mean)
        near[:, 1] = typical(family.tail(mean * strength, strength, cut, True))
    usual = np.zeros((len(eta), HUMPS.start + len(PLACES)))
    usual[:, ENDS] = MOST_AT_END * near / (MOST_AT_END + near)
    usual[:, 0] = 1 - usual.sum(axis=1)

    # The humps are expected to add up to Student's law on 2 degrees of freedom.
    variance = np.minimum(np.exp(typical(np.log(centres.variance))), WIDEST**2)
    shift, gap = hump_places(variance)
    humps = gap * (3 + shift**2 / variance) ** -1.5
    imagined = USUAL_UNITS * usual
    imagined[:, ENDS] += END_UNITS
    imagined[:, HUMPS] = (HUMP_UNITS * humps / humps.sum(axis=0)).T
    return usual, imagined


def _weights(chances: Floats, tally: Floats, imagined: Floats) -> Floats:
    """The mode under a Dirichlet prior. The problem is concave in the weights."""
    units = tally.sum(axis=1) + imagined.sum(axis=1)

    def objective(logs: Floats, rows: Index) -> tuple[Floats, Floats, Floats]:
        weight, own, prior = np.exp(logs), tally[rows], imagined[rows]
        shares = chances[rows] * weight[..., None]
        fitted = shares.sum(axis=1)
        shares /= fitted[:, None]
        # The multiplier that makes the weights add up to 1 is the number of units.
        claimed = units[rows, None] * weight
        spare = claimed - np.matvec(shares, own)
        value = np.vecdot(own, np.log(fitted)) + (prior * logs - claimed).sum(axis=1)
        # Bounding the diagonal keeps each step uphill, and changes nothing at the mode.
        bend = np.maximum(prior, spare)[..., None] * np.eye(prior.shape[1])
        return value, prior - spare, -(shares * own[:, None]) @ shares.mT - bend

    start = np.log(imagined / imagined.sum(axis=1, keepdims=True))
    found = maximise(objective, start, max_step=2.0, tolerance=TOLERANCE)
    return np.asarray(softmax(found.theta, axis=1))
