"""Each unit's posterior: given the prior, and averaged over what it may be.

The average is a mixture of conjugate laws. Where they are alike, one law with the
mixture's mean and spread serves. For the other, "rough", units the mixture is used.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from shrinkset.arrays import Bools, Floats
from shrinkset.shrinkage.conjugate.batch import Tables
from shrinkset.shrinkage.conjugate.families.base import Family
from shrinkset.shrinkage.conjugate.likelihood import Line
from shrinkset.shrinkage.conjugate.mixture import Mixture
from shrinkset.shrinkage.conjugate.nodes import Nodes

# The error in a tail of 0.025, as its leading terms give it, that makes a unit rough.
ROUGH = 0.0006
# In standard deviations of the link.
LONGEST_MOVE = 1.5
# A gamma law whose squared spread is larger than this has a lower upper limit.
VAGUEST = 20.0


class Update(NamedTuple):
    """What one prior makes of each unit."""

    prior_mean: Floats
    shrinkage: Floats
    mean: Floats
    strength: Floats


class Law(NamedTuple):
    """A conjugate law for each unit."""

    total: Floats
    strength: Floats
    sd: Floats
    rough: Bools


def update(family: Family, tables: Tables, line: Line) -> Update:
    eta, concentration = tables.link(line.beta), line.concentration[:, None]
    return _update(family, tables.total, tables.size, eta, concentration)


def _update(
    family: Family, total: Floats, size: Floats, eta: Floats, concentration: Floats
) -> Update:
    prior_mean = family.mean(eta)
    prior_strength = family.strength(concentration, prior_mean)
    strength = prior_strength + size
    shrinkage = prior_strength / strength
    mean = shrinkage * prior_mean + total / strength
    return Update(prior_mean, shrinkage, mean, strength)


def matched_law(family: Family, tables: Tables, nodes: Nodes) -> Law:
    """A conjugate law has Var μ = E M(μ) / strength, and so must the match.

    The coefficients' uncertainty enters by the delta method. For a pooled count that
    is exact, where a normal law on the link scale is not.
    """
    sums = np.zeros((10, *tables.size.shape))
    shift, noise, within, drift, between, moment = sums[:6]
    lean, square, log_shape, doubt = sums[6:]
    _, a1, a2 = family.quadratic
    centre = update(family, tables, nodes.line(0)).mean
    for node in range(nodes.weight.shape[1]):
        weight, line = nodes.weight[:, node, None], nodes.line(node)
        eta, link_variance = _link(family, tables, nodes, node)
        concentration = line.concentration[:, None]
        unit = _update(family, tables.total, tables.size, eta, concentration)
        variance, gap = family.variance(unit.mean), unit.mean - centre
        own = variance / unit.strength
        borrowed = link_variance * _sensitivity(family, unit) ** 2
        shift += weight * gap
        noise += weight * variance
        within += weight * own
        drift += weight * borrowed
        between += weight * gap * gap
        lean += weight * gap * (own + borrowed)
        square += weight * (own + borrowed) ** 2
        moment += weight * variance / np.maximum(unit.strength - a2, 1e-16 * abs(a2))
        if family.discrete:
            shape = np.log(variance * unit.strength)
            log_shape += weight * shape
            doubt += weight * shape * shape
            if not family.shares_shape:
                doubt += weight * borrowed / variance / variance
    mean, between = centre + shift, np.maximum(between - shift * shift, 0)
    spread = within + drift + between
    strength = noise / spread
    total = mean * strength
    # The match misses the third cumulant, as means and variances move together,
    lean = 3 * (lean - shift * (within + drift))
    lean -= 4 * (a1 + 2 * a2 * mean) * between / strength
    error = 0.028 * np.abs(lean / spread) / np.sqrt(spread)
    # the fourth, as variances differ,
    unequal = square - (within + drift) ** 2
    error += 0.012 * unequal / (spread * spread)
    if family.discrete:
        # and the weight near zero that comes of doubt about a small shape.
        shape = np.minimum(total, noise * strength)
        error += 0.17 * (doubt - log_shape * log_shape) / (1 + shape) ** 2
    return Law(total, strength, np.sqrt(moment + drift + between), error > ROUGH)


def rough_mixture(
    family: Family, tables: Tables, nodes: Nodes, rough: Bools
) -> Mixture:
    """One conjugate law for each node, or two where the prior mean sets the shape."""
    table = np.nonzero(rough)[0]
    total, size = tables.total[rough], tables.size[rough]
    weights, means, strengths = [], [], []
    for node in range(nodes.weight.shape[1]):
        line = nodes.line(node)
        concentration = line.concentration[table]
        eta, link_variance = (
            np.broadcast_to(values, rough.shape)[rough]
            for values in _link(family, tables, nodes, node)
        )
        links = [eta]
        if family.discrete and not family.shares_shape and link_variance.any():
            # Two points carry the link's variance as far as the shape is small enough
            # for them to overlap. They are placed so as to keep the prior mean.
            unit = _update(family, total, size, eta, concentration)
            split = link_variance / (1 + family.variance(unit.mean) * unit.strength)
            link_variance = link_variance - split
            step = np.sqrt(split)
            bend = 1 - 2 * unit.prior_mean / family.high
            eta = eta - bend * (np.logaddexp(step, -step) - np.log(2))
            links = [eta - step, eta + step]
        for link in links:
            unit = _update(family, total, size, link, concentration)
            variance = family.variance(unit.mean)
            extra = link_variance * _sensitivity(family, unit) ** 2 / variance
            weights.append(nodes.weight[table, node] / len(links))
            means.append(unit.mean)
            strengths.append(1 / (1 / unit.strength + extra))
    return Mixture(family, np.array(weights), np.array(means), np.array(strengths))


def limits(family: Family, tables: Tables, nodes: Nodes, level: float) -> list[Floats]:
    """Equal-tailed lower and upper limits, and the standard deviation."""
    law, tail = matched_law(family, tables, nodes), (1 - level) / 2
    lower, upper = (
        family.quantile(law.total, law.strength, q) for q in (tail, 1 - tail)
    )
    if law.rough.any():
        mixture = rough_mixture(family, tables, nodes, law.rough)
        for limit, above in ((lower, False), (upper, True)):
            limit[law.rough] = mixture.limit(
                limit[law.rough], law.sd[law.rough], tail, above
            )
    return [lower, upper, law.sd]


def _link(family: Family, tables: Tables, nodes: Nodes, node: int) -> list[Floats]:
    """The link of the prior mean's expected value, and the link's variance.

    For a pooled count the expected value is at the mode. The expansion that moves it
    elsewhere fails when it is large, so the move is capped.
    """
    line = nodes.line(node)
    eta, variance = tables.link(line.beta), tables.link_variance(line.covariance)
    if nodes.skew is not None:
        bend = 1 - 2 * family.mean(eta) / family.high
        move = np.nan_to_num(tables.link(nodes.skew[:, node]) + bend * variance / 2)
        most = LONGEST_MOVE * np.sqrt(variance)
        eta = eta + np.clip(move, -most, most)
        variance = np.minimum(variance, VAGUEST)
    return [eta, variance]


def _sensitivity(family: Family, unit: Update) -> Floats:
    """The derivative of a unit's posterior mean in the link of its prior mean."""
    if family.shares_shape:
        return unit.shrinkage * unit.mean
    return unit.shrinkage * family.slope(unit.prior_mean)
