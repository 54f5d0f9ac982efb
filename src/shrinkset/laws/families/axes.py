"""Changes of variable that free a fit from the units and offset of the data."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np

from shrinkset.arrays import Floats, Index


@dataclass(frozen=True, eq=False)
class Axis:
    """Leaves values as they are. Fields are (batch, 1), from the quartiles."""

    centre: Floats
    spread: Floats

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


class Linear(Axis):
    """y = (x - centre) / spread."""

    def forward(self, x: Floats) -> Floats:
        return (x - self.centre) / self.spread

    def back(self, y: Floats) -> Floats:
        return self.centre + self.spread * y

    def log_slope(self, y: Floats) -> Floats:
        return -np.log(self.spread)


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
        np.log1p((x - self.centre) / self.centre, out=y, where=np.abs(y) < 0.01)
        return y

    def back(self, y: Floats) -> Floats:
        return self.centre * np.exp(y)

    def log_slope(self, y: Floats) -> Floats:
        return -np.log(self.centre) - y
