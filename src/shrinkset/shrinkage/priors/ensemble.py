"""Weighted priors, and the posterior that averages over them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from shrinkset.arrays import Floats, Ints
from shrinkset.laws.normal import quantiles
from shrinkset.numerics.batches import blocks
from shrinkset.shrinkage.priors.shapes import Shape


class Members(NamedTuple):
    """Rows of one shape's parameters, which share a weight equally."""

    shape: Shape
    theta: Floats
    weight: float = 1.0


@dataclass(frozen=True, eq=False)
class Ensemble:
    """The normal components of all the priors, each array of shape (components, 1)."""

    member: Ints
    """Shape (components,): the prior that each component belongs to, in order."""
    chance: Floats
    """Shape (priors,): their weights."""
    log_weight: Floats
    location: Floats
    elasticity: Floats
    offset: Floats
    variance: Floats

    @classmethod
    def of(cls, draws: Sequence[Members], least: float = 0.0) -> Ensemble:
        """Components with less than this weight within their prior are dropped."""
        parts, count = [], 0
        for shape, theta, _ in draws:
            log_weight, offset, variance = shape.components(theta[:, 2:])
            member = count + np.arange(len(theta))[:, None]
            fields = member, log_weight, theta[:, :1], theta[:, 1:2], offset, variance
            kept = np.exp(log_weight) >= least
            parts.append(np.array(np.broadcast_arrays(*fields))[:, kept])
            count += len(theta)
        members, *columns = np.hstack(parts)
        chance = np.concatenate([np.full(len(t), w / len(t)) for _, t, w in draws])
        chance /= chance.sum()
        return cls(
            members.astype(np.intp), chance, *(column[:, None] for column in columns)
        )

    @property
    def size(self) -> int:
        return len(self.chance)

    @cached_property
    def _elasticities(self) -> tuple[Floats, Ints]:
        distinct, kind = np.unique(self.elasticity[:, 0], return_inverse=True)
        return distinct[:, None], kind

    @cached_property
    def starts(self) -> Ints:
        """Each prior's first component."""
        return np.searchsorted(self.member, np.arange(self.size))

    @cached_property
    def weight(self) -> Floats:
        return np.exp(self.log_weight) * self.chance[self.member, None]

    def narrowest(self) -> float:
        """The mean over the priors of their least variance."""
        least = np.minimum.reduceat(self.variance[:, 0], self.starts)
        return float(self.chance @ least)

    def one(self, member: int) -> Ensemble:
        own = self.member == member
        arrays = self.log_weight, self.location, self.elasticity, self.offset
        rest = (values[own] for values in (*arrays, self.variance))
        return Ensemble(0 * self.member[own], np.ones(1), *rest)

    def as_one(self) -> Ensemble:
        """One prior, their average, whose weights a new unit's data can all move."""
        arrays = self.location, self.elasticity, self.offset, self.variance
        log_weight = self.log_weight + np.log(self.chance[self.member, None])
        return Ensemble(0 * self.member, np.ones(1), log_weight, *arrays)

    def prior(self, imprecision: Floats) -> tuple[Floats, Floats, Floats]:
        """Weights, means and variances, for units of this imprecision."""
        # The components of one prior share an elasticity, and exp is the dear part.
        first, kind = self._elasticities
        scale = np.exp(first * imprecision)
        scale = scale[kind] if len(first) > 1 else scale
        return (
            self.weight,
            self.location + self.offset * scale,
            self.variance * scale**2,
        )

    def mean(self, imprecision: Floats) -> Floats:
        """The mean effect of units of this imprecision."""
        weight = self.weight[:, 0]
        offsets = np.bincount(self.member, weight * self.offset[:, 0])
        moving = offsets != 0
        elasticity, mean = (
            self.elasticity[self.starts[moving]],
            np.zeros(len(imprecision)),
        )
        for block in blocks(len(mean) * int(moving.any()), len(elasticity)):
            mean[block] = offsets[moving] @ np.exp(elasticity * imprecision[block])
        mean += weight @ self.location[:, 0] / weight.sum()
        return mean

    def shares(self, gap: Floats, precision: Floats) -> Floats:
        """Each component's posterior weight, given its residual and precision."""
        share = gap * gap
        share *= precision
        share *= -0.5
        share += self.log_weight
        share -= share.max(axis=0)
        np.exp(share.clip(-500, 0, out=share), out=share)
        share *= np.sqrt(precision)
        if self.size == 1:
            share /= share.sum(axis=0)
            return share
        members = (self.member == np.arange(self.size)[:, None]).astype(float)
        share /= (members @ share / self.chance[:, None])[self.member]
        return share

    def posterior(
        self, value: Floats, noise: Floats, slope_error: Floats, imprecision: Floats
    ) -> tuple[Floats, Floats, Floats, Floats]:
        """Weights, means, variances and shrinkage factors of each unit's mixture.

        `slope_error` is the variance of the error in the unit's prior mean.
        """
        _, mean, variance = self.prior(imprecision)
        variance += slope_error
        precision = 1 / (variance + noise)
        gap = value - mean
        kept = variance * precision
        return self.shares(gap, precision), mean + kept * gap, kept * noise, 1 - kept

    def summarise(
        self,
        value: Floats,
        noise: Floats,
        slope_error: Floats,
        imprecision: Floats,
        level: float | None,
    ) -> Floats:
        """Rows: posterior mean, lower and upper limit, SD and shrinkage.

        With no `level`, the mean stands for the limits.
        """
        rows = np.empty((5, len(value)))
        tails = () if level is None else ((1 - level) / 2, (1 + level) / 2)
        for block in blocks(len(value), len(self.member)):
            weight, mean, variance, shrinkage = self.posterior(
                value[block], noise[block], slope_error[block], imprecision[block]
            )
            limits, sd = quantiles(weight, mean, variance, tails)
            rows[:3, block] = np.einsum("km,km->m", weight, mean)
            rows[3 - len(limits) : 4, block] = *limits, sd
            rows[4, block] = np.einsum("km,km->m", weight, shrinkage)
        return rows

    def location_score(
        self, value: Floats, noise: Floats, imprecision: Floats
    ) -> tuple[Floats, Floats]:
        """Each unit's score for its prior mean, and the information in it."""
        score, weight = np.empty((2, len(value)))
        for block in blocks(len(value), len(self.member)):
            _, mean, variance = self.prior(imprecision[block])
            gap, precision = value[block] - mean, 1 / (variance + noise[block])
            precision *= self.shares(gap, precision)
            score[block] = np.einsum("km,km->m", precision, gap)
            weight[block] = precision.sum(axis=0)
        # Not knowing a unit's component loses a share of the information.
        return score, weight * np.clip(score @ score / weight.sum(), 0.25, 1)
