"""Each unit's posterior: given the prior, and averaged over what it may be."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from shrinkset.arrays import Floats
from shrinkset.shrinkage.conjugate.batch import Tables, blocks
from shrinkset.shrinkage.conjugate.families.base import Family
from shrinkset.shrinkage.conjugate.likelihood import Line
from shrinkset.shrinkage.conjugate.nodes import Nodes


class Law(NamedTuple):
    """A conjugate law for each unit."""

    total: Floats
    strength: Floats

    def limits(self, family: Family, level: float) -> tuple[Floats, Floats]:
        tail = (1 - level) / 2
        return family.quantile(*self, tail), family.quantile(*self, 1 - tail)

    def sd(self, family: Family) -> Floats:
        """Infinite where the tails are too heavy to have one."""
        spare = self.strength - family.quadratic[2]
        with np.errstate(divide="ignore", invalid="ignore"):
            variance = family.variance(self.total / self.strength) / spare
        return np.sqrt(np.where(spare <= 0, np.inf, variance))


class Update(NamedTuple):
    """What one prior makes of each unit."""

    prior_mean: Floats
    shrinkage: Floats
    mean: Floats
    strength: Floats


def update(family: Family, tables: Tables, line: Line) -> Update:
    prior_mean = family.mean(tables.link(line.beta))
    prior_strength = family.strength(line.concentration[:, None], prior_mean)
    strength = prior_strength + tables.size
    shrinkage = prior_strength / strength
    mean = shrinkage * prior_mean + tables.total / strength
    return Update(prior_mean, shrinkage, mean, strength)


def matched_law(family: Family, tables: Tables, nodes: Nodes) -> Law:
    """The conjugate law that has the mean and spread of each unit's mixture."""
    law = Law(np.empty(tables.size.shape), np.empty(tables.size.shape))
    for rows, units in blocks(*tables.size.shape):
        part = _match(family, tables.part(rows, units), nodes.take(rows))
        law.total[rows, units], law.strength[rows, units] = part
    return law


def _match(family: Family, tables: Tables, nodes: Nodes) -> Law:
    """A conjugate law has Var μ = E M(μ) / strength, and so must the match.

    The coefficients' uncertainty enters at their mode, by the delta method. For a
    pooled count that is exact, where a normal law on the link scale is not.
    """
    shift, noise, scatter = np.zeros((3, *tables.size.shape))
    centre = None
    for node in range(nodes.weight.shape[1]):
        if not (weight := nodes.weight[:, node, None]).any():
            continue
        line = nodes.line(node)
        unit = update(family, tables, line)
        centre = unit.mean if centre is None else centre
        variance, gap = family.variance(unit.mean), unit.mean - centre
        spread = variance / unit.strength + gap * gap
        if line.covariance.any():
            spread += _link_variance(tables, line) * _sensitivity(family, unit)
        shift += weight * gap
        noise += weight * variance
        scatter += weight * spread
    assert centre is not None
    strength = noise / (scatter - shift * shift)
    return Law((centre + shift) * strength, strength)


def _link_variance(tables: Tables, line: Line) -> Floats:
    if tables.p == 1:
        return line.covariance[:, 0]
    variance: Floats = np.einsum("gpm,gpm->gm", line.covariance @ tables.x, tables.x)
    return variance


def _sensitivity(family: Family, unit: Update) -> Floats:
    """The variance that a unit gains from a variance of one in the link."""
    if not family.shares_shape:
        return (unit.shrinkage * family.slope(unit.prior_mean)) ** 2
    return (unit.shrinkage * unit.mean) ** 2
