"""What is known of the units' true values."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from shrinkset.arrays import Floats, Index
from shrinkset.laws.law import Law

# In posterior SDs. Over a shorter way, rounding would set the share that is gone.
SHORTEST_WAY = 1e-6


class Units(NamedTuple):
    """One value for each unit, along the last axis; NaN where there is none."""

    estimate: Floats
    lower: Floats
    upper: Floats
    sd: Floats
    shrinkage: Floats
    prior_mean: Floats

    @classmethod
    def gathered(
        cls,
        shape: int | tuple[int, ...],
        parts: Iterable[tuple[Index | tuple[Index, ...], Sequence[Floats]]],
    ) -> Units:
        """Each part at its own places. A later one replaces an earlier one."""
        sizes = shape if isinstance(shape, tuple) else (shape,)
        units = cls(*np.full((len(cls._fields), *sizes), np.nan))
        for places, part in parts:
            for whole, values in zip(units, part, strict=True):
                whole[places] = values
        return units

    @classmethod
    def of(cls, law: Law, level: float, raw: Floats, prior_mean: Floats) -> Units:
        """Posterior means with equal-tailed limits. `raw` is NaN for no data."""
        mean = law.mean()
        lower, upper = law.quantiles(tails(level))
        units = cls(
            mean, lower, upper, np.sqrt(law.variance()), np.ones_like(mean), prior_mean
        )
        return units.pulled_from(raw).around_estimates()

    def pulled_from(self, raw: Floats) -> Units:
        """With `shrinkage` the share of the way from `raw` to the prior mean.

        It is left as it is for a unit that has no data, or no way to go.
        """
        way = raw - self.prior_mean
        going = np.abs(way) > SHORTEST_WAY * self.sd
        np.divide(raw - self.estimate, way, out=self.shrinkage, where=going)
        np.clip(self.shrinkage, 0, 1, out=self.shrinkage)
        return self

    def around_estimates(self) -> Units:
        """A rare, far component can draw a mean outside the equal-tailed limits."""
        np.minimum(self.lower, self.estimate, out=self.lower)
        np.maximum(self.upper, self.estimate, out=self.upper)
        return self


def tails(level: float) -> tuple[float, float]:
    return (1 - level) / 2, (1 + level) / 2
