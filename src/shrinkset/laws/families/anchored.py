"""A family on an axis that is fixed, so that it takes values in the data's units."""

from __future__ import annotations

from typing import Any

from shrinkset.arrays import Bools, Floats
from shrinkset.laws.families.axes import Axis, Raw
from shrinkset.laws.families.base import Family, Terms, Values
from shrinkset.laws.families.expansion import Expansion
from shrinkset.laws.families.points import AxisSample, StartData

SHARED = (
    *("name", "parameters", "size", "support", "discrete", "rich", "limit"),
    *("bounded", "lower", "upper", "max_step", "resting", "far", "supple"),
)


def anchor(family: Family, data: StartData) -> Family:
    """The family on the axis that these values give it."""
    if family.axis is Raw:
        return family
    return Anchored(family, family.axis.of(data.quantiles))


class Anchored(Family):
    axis = Raw

    def __init__(self, family: Family, inner: Axis) -> None:
        self.family, self.inner = family, inner
        vars(self).update({field: getattr(family, field) for field in SHARED})
        self.nests = dict(family.nests)
        self.exact = family.exact and family.smooth

    @property
    def identity(self) -> tuple[object, ...]:
        return self.family.identity

    def logpdf(self, y: Floats, theta: Floats) -> Floats:
        y = self.inner.forward(y)
        return self.family.logpdf(y, theta) + self.inner.log_slope(y)

    def derivatives(self, y: Floats, theta: Floats) -> Terms:
        y = self.inner.forward(y)
        value, *slopes = self.family.derivatives(y, theta)
        return [value + self.inner.log_slope(y), *slopes]

    def logcdf(self, y: Floats, theta: Floats) -> Floats:
        return self.family.log_below(self.inner.forward(y), theta)

    def logsf(self, y: Floats, theta: Floats) -> Floats:
        return self.family.log_above(self.inner.forward(y), theta)

    def log_mass(self, a: Floats, b: Floats, theta: Floats) -> Floats:
        return self.family.log_mass(self.inner.forward(a), self.inner.forward(b), theta)

    def mass_derivatives(self, a: Floats, b: Floats, theta: Floats) -> Terms:
        forward = self.inner.forward
        return self.family.mass_derivatives(forward(a), forward(b), theta)

    def expansion(self, y: Floats, theta: Floats) -> Expansion:
        y = self.inner.forward(y)
        value, scores, bend = self.family.expansion(y, theta)
        return Expansion(value + self.inner.log_slope(y), scores, bend)

    def mass_expansion(self, a: Floats, b: Floats, theta: Floats) -> Expansion:
        forward = self.inner.forward
        return self.family.mass_expansion(forward(a), forward(b), theta)

    def ppf(self, q: Floats, theta: Floats) -> Floats:
        return self.inner.back(self.family.ppf(q, theta))

    def start(self, data: StartData) -> Floats:
        return self.family.start(data.on(self.inner))

    def spare_starts(self, data: StartData) -> Floats | None:
        return self.family.spare_starts(data.on(self.inner))

    def unit(self, theta: Floats) -> Floats:
        return self.family.unit(theta)

    def tidy(self, theta: Floats) -> Floats:
        return self.family.tidy(theta)

    def sound(self, points: AxisSample, total: Floats, theta: Floats) -> Bools:
        upper = None if points.upper is None else self.inner.forward(points.upper)
        inner = AxisSample(self.inner.forward(points.y), points.share, upper)
        return self.family.sound(inner, total, theta)

    def values(self, theta: Floats, axis: Axis) -> Values:
        return self.family.values(theta, self.inner)

    def theta(self, values: Values, axis: Axis) -> Floats:
        return self.family.theta(values, self.inner)

    @property
    def contained(self) -> tuple[Family, ...]:
        return self.family.contained

    def simpler(self, name: str) -> Family:
        simpler = self.family.simpler(name)
        return Anchored(simpler, simpler.axis(self.inner.centre, self.inner.spread))

    def embed(self, simpler: Family, values: Values, axis: Axis) -> Floats:
        return self.family.embed(simpler, values, self.inner)

    def distribution(self, theta: Floats, axis: Axis) -> Any:
        return self.family.distribution(theta, self.inner)

    def moment(self, order: int, theta: Floats, axis: Axis) -> float:
        return self.family.moment(order, theta, self.inner)

    def recognise(self, frozen: Any) -> Values | None:
        return self.family.recognise(frozen)
