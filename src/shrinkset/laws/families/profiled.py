"""Families with a parameter that Newton's method cannot find: an end, or a count."""

from abc import abstractmethod
from functools import partial

import numpy as np

from shrinkset.arrays import Floats, Index
from shrinkset.laws.families.base import Family, join
from shrinkset.laws.families.likelihood import mean_derivatives, mean_loglik
from shrinkset.laws.families.points import AxisSample, StartData
from shrinkset.numerics.newton import maximise

GRID = np.linspace(0, 1, 9)
ROUNDS = 12
"""Each round narrows the span to a quarter, so the last is 1e-7 of the first."""


class Profiled(Family):
    """The last coordinate is sought on ever finer grids, the others at their best."""

    movable = False
    profiled: str
    """The parameter that the last coordinate stands for."""
    whole = False
    """Whether that parameter is a whole number."""

    @abstractmethod
    def span(self, low: Floats, high: Floats, start: Floats) -> tuple[Floats, Floats]:
        """The last coordinate's range, for values between `low` and `high`."""

    def snap(self, last: Floats) -> Floats:
        """The nearest coordinate that is allowed."""
        return last

    def solve(self, points: AxisSample, data: StartData) -> Floats | None:
        start = self.start(data)
        top = points.y if points.upper is None else points.upper
        return self.search(self, points, start, self.span(points.y, top, start))

    def search(
        self,
        host: Family,
        points: AxisSample,
        start: Floats,
        span: tuple[Floats, Floats],
    ) -> Floats:
        """The maximum for this family, or for a form of it with fewer coordinates."""
        best, height = start.copy(), np.full(len(start), -np.inf)
        (low, high), going = span, np.arange(len(start))
        for _ in range(ROUNDS):
            grid, each = low + (high - low) * GRID, np.arange(len(going))
            tried, owners = self.snap(grid), going.repeat(len(GRID))
            found, heights = _climb_rest(
                host, points.take(owners), best[owners, :-1], tried.reshape(-1, 1)
            )
            heights = np.fmax(heights, -np.inf).reshape(grid.shape)
            place = heights.argmax(axis=1)
            rose = heights[each, place] > height[going]
            best[going[rose]] = found.reshape(*grid.shape, -1)[each, place][rose]
            height[going[rose]] = heights[each, place][rose]
            # Where the grid repeats its best value, it is as fine as it can be.
            repeats = np.count_nonzero(tried == tried[each, place, None], axis=1)
            unsettled = (repeats == 1) & (height[going] > -np.inf)
            beside = np.clip(place[:, None] + [-1, 1], 0, len(GRID) - 1)
            low, high = np.take_along_axis(grid, beside, 1)[unsettled].T[:, :, None]
            if not len(going := going[unsettled]):
                break
        return np.where(height[:, None] > -np.inf, best, np.nan)


def _climb_rest(
    family: Family, points: AxisSample, start: Floats, last: Floats
) -> tuple[Floats, Floats]:
    if start.shape[1]:
        start = maximise(
            partial(_without_last, family, points, last),
            start,
            lower=family.lower[:-1],
            upper=family.upper[:-1],
            max_step=family.max_step[:-1],
        ).theta
    theta = join(start, last)
    return theta, mean_loglik(family, points, theta)


def _without_last(
    family: Family, points: AxisSample, last: Floats, theta: Floats, rows: Index
) -> tuple[Floats, Floats, Floats]:
    whole = join(theta, last[rows])
    value, gradient, hessian = mean_derivatives(family, points.take(rows), whole)
    return value, gradient[:, :-1], hessian[:, :-1, :-1]
