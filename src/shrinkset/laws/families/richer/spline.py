"""A smooth density of any shape: the logit of P(Y <= y) is a rising cubic spline.

Beyond the outer knots the spline is straight. Its slope is a sum of quadratic B-splines
whose weights are not negative, and the log-likelihood is concave in them, so no search
can fail or collapse. theta = (the logit at the first knot, the weights).
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit, log_expit, logit

from shrinkset.arrays import Floats
from shrinkset.laws.families.anchored import Anchored
from shrinkset.laws.families.axes import Axis, Linear, Logarithmic
from shrinkset.laws.families.base import Family, Support, Terms, Values, join, split
from shrinkset.laws.families.points import StartData
from shrinkset.laws.families.richer.rich import Rich, named_by_place, solve_rising
from shrinkset.numerics.jets import pairs

KNOT_COUNTS = (3, 4, 6, 8, 11, 15, 20, 27)
VALUES_PER_KNOT = 5
LEAST_RISE = 1e-3
"""Of the logit, from knot to knot: every stretch keeps some probability."""


class Spline(Rich):
    name = "spline"

    def __init__(
        self,
        knots: Floats | None = None,
        logits: Floats | None = None,
        axis: Axis | None = None,
    ) -> None:
        """`logits` are a guess at the knots, which lie on `axis`."""
        self.tailored = knots is None
        self.knots = np.arange(3.0) if knots is None else knots
        self.logits = self.knots if logits is None else logits
        self.axis = Linear if axis is None else type(axis)
        self.support = Support.POSITIVE if self.axis is Logarithmic else Support.REAL
        places = self.knots if axis is None else axis.back(self.knots[None])[0]
        self.parameters = named_by_place("share_below", places)
        self.resting = np.arange(len(places)) > 0
        self.lower = np.where(self.resting, LEAST_RISE, -np.inf)
        self.max_step = np.full(len(places), 10.0)
        super().__init__()

    def variants(self, data: StartData) -> Iterator[Family]:
        """Ever more knots, at quantiles that crowd towards both ends."""
        axis = (Logarithmic if data.y[0, 0] > 0 else Linear).of(data.quantiles)
        data, total, last = data.on(axis), float(data.total.item()), 2
        y, upto = data.y[0], np.r_[0, data.share[0].cumsum()]
        distinct = 1 + int(np.count_nonzero(np.diff(y)))
        for count in KNOT_COUNTS:
            levels = np.sin(np.pi / 2 * (np.arange(count) + 0.5) / count) ** 2
            knots = np.unique(
                data.at(np.clip(levels, 2.5 / total, 1 - 2.5 / total)[None])
            )
            if last < len(knots) <= min(max(total / VALUES_PER_KNOT, 3), distinct - 1):
                middle = (
                    upto[y.searchsorted(knots)] + upto[y.searchsorted(knots, "right")]
                )
                yield Anchored(Spline(knots, logit(middle / 2), axis), axis)
                last = len(knots)

    @cached_property
    def _slopes(self) -> Any:
        """Each weight's part in the slope. The outer two B-splines share a weight."""
        from scipy.interpolate import BSpline

        parts = np.eye(self.size)[np.r_[1, 1 : self.size, -1]]
        return BSpline(
            np.pad(self.knots, 2, "edge"), parts / np.r_[1, np.diff(self.knots)], 2
        )

    def _curve(self, y: Floats, theta: Floats | None = None) -> tuple[Floats, Floats]:
        """The logit and its slope; without `theta`, their gradients, on a last axis."""
        slopes = self._slopes
        if theta is not None and len(theta) > 1:
            return tuple(np.vecdot(a, theta[:, None]) for a in self._curve(y))
        rises = self._rises
        if theta is not None:
            slopes, rises = (
                type(s).construct_fast(s.t, s.c @ theta[0], s.k)
                for s in (slopes, rises)
            )
        inside = np.clip(y, self.knots[0], self.knots[-1])
        slope, beyond = slopes(inside), y - inside
        return rises(inside) + slope * (
            beyond[..., None] if theta is None else beyond
        ), slope

    @cached_property
    def _rises(self) -> Any:
        rises = self._slopes.antiderivative()
        rises.c[:, 0] = 1.0
        return rises

    def logpdf(self, y: Floats, theta: Floats) -> Floats:
        z, slope = self._curve(y, theta)
        return _kernel(z) + np.log(slope)

    def logcdf(self, y: Floats, theta: Floats) -> Floats:
        return np.asarray(log_expit(self._logit(y, theta)))

    def logsf(self, y: Floats, theta: Floats) -> Floats:
        return np.asarray(log_expit(-self._logit(y, theta)))

    def _logit(self, y: Floats, theta: Floats) -> Floats:
        return self._curve(y, theta)[0]

    def _gradients(
        self, y: Floats, theta: Floats
    ) -> tuple[Floats, Floats, Floats, Floats]:
        """The logit and its slope, and the gradient of each on a first axis."""
        both = self._curve(np.where(np.isinf(y), 0.0, y))
        z, slope = (np.vecdot(a, theta[:, None]) for a in both)
        by_z, by_slope = (np.ascontiguousarray(np.moveaxis(a, -1, 0)) for a in both)
        return np.where(np.isinf(y), y, z), slope, by_z, by_slope

    def derivatives(self, y: Floats, theta: Floats) -> Terms:
        z, slope, by_z, by_slope = self._gradients(y, theta)
        pull, by_log = -np.tanh(z / 2), by_slope / slope
        bent, (i, j) = by_z * ((pull * pull - 1) / 2), pairs(self.size)
        second = bent[i] * by_z[j] - by_log[i] * by_log[j]
        return [_kernel(z) + np.log(slope), *(pull * by_z + by_log), *second]

    def mass_derivatives(self, a: Floats, b: Floats, theta: Floats) -> Terms:
        """The mass is expit(high) expit(-low) (1 - exp(low - high))."""
        (low, _, by_low, _), (high, _, by_high, _) = (
            self._gradients(end, theta) for end in (a, b)
        )
        past, short, by_gap = expit(low), expit(-high), by_high - by_low
        pull, (i, j) = 1 / np.expm1(high - low), pairs(self.size)
        value = log_expit(high) + log_expit(-low) - np.log1p(pull)
        second: Any = 0.0
        for by, share in ((by_low, -past), (by_high, -short), (by_gap, pull)):
            second = second - (by * (np.abs(share) * (1 + share)))[i] * by[j]
        return [value, *(short * by_high - past * by_low + pull * by_gap), *second]

    def ppf(self, q: Floats, theta: Floats) -> Floats:
        def miss(y: Floats, target: Floats, theta: Floats) -> tuple[Floats, Floats]:
            z, slope = self._curve(y, theta)
            return z - target, slope

        wanted, ends = logit(q), self.knots[None, [0, -1]]
        z, slope = self._curve(ends, theta)
        low, high = (
            ends[:, [k]] + (wanted - z[:, [k]]) / slope[:, [k]] for k in (0, 1)
        )
        first, last = ends[0]
        low, high = (
            np.where(low < first, low, np.where(high > last, high, end))
            for end in (first, last)
        )
        return solve_rising(miss, wanted, theta, low, high)

    def start(self, data: StartData) -> Floats:
        return np.tile(np.diff(self.logits, prepend=0.0), (len(data.y), 1))

    def unit(self, theta: Floats) -> Floats:
        return np.ones_like(theta)

    def values(self, theta: Floats, axis: Axis) -> Values:
        return tuple(split(expit(self._logit(self.knots[None], theta))))

    def theta(self, values: Values, axis: Axis) -> Floats:
        found = np.linalg.solve(self._curve(self.knots)[0], logit(join(*values)).T)
        return np.asarray(found.T)


def _kernel(z: Floats) -> Floats:
    fall = -np.abs(z)
    return np.asarray(fall - 2 * np.log1p(np.exp(fall)))
