"""The edge of a likelihood region, and the extremes of functions over it.

Rays from the fit find the edge in all directions. From the best of them, Newton's
method on a barrier then follows the edge, also along curved ridges that no ray sees.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import TypeAlias

import numpy as np

from shrinkset.arrays import Floats, Ints
from shrinkset.numerics.newton import Index, maximise
from shrinkset.selection.fits import Fits, quietly

Functions: TypeAlias = Callable[[Floats, Ints], Floats]
"""For each row of theta (b, p), the value of the function with that row's number."""

MOST_RAYS = 48
RAY_CELLS = 50_000
"""Rays times rows. A large sample needs few, as its region is nearly an ellipsoid."""
FARTHEST = 1e4
"""In radii of the quadratic approximation. A region that reaches here is unbounded."""
FARTHEST_LOG = 15.0
"""For a coordinate that is a logarithm. Further out, likelihoods lose their digits."""
EDGE_TOLERANCE = 1e-4
BARRIER = 0.004
"""The share of an extreme's distance from the fit that the barrier holds back. The
last ray regains all but about its square."""


@dataclass(frozen=True, eq=False)
class Contour:
    """The members of a family whose mean log-likelihood is within `drop` of the fit."""

    fits: Fits
    drop: float

    @property
    def top(self) -> float:
        return float(self.fits.loglik[0] / self.fits.sample.total[0])

    @cached_property
    def _box(self) -> tuple[Floats, Floats]:
        """The family's bounds, and an end to ridges that run on for ever."""
        family, theta = self.fits.family, self.fits.theta
        travel = np.where(family.unit(theta)[0] == 1, FARTHEST_LOG, np.inf)
        return (
            np.maximum(family.lower, theta[0] - travel),
            np.minimum(family.upper, theta[0] + travel),
        )

    def _inside_box(self, theta: Floats) -> Floats:
        return np.minimum(np.maximum(theta, self._box[0]), self._box[1])

    @cached_property
    def axes(self) -> Floats:
        """Rows that span the ellipsoid of the quadratic approximation."""
        fits = self.fits
        unit = fits.family.unit(fits.theta)[0]
        curvature = (fits.J if fits.regular[0] else fits.I)[0] * unit * unit[:, None]
        values, vectors = np.linalg.eigh(np.nan_to_num(curvature, posinf=0, neginf=0))
        lengths = np.sqrt(2 * self.drop / np.maximum(values, self.drop / 50))
        return np.asarray((vectors * lengths) @ vectors.T * unit)

    @quietly
    def reach(self, steps: Floats, share: float = 1.0) -> Floats:
        """Where rays along `steps` have used up `share` of the drop, or end."""
        centre = self.fits.theta
        found = np.zeros(len(steps))
        live = np.arange(len(steps))
        low, high = np.zeros(len(steps)), np.full(len(steps), np.inf)
        radius, last, last_height = np.full(len(steps), share**0.5), low, low
        for _ in range(60):
            theta = self._inside_box(centre + radius[:, None] * steps[live])
            # A likelihood well above the fit's belongs to a spike, which never counts.
            fall = np.abs(self.top - self.fits.mean_loglik(theta))
            # The root of the fall is nearly linear in the radius, so secants suit it.
            height = np.sqrt(fall / (share * self.drop))
            inside = height <= 1
            low, high = np.where(inside, radius, low), np.where(inside, high, radius)
            found[live] = low
            going = ~inside | (height < 1 - EDGE_TOLERANCE)
            going &= (high - low > EDGE_TOLERANCE * low / 100) & (low < FARTHEST)
            if not going.any():
                break
            # Aim a little inside, so that the point returned belongs to the region.
            aim = 1 - EDGE_TOLERANCE / 2
            guess = radius + (aim - height) * (radius - last) / (height - last_height)
            trusted = (guess > low) & (guess < np.minimum(high, 8 * radius))
            trusted &= (height < 4) & (last_height < 4) | (low == 0) & (height < 4)
            halfway = np.where(np.isinf(high), 8 * radius, (low + high) / 2)
            last, last_height = radius[going], height[going]
            radius = np.where(trusted, guess, halfway)[going]
            live, low, high = live[going], low[going], high[going]
        return self._inside_box(centre + found[:, None] * steps)

    def edge(self, count: int) -> Floats:
        """Points all round the edge, (count, p)."""
        return self.reach(_directions(self.fits.family.size, count) @ self.axes)

    @quietly
    def span(self, functions: Functions, count: int) -> tuple[Floats, Floats]:
        """The least and the greatest value of each of `count` functions."""
        fits, size = self.fits, self.fits.family.size
        which, sign = np.tile(np.arange(count), 2), np.repeat([-1.0, 1.0], count)
        centres = np.repeat(fits.theta, 2 * count, axis=0)
        best = sign * functions(centres, which)
        if not size or self.drop < 1e-13:
            return -best[:count], best[count:]

        def signed(theta: Floats, targets: Ints) -> Floats:
            return np.asarray(sign[targets] * functions(theta, which[targets]))

        targets = np.arange(2 * count)
        rays = np.clip(RAY_CELLS // fits.sample.x.shape[1], 2 * size, MOST_RAYS)
        steps = _directions(size, int(rays))
        if size > 1:
            # The delta method points at each extreme of the ellipsoid.
            slopes = self._derivatives(signed, centres, targets)[1] @ self.axes.T
            slopes /= np.linalg.norm(slopes, axis=1, keepdims=True)
            steps = np.vstack([steps, slopes[np.isfinite(slopes).all(axis=1)]])
        points = self.reach(steps @ self.axes, 1.0 if size == 1 else 1 - 5 * BARRIER)
        values = signed(np.tile(points, (2 * count, 1)), targets.repeat(len(points)))
        values = np.fmax(values, -np.inf).reshape(2 * count, len(points))
        if size > 1:
            # A fit at a limit has an infinite parameter, so measure from a finite one.
            least = np.where(np.isfinite(values), values, np.nan)
            least = np.sort(least, axis=1)[:, min(1, len(points) - 1)]
            origin = np.where(np.isfinite(best), best, least)
            distance = np.abs(values.max(axis=1) - origin)
            distance = np.where(distance > 0, distance, np.abs(least - origin))

            def scaled(theta: Floats, targets: Ints) -> Floats:
                moved = signed(theta, targets) - origin[targets]
                return np.arcsinh(moved / distance[targets])

            ends = self._follow(scaled, points[values.argmax(axis=1)])
            best = np.fmax(best, signed(self.reach(ends - fits.theta), targets))
            holds = fits.mean_loglik(ends) >= self.top - self.drop
            best = np.fmax(best, np.where(holds, signed(ends, targets), -np.inf))
        best = np.fmax(best, values.max(axis=1))
        return -best[:count], best[count:]

    def _follow(self, functions: Functions, starts: Floats) -> Floats:
        """Climb each function from its start, held inside by a barrier."""
        fits, family = self.fits, self.fits.family
        floor, numbers = self.top - self.drop, np.arange(len(starts))

        def objective(theta: Floats, rows: Index) -> tuple[Floats, Floats, Floats]:
            value, slope, bend = self._derivatives(functions, theta, numbers[rows])
            height, gradient, hessian = fits.objective(theta)
            if not family.smooth:
                hessian = -fits.J
            room = (height - floor)[:, None]
            pull = gradient / room
            push = hessian / room[:, None] - pull[:, None] * pull[:, :, None]
            return (
                value + BARRIER * np.log(room[:, 0]),
                slope + BARRIER * pull,
                bend + BARRIER * push,
            )

        return maximise(
            objective,
            starts,
            lower=self._box[0],
            upper=self._box[1],
            tolerance=BARRIER / 100,
            iterations=150 if family.smooth else 30,
        ).theta

    def _derivatives(
        self, functions: Functions, theta: Floats, which: Ints
    ) -> tuple[Floats, Floats, Floats]:
        """Value, gradient and Hessian by differences, in one call of `functions`."""
        family, (batch, size) = self.fits.family, theta.shape
        offsets, to_gradient, to_hessian = _stencil(size)
        step = np.minimum(1e-3 * family.unit(theta), 0.02 * abs(self.axes).max(axis=0))
        centre = np.maximum(theta, family.lower + step)
        points = np.vstack([theta, *(centre + offsets[:, None] * step)])
        values = functions(points, np.tile(which, len(offsets) + 1)).reshape(-1, batch)
        around = (values[1:] - values[1]).T
        hessian = (around @ to_hessian).reshape(batch, size, size)
        hessian /= step[:, None] * step[:, :, None]
        gradient = around @ to_gradient / step
        gradient += np.vecdot(hessian, (theta - centre)[:, None])
        return values[0], gradient, hessian


@cache
def _stencil(size: int) -> tuple[Floats, Floats, Floats]:
    """Offsets from a point, and what turns values there into its derivatives."""
    unit, (i, j) = np.eye(size), np.tril_indices(size, -1)
    outward = np.vstack([unit, unit[i] + unit[j]])
    offsets = np.vstack([np.zeros(size), outward, -outward])
    products = (offsets[:, None] * offsets[:, :, None]).reshape(len(offsets), -1)
    return offsets, np.linalg.pinv(offsets).T, np.linalg.pinv(products / 2).T


@cache
def _directions(size: int, count: int) -> Floats:
    """Unit vectors spread over the sphere; in the plane, in order round it."""
    if size == 1:
        return np.array([[-1.0], [1.0]])
    if size == 2:
        angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
        return np.column_stack([np.cos(angles), np.sin(angles)])
    others = np.random.default_rng(0).normal(size=(max(count // 2 - size, 0), size))
    half = np.vstack([np.eye(size), others / np.linalg.norm(others, axis=1)[:, None]])
    return np.vstack([half, -half])
