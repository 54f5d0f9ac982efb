"""Changes of variable that free a fit from the units and offset of the data."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from shrinkset.arrays import Floats, Index


@dataclass(frozen=True, eq=False)
class Axis:
    """Leaves values as they are. Fields are (batch, 1), from the quartiles."""

    centre: Floats
    spread: Floats
    signed: ClassVar[bool] = False
    """Whether the families on this axis can hold negative values."""

    @classmethod
    def of(cls, quantiles: Floats, limit: Floats | float = -np.inf) -> Self:
        """For evenly spaced quantiles (batch, 4k + 1) and a lower truncation limit."""
        quartiles = quantiles[:, :: quantiles.shape[1] // 4]
        least, first, centre, third, most = quartiles.T[:, :, None]
        if not cls.signed:
            centre = np.where(centre > 0, centre, most)
        spread = np.where(third > first, third - first, most - least)
        return cls(centre, np.where(spread > 0, spread, np.abs(centre)))

    def take(self, rows: Index) -> Self:
        if len(self.centre) == 1:
            return self
        return type(self)(self.centre[rows], self.spread[rows])

    def forward(self, x: Floats) -> Floats:
        return x

    def back(self, y: Floats) -> Floats:
        return y

    def log_slope(self, y: Floats) -> Floats:
        """log dy/dx, which turns a log-density in y into one in x."""
        return np.zeros_like(self.centre)


class Raw(Axis):
    """For families that hold their own change of variable."""

    signed = True


class Linear(Axis):
    """y = (x - centre) / spread."""

    signed = True

    def forward(self, x: Floats) -> Floats:
        return (x - self.centre) / self.spread

    def back(self, y: Floats) -> Floats:
        return self.centre + self.spread * y

    def log_slope(self, y: Floats) -> Floats:
        return -np.log(self.spread)


class Excess(Linear):
    """Measures from the lower truncation limit, or from zero if there is none."""

    @classmethod
    def of(cls, quantiles: Floats, limit: Floats | float = -np.inf) -> Self:
        origin = np.where(np.isfinite(limit), limit, np.zeros_like(quantiles[:, :1]))
        return cls(origin, Axis.of(quantiles - origin).centre)


class Ratio(Axis):
    """y = x / centre."""

    def forward(self, x: Floats) -> Floats:
        return x / self.centre

    def back(self, y: Floats) -> Floats:
        return self.centre * y

    def log_slope(self, y: Floats) -> Floats:
        return -np.log(self.centre)


class Logarithmic(Axis):
    """y = log(x / centre), and -inf from zero down."""

    def forward(self, x: Floats) -> Floats:
        y: Floats = np.log(np.maximum(x / self.centre, 0.0))
        # Close to the centre the ratio has lost digits that the difference keeps.
        if np.count_nonzero(close := np.abs(y) < 0.01):
            np.log1p((x - self.centre) / self.centre, out=y, where=close)
        return y

    def back(self, y: Floats) -> Floats:
        return self.centre * np.exp(y)

    def log_slope(self, y: Floats) -> Floats:
        return -np.log(self.centre) - y
