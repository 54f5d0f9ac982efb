"""How covariates move a law: they add to its values, or multiply them."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from shrinkset.arrays import Floats
from shrinkset.laws.families.axes import Axis, Raw
from shrinkset.laws.families.base import Family, Values, join
from shrinkset.laws.families.points import StartData


class ShiftRule(NamedTuple):
    """A shift adds so many `unit`, or is the log of a factor on x - `origin`."""

    multiplies: bool
    origin: float = 0.0
    unit: float = 1.0

    def move(self, x: Floats, shift: Floats) -> Floats:
        if self.multiplies:
            return self.origin + (x - self.origin) * np.exp(shift)
        return x + self.unit * shift


class Moved(Family):
    """A continuous family in the data's units; theta = (a shift, its coordinates).

    For those in which no one coordinate is the location or the log of the scale.
    """

    axis = Raw

    def __init__(self, family: Family, link: ShiftRule, marked: float) -> None:
        """`marked` is a shift that changes the density markedly."""
        self.family, self.link, self.marked = family, link, marked
        self.name, self.parameters = family.name, family.parameters
        self.support, self.rich = family.support, family.rich
        self.lower = np.r_[-np.inf, family.lower]
        self.max_step = np.r_[2.0 if link.multiplies else np.inf, family.max_step]
        super().__init__(family.size + 1)

    def _before(self, theta: Floats, *values: Floats) -> Any:
        """The family's own arguments: the values before the shift, and its theta."""
        return *(self.link.move(y, -theta[:, :1]) for y in values), theta[:, 1:]

    def _log_slope(self, theta: Floats) -> Floats:
        return -theta[:, :1] * self.link.multiplies

    def logpdf(self, y: Floats, theta: Floats) -> Floats:
        slope = self._log_slope(theta)
        if self.rich:
            slope = np.where(self.atom(y, theta) > 0, 0.0, slope)
        return self.family.logpdf(*self._before(theta, y)) + slope

    def log_density(self, y: Floats, theta: Floats) -> Floats:
        return self.family.log_density(*self._before(theta, y)) + self._log_slope(theta)

    def atom(self, y: Floats, theta: Floats) -> Floats:
        return self.family.atom(*self._before(theta, y))

    def logcdf(self, y: Floats, theta: Floats) -> Floats:
        return self.family.logcdf(*self._before(theta, y))

    def logsf(self, y: Floats, theta: Floats) -> Floats:
        return self.family.logsf(*self._before(theta, y))

    def log_mass(self, a: Floats, b: Floats, theta: Floats) -> Floats:
        return self.family.log_mass(*self._before(theta, a, b))

    def ppf(self, q: Floats, theta: Floats) -> Floats:
        return self.link.move(self.family.ppf(q, theta[:, 1:]), theta[:, :1])

    def start(self, data: StartData) -> Floats:
        return join(0 * data.total, self.family.start(data))

    def unit(self, theta: Floats) -> Floats:
        own = self.family.unit(theta[:, 1:])
        return join(np.full((len(own), 1), self.marked), own)

    def values(self, theta: Floats, axis: Axis) -> Values:
        return self.family.values(theta[:, 1:], axis)

    def theta(self, values: Values, axis: Axis) -> Floats:
        own = self.family.theta(values, axis)
        return join(np.zeros((len(own), 1)), own)
