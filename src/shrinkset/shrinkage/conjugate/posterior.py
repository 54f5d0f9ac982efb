"""Each unit's posterior: given the prior, and averaged over what it may be.

The average is a mixture of conjugate laws. One law with its mean and spread serves
for most units. It fails where a count's posterior piles up at zero and the shape of
that pile is in doubt, and for those "rough" units the mixture itself is used.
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

# Matching misstates the tail at zero by about 0.17 Var(log shape) / (1 + shape)².
ROUGH = 0.006
# A law with a larger shape is a point beside the others in a rough mixture.
SHARPEST = 1e8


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
    rough: Bools

    def sd(self, family: Family) -> Floats:
        """Infinite where the tails are too heavy to have one."""
        spare = self.strength - family.quadratic[2]
        with np.errstate(divide="ignore", invalid="ignore"):
            variance = family.variance(self.total / self.strength) / spare
        return np.sqrt(np.where(spare <= 0, np.inf, variance))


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

    The coefficients' uncertainty enters at their mode, by the delta method. For a
    pooled count that is exact, where a normal law on the link scale is not.
    """
    shift, noise, scatter, log_shape, doubt = np.zeros((5, *tables.size.shape))
    centre = update(family, tables, nodes.line(0)).mean
    for node in range(nodes.weight.shape[1]):
        weight, line = nodes.weight[:, node, None], nodes.line(node)
        unit, link_variance = update(family, tables, line), _link_variance(tables, line)
        variance, gap = family.variance(unit.mean), unit.mean - centre
        move = _sensitivity(family, unit)
        shift += weight * gap
        noise += weight * variance
        scatter += weight * (
            variance / unit.strength + gap * gap + link_variance * move * move
        )
        if family.discrete:
            own = np.log(variance * unit.strength)
            log_shape += weight * own
            doubt += weight * own * own
            if not family.shares_shape:
                doubt += weight * link_variance * (move / variance) ** 2
    strength = noise / (scatter - shift * shift)
    total = (centre + shift) * strength
    rough = np.zeros(total.shape, dtype=bool)
    if family.discrete:
        shape = np.minimum(total, noise * strength)
        rough = doubt - log_shape * log_shape > ROUGH * (1 + shape) ** 2
    return Law(total, strength, rough)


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
            for values in (tables.link(line.beta), _link_variance(tables, line))
        )
        links = [eta]
        if not family.shares_shape and link_variance.any():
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
            strengths.append(1 / (1 / unit.strength + extra + variance / SHARPEST))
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
            limit[law.rough] = mixture.limit(limit[law.rough], tail, above)
    return [lower, upper, law.sd(family)]


def _link_variance(tables: Tables, line: Line) -> Floats:
    if tables.p <= 1:
        return line.covariance.sum(axis=(1, 2))[:, None]
    variance: Floats = np.einsum("gpm,gpm->gm", line.covariance @ tables.x, tables.x)
    return variance


def _sensitivity(family: Family, unit: Update) -> Floats:
    """The derivative of a unit's posterior mean in the link of its prior mean."""
    if family.shares_shape:
        return unit.shrinkage * unit.mean
    return unit.shrinkage * family.slope(unit.prior_mean)
