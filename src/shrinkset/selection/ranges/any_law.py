"""Limits for quantiles that hold whatever the law.

The ranks of the values give the confidence that a quantile lies beyond each of them.
What confidence is left beyond the last one is shared out by a fitted tail.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

from shrinkset.arrays import Bools, Floats
from shrinkset.laws.families.law import FamilyLaw
from shrinkset.selection.fitting.sample import Sample
from shrinkset.selection.ranges.ranks import Lifetimes, RankedValues
from shrinkset.selection.ranges.tail import TailPosterior, fit_tail

PIECES = 8
"""A value that is only known to lie in an interval is spread over so many points."""


class Limit(NamedTuple):
    value: float
    edge: float
    """The nearest value that lies within the data."""
    beyond: float
    """From 0 at the edge of the data, to 1 where the quantile is surely beyond it."""


@dataclass(frozen=True, eq=False)
class AnyLaw:
    rows: Lifetimes
    step: float
    bounds: tuple[float, float]

    @classmethod
    def of(cls, sample: Sample, best: FamilyLaw, bounds: tuple[float, float]) -> AnyLaw:
        """For a single sample. `best` places the values that lie in intervals."""
        discrete, rounding = best.family.discrete, sample.step
        step = float(discrete if rounding is None else rounding[0, 0])
        end, weight = sample.x[0], sample.counts[0]
        if sample.upper is None and (sample.low is None or sample.shared_limits()):
            return cls(Lifetimes(end, weight, weight), step, bounds)
        upper = end if sample.upper is None else sample.upper[0]
        source = np.arange(len(end)).repeat(np.where(in_interval(sample), PIECES, 1))
        end, upper, split = end[source], upper[source], in_interval(sample)[source]
        weight = weight[source] / np.where(split, PIECES, 1)
        if split.any():
            shares = np.resize((np.arange(PIECES) + 0.5) / PIECES, split.sum())
            low, high = (np.clip(a[split], *bounds) for a in (end, upper))
            placed = best.within((low, high)).quantile(shares)
            end[split] = np.where(np.isfinite(placed), placed, high)
        # A count of at least x says nothing of whether it was x.
        end = np.where(np.isinf(upper), end - discrete / 2, end)
        order, entry = end.argsort(kind="stable"), None
        if sample.low is not None and sample.low.shape[1] > 1:
            entry = sample.low[0, source[order]]
        events = np.where(np.isinf(upper), 0.0, weight)
        rows = Lifetimes(end[order], weight[order], events[order], entry)
        return cls(rows, step, bounds)

    def thinned(self, share: float) -> AnyLaw:
        """As if each row told only this share of what an independent one does."""
        end, weight, events, entry = self.rows
        return replace(self, rows=Lifetimes(end, share * weight, share * events, entry))

    @cached_property
    def ranks(self) -> RankedValues:
        ranks = RankedValues.of(self.rows, self.step)
        ranks.values.clip(*self.bounds, out=ranks.values)
        return ranks

    @cached_property
    def upper_tail(self) -> TailPosterior | None:
        return fit_tail(
            self.ranks, self.bounds[1], None if self.rows.plain else self.rows
        )

    @cached_property
    def lower_tail(self) -> TailPosterior | None:
        return fit_tail(self._mirror, -self.bounds[0], None)

    @cached_property
    def _mirror(self) -> RankedValues:
        return self.ranks.mirrored()

    def limit(self, q: float, chance: float) -> Limit:
        """What the q quantile exceeds with this confidence."""
        ranks = self.ranks
        if chance < (left := ranks.chance_beyond(q, -1)):
            return self._beyond(ranks, self.upper_tail, q, chance, left)
        if 1 - chance < (left := 1 - ranks.chance_beyond(q, 0)):
            found = self._beyond(self._mirror, self.lower_tail, 1 - q, 1 - chance, left)
            return Limit(-found.value, -found.edge, found.beyond)
        value = ranks.limit(q, chance)
        return Limit(value, value, 0.0)

    def recorded(self, x: Floats) -> Floats:
        """The observed value that each of x would be rounded to; else x itself."""
        seen = self.rows.end
        at = seen.searchsorted(x - self.step / 2).clip(max=len(seen) - 1)
        return np.where(np.abs(seen[at] - x) <= self.step / 2, seen[at], x)

    def _beyond(
        self,
        ranks: RankedValues,
        tail: TailPosterior | None,
        q: float,
        chance: float,
        left: float,
    ) -> Limit:
        """`left` is the confidence that the quantile lies past the last value."""
        value = last = ranks.values[-1]
        beyond = 1.0
        if tail is not None:
            value = tail.limit(q, chance / left)
            beyond = (1 - chance / left) / (1 - chance)
        if self.step and chance < 0.5:
            # A pile of ties passes for a tail that ends. But after k ties and nothing
            # further, Laplace's rule gives each step a chance of 1 / (k + 1).
            past = betaincinv(ranks.above[-1], ranks.below[-1], 1 - chance)
            steps = np.log(past / (1 - q)) / np.log1p(2 * ranks.events[-1])
            value = max(value, last + self.step * steps)
        return Limit(value, last, beyond)


def in_interval(sample: Sample) -> Bools:
    """The rows that are censored, other than on the right."""
    upper = sample.x if sample.upper is None else sample.upper
    return np.asarray((upper[0] > sample.x[0]) & (upper[0] < np.inf))
