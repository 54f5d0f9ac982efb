"""Weighted priors, and the posterior that averages over them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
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

    @property
    def starts(self) -> Ints:
        """Each prior's first component."""
        return np.searchsorted(self.member, np.arange(self.size))

    @property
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

    def prior(self, imprecision: Floats) -> tuple[Floats, Floats, Floats]:
        """Weights, means and variances, for units of this imprecision."""
        scale = np.exp(self.elasticity * imprecision)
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
        logs = self.log_weight + 0.5 * (np.log(precision) - gap * gap * precision)
        share: Floats = np.exp(np.maximum(logs - logs.max(axis=0), -600))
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
        level: float,
    ) -> Floats:
        """Rows: posterior mean, lower and upper limit, SD and shrinkage."""
        rows = np.empty((5, len(value)))
        tails = (1 - level) / 2, (1 + level) / 2
        for block in blocks(len(value), len(self.member)):
            weight, mean, variance, shrinkage = self.posterior(
                value[block], noise[block], slope_error[block], imprecision[block]
            )
            limits, sd = quantiles(weight, mean, variance, tails)
            rows[0, block] = np.einsum("km,km->m", weight, mean)
            rows[1:4, block] = *limits, sd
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
