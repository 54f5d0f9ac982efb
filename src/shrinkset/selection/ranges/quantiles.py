"""Quantiles of a sample's law."""

from __future__ import annotations

from functools import cached_property

import numpy as np
from scipy.special import ndtr

from shrinkset.arrays import Bools, Floats, Ints
from shrinkset.laws.families import Family
from shrinkset.laws.families.law import quietly
from shrinkset.laws.law import Law
from shrinkset.selection.ranges.answers import Answers, Query
from shrinkset.selection.ranges.any_law import AnyLaw
from shrinkset.selection.ranges.profile import OUTWARD
from shrinkset.selection.sets.contest import Contest
from shrinkset.selection.sets.families import FittedFamilies

INNER_SHARE = 0.5
"""Of the way from the tail's limit to the families', for the end nearer the data. Each
alone missed in about 2.5% of censored samples, and the wider of the two in under 1%."""


class QuantileQuery(Query):
    def put_to(self, contest: Contest[FittedFamilies]) -> Answers:
        return SampleQuantiles(contest, self)


class SampleQuantiles(Answers):
    def of_law(self, law: Law) -> Floats:
        return law.quantile(self.query.points)

    def searched(self, law: Law, which: Ints) -> Floats:
        x = law.quantile(q := self.query.points[which])
        if not self.discrete:
            return x
        # Steps have no slope to climb: interpolate, and round up at the end.
        fraction = (law.cdf(x) - q) / law.mass(x)
        return x - np.clip(np.nan_to_num(fraction), 0, 1 - 1e-9)

    def needless(self, family: Family) -> bool:
        return family.rich

    def from_search(self, ends: Floats) -> Floats:
        return np.ceil(ends) if self.discrete else ends

    @cached_property
    @quietly
    def free(self) -> Floats:
        """Each end's `Limit` as (3, 2, quantiles); NaN where it has none."""
        found = np.full((len(self.query.points), 2, 3), np.nan)
        before, inside = self.recorded_shares
        shares = (self.query.points - before) / inside
        for own, q in zip(found, shares.tolist(), strict=True):
            if self.any_law is not None and 0 < q < 1:
                law, chance = self.independent(self.any_law, q), ndtr(-self.query.z)
                own[:] = law.limit(q, 1 - chance), law.limit(q, chance)
        return found.T

    @property
    def beyond(self) -> Floats:
        return np.asarray(self.free[2])

    @property
    def on_tail(self) -> Bools:
        return np.asarray(self.free[0] != self.free[1])

    def own_ends(self, law: AnyLaw, by_families: Floats) -> tuple[Floats, Floats]:
        value, edge, beyond = self.free
        if self.discrete:
            own = OUTWARD * np.round(value)
        else:
            own = np.maximum(*OUTWARD * [value, law.recorded(value)])
        return own, self.from_search(_widen(own, by_families, OUTWARD * edge, beyond))


def _widen(own: Floats, by_families: Floats, edge: Floats, beyond: Floats) -> Floats:
    """Move ends beyond the data toward those of the families. All are turned outward.

    The share of the way starts from nothing, so that an end leaves the data smoothly.
    The families cannot bring an end back past an observed value.
    """
    inner = own < edge
    reach = np.where(inner, np.minimum(by_families, edge), by_families)
    share = beyond * np.where(inner, INNER_SHARE, 1.0)
    return np.where((beyond > 0) & (reach > own), own + share * (reach - own), own)
