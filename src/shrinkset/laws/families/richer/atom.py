"""A family beside one value that has a probability of its own."""

from __future__ import annotations

import numpy as np

from shrinkset.arrays import Bools, Floats
from shrinkset.laws.families.axes import Axis
from shrinkset.laws.families.base import Family, Values, join
from shrinkset.laws.families.points import AxisSample, StartData
from shrinkset.laws.families.richer.blend import Blend


class Atom(Family):
    """A sure value. Among densities, it counts as spread over a cell of `width`."""

    parameters = ()
    max_step = np.empty(0)

    def __init__(self, value: float, width: float, *, discrete: bool) -> None:
        super().__init__()
        self.value, self.height, self.discrete = value, -np.log(width), discrete

    def logpdf(self, y: Floats, theta: Floats) -> Floats:
        return np.where(y == self.value, self.height, -np.inf)

    def log_density(self, y: Floats, theta: Floats) -> Floats:
        return np.where((y == self.value) & self.discrete, 0.0, -np.inf)

    def logcdf(self, y: Floats, theta: Floats) -> Floats:
        return np.where(y >= self.value, 0.0, -np.inf)

    def logsf(self, y: Floats, theta: Floats) -> Floats:
        return np.where(y < self.value, 0.0, -np.inf)

    def log_mass(self, a: Floats, b: Floats, theta: Floats) -> Floats:
        return np.where((a <= self.value) & (self.value <= b), 0.0, -np.inf)

    def before(self, y: Floats) -> Floats:
        return np.where(y == self.value, np.nextafter(y, -np.inf), y)

    def ppf(self, q: Floats, theta: Floats) -> Floats:
        return np.full_like(q, self.value)

    def moment(self, order: int, theta: Floats, axis: Axis) -> float:
        return float(self.value**order)

    def start(self, data: StartData) -> Floats:
        return np.empty((len(data.y), 0))

    def unit(self, theta: Floats) -> Floats:
        return theta

    def values(self, theta: Floats, axis: Axis) -> Values:
        return ()

    def theta(self, values: Values, axis: Axis) -> Floats:
        return np.empty((1, 0))


class WithAtom(Blend):
    """The atom's share is the last parameter; at zero this is the family wrapped."""

    second: Atom
    prefix: str

    def __init__(self, base: Family, value: float, width: float, share: str) -> None:
        self.parameters = (*base.parameters, share)
        self.limit, self.tailored = base.name, base.tailored
        self.name = self.prefix + base.name
        self.nests = {base.name: True} | {
            self.prefix + name: at_limit for name, at_limit in base.nests.items()
        }
        super().__init__(base, Atom(value, width, discrete=base.discrete))

    @property
    def identity(self) -> tuple[object, ...]:
        return (self.name, *self.first.identity)

    def simpler(self, name: str) -> Family:
        if name == self.limit:
            return self.first
        return type(self)(self.first.simpler(name.removeprefix(self.prefix)))  # type: ignore[call-arg]

    def embed(self, simpler: Family, values: Values, axis: Axis) -> Floats:
        if isinstance(simpler, WithAtom) and simpler.name != self.limit:
            return join(self.first.embed(simpler.first, values[:-1], axis), values[-1])
        theta = self.first.theta(values, axis)
        return join(theta, np.zeros_like(theta[:, :1]))

    def ppf(self, q: Floats, theta: Floats) -> Floats:
        own, _, share = self.parts(theta)
        value = np.full((1, 1), self.second.value)
        under = (1 - share) * np.exp(self.first.log_below(self.before(value), own))
        past = q > under + share
        rest = self.first.ppf(np.minimum((q - share * past) / (1 - share), 1.0), own)
        return np.where((q > under) & ~past, value, rest)

    def values(self, theta: Floats, axis: Axis) -> Values:
        return *self.first.values(theta[:, :-1], axis), theta[:, -1:]

    def theta(self, values: Values, axis: Axis) -> Floats:
        return join(self.first.theta(values[:-1], axis), values[-1])

    def atom(self, y: Floats, theta: Floats) -> Floats:
        own, _, share = self.parts(theta)
        here = np.where(y == self.second.value, share, 0.0)
        return (1 - share) * self.first.atom(y, own) + here

    def tidy(self, theta: Floats) -> Floats:
        return join(self.first.tidy(theta[:, :-1]), theta[:, -1:])

    def sound(self, points: AxisSample, total: Floats, theta: Floats) -> Bools:
        rest = AxisSample(
            points.y, points.share * (points.y != self.second.value), points.upper
        )
        return self.first.sound(rest, total, theta[:, :-1])

    def starts_from(self, rest: StartData, share: Floats) -> Floats:
        """The wrapped family's starts on the values in `rest`, (starts, batch, p)."""
        starts = self.first.start(rest)[None]
        if (spares := self.first.spare_starts(rest)) is not None:
            starts = np.concatenate([starts, spares])
        return join(starts, share + np.zeros((*starts.shape[:2], 1)))
