"""Any family, with some of its parameters held at given values."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np

from shrinkset.arrays import Floats
from shrinkset.laws.families.anchored import Anchored
from shrinkset.laws.families.axes import Axis, Raw
from shrinkset.laws.families.base import Family, Values
from shrinkset.laws.families.points import AxisSample, StartData
from shrinkset.laws.families.profiled import Profiled
from shrinkset.laws.families.shaped import likeliest

MOVES = np.array([-6, -2, -0.5, 0.5, 2, 6])
"""In the family's units: how far a start is moved, if it leaves values out."""
NUDGE = 0.01
ONES = np.ones((1, 1))


class Held(Family):
    """theta keeps as many of the family's coordinates as are free; the rest follow.

    The given values are in the data's units, so a fit takes the form that `placed`
    gives for its sample. Until then the axis and the centre are stand-ins.
    """

    axis = Raw

    @np.errstate(all="ignore")
    def __init__(
        self,
        family: Family,
        given: Mapping[str, float],
        axis: Axis | None = None,
        centre: Floats | None = None,
    ) -> None:
        self.family, self.given, self.tailored = family, dict(given), axis is None
        axis = family.axis(ONES, ONES) if axis is None else axis
        if family.origin and family.origin in given:
            axis = type(axis)(given[family.origin] * ONES, axis.spread)
        self.whole_family = Anchored(family, axis)
        self.name, self.parameters = family.name, family.parameters
        self.support, self.discrete = family.support, family.discrete
        self.exact, self.supple = self.whole_family.exact, family.supple
        self.centre = self._project(_typical(family) if centre is None else centre)
        self.kept = kept = self._free_coordinates()
        self.lower, self.upper = family.lower[kept], family.upper[kept]
        self.max_step, self.resting = family.max_step[kept], family.resting[kept]
        self.far = None if family.far is None else family.far[:, kept]
        super().__init__(len(kept))
        self.bounded, self.closed_form = family.bounded, not kept

    @np.errstate(all="ignore")
    def placed(self, axis: Axis, data: StartData) -> Held:
        """For one sample, given on the axis of the whole family."""
        theta = self.family.start(data)
        # At a limit, the parameters are infinite and say nothing of the coordinates.
        theta = np.maximum(theta, self.family.lower + NUDGE * self.family.unit(theta))
        return Held(self.family, self.given, axis, theta)

    @np.errstate(all="ignore")
    def possible(self) -> bool:
        """Whether the family has members with the given values."""
        theta = self.centre[:, self.kept]
        if not np.isfinite(self.centre).all():
            return False
        if (self.centre < self.family.lower)[:, self.family.resting].any():
            return False
        return bool(np.isfinite(self.logpdf(self.ppf(ONES / 2, theta), theta)).all())

    def _project(self, whole: Floats) -> Floats:
        found = self.whole_family.values(whole, self.whole_family.inner)
        named = dict(zip(self.parameters, found, strict=True)) | self.given
        values = np.broadcast_arrays(whole[:, :1], *named.values())[1:]
        return self.whole_family.theta(tuple(values), self.whole_family.inner)

    def _agrees(self, whole: Floats) -> bool:
        """Whether these coordinates have the given values, in any unit."""
        gap = np.abs(self._project(whole) - whole)
        return bool((gap <= NUDGE / 100 * self.family.unit(whole)).all())

    def _free_coordinates(self) -> list[int]:
        """The first set that can move without moving a held parameter."""
        size = self.family.size
        count = size - len(self.given.keys() - {self.family.origin})
        moved = self.centre + NUDGE * np.nan_to_num(self.family.unit(self.centre))
        options = list(map(list, combinations(range(size), count)))
        for kept in options:
            if self._agrees(self._whole(moved[:, kept], kept)):
                return kept
        return options[0]

    def _whole(self, theta: Floats, kept: list[int] | None = None) -> Floats:
        kept = self.kept if kept is None else kept
        whole = self.centre.repeat(len(theta), axis=0)
        whole[:, kept] = theta
        whole = self._project(whole)
        whole[:, kept] = theta
        return whole

    @property
    def identity(self) -> tuple[object, ...]:
        return *self.family.identity, *sorted(self.given.items())

    def holds(self, smaller: Family) -> bool | None:
        if isinstance(smaller, Held) and smaller.name == self.name:
            return False if self.given.items() < smaller.given.items() else None
        return None

    @property
    def within(self) -> Mapping[str, bool]:  # type: ignore[override]
        return {self.name: False, **self.family.within}

    def logpdf(self, y: Floats, theta: Floats) -> Floats:
        return self.whole_family.logpdf(y, self._whole(theta))

    def logcdf(self, y: Floats, theta: Floats) -> Floats:
        return self.whole_family.logcdf(y, self._whole(theta))

    def logsf(self, y: Floats, theta: Floats) -> Floats:
        return self.whole_family.logsf(y, self._whole(theta))

    def ppf(self, q: Floats, theta: Floats) -> Floats:
        return self.whole_family.ppf(q, self._whole(theta))

    def start(self, data: StartData) -> Floats:
        own = self.whole_family.start(data)
        starts = np.concatenate([own[None, :, self.kept], self.spare_starts(data)])
        best = likeliest(self.logpdf, data, starts)
        moves = np.kron(MOVES[:, None], np.eye(self.size))[:, None] * self.unit(best)
        moved = np.clip(best + np.nan_to_num(moves), self.lower, self.upper)
        return likeliest(self.logpdf, data, np.concatenate([best[None], moved]))

    def spare_starts(self, data: StartData) -> Floats:
        starts = [self.centre + np.zeros_like(data.total)]
        if (spares := self.whole_family.spare_starts(data)) is not None:
            starts += [*spares, *map(self._project, spares)]
        return np.asarray(np.take(starts, self.kept, axis=2))

    def solve(self, points: AxisSample, data: StartData) -> Floats | None:
        family = self.family
        if not isinstance(family, Profiled) or family.profiled in self.given:
            return super().solve(points, data)
        top = points.y if points.upper is None else points.upper
        low, high = map(self.whole_family.inner.forward, (points.y, top))
        span = family.span(low, high, self.whole_family.start(data))
        return family.search(self, points, self.start(data), span)

    def unit(self, theta: Floats) -> Floats:
        return self.family.unit(self._whole(theta))[:, self.kept]

    def values(self, theta: Floats, axis: Axis) -> Values:
        found = self.whole_family.values(self._whole(theta), axis)
        return tuple(
            np.full_like(value, self.given[name]) if name in self.given else value
            for name, value in zip(self.parameters, found, strict=True)
        )

    def theta(self, values: Values, axis: Axis) -> Floats:
        return self.whole_family.theta(values, axis)[:, self.kept]

    def distribution(self, theta: Floats, axis: Axis) -> Any:
        return self.whole_family.distribution(self._whole(theta), axis)

    def recognise(self, frozen: Any) -> Values | None:
        if (values := self.family.recognise(frozen)) is None:
            return None
        named = dict(zip(self.parameters, values, strict=True))
        same = all(np.isclose(named[k], v, atol=0) for k, v in self.given.items())
        return values if same else None


def _typical(family: Family) -> Floats:
    """The coordinates of some ordinary member."""
    return np.asarray(np.full((1, family.size), 0.3).clip(family.lower, family.upper))
