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

from shrinkset.arrays import Bools, Floats, Ints
from shrinkset.numerics.newton import Index, Maximum, maximise
from shrinkset.selection.fits import Fits, quietly

Functions: TypeAlias = Callable[[Floats, Ints, Ints], Floats]
"""`functions(theta, owners, which)`: for each row of theta, in that owner's region,
the value of the function with that number."""
Targets: TypeAlias = Callable[[Floats, Ints], Floats]
"""For each row of theta, the value that the search with that number maximises."""

MOST_RAYS = 48
RAY_CELLS = 50_000
"""Rays times rows. A large sample needs few, as its region is nearly an ellipsoid."""
BATCH_CELLS = 500_000
FARTHEST = 1e4
"""Where rays end, in radii of the quadratic approximation."""
FARTHEST_LOG = 15.0
"""For a coordinate that is a logarithm. Further out, likelihoods lose their digits."""
RUNAWAY = 100.0
"""An extreme that still grows where the search has to stop, this many times as far
out as the quadratic approximation puts it, is taken as infinite."""
STILL_GROWING = 0.01
EDGE_TOLERANCE = 1e-4
BARRIER = 0.004
"""The share of an extreme's distance from the fit that the barrier holds back. The
last ray regains all but about its square."""


@dataclass(frozen=True, eq=False)
class Contour:
    """For each fit of a batch, the members whose mean log-likelihood is within `drop`.

    `owners` says which fit of the batch each row of an array belongs to.
    """

    fits: Fits
    drop: Floats

    @cached_property
    def top(self) -> Floats:
        return self.fits.loglik / self.fits.sample.total

    @cached_property
    def floor(self) -> Floats:
        return self.top - self.drop

    @cached_property
    def _box(self) -> tuple[Floats, Floats]:
        """The family's bounds, and an end to ridges that run on for ever."""
        family, theta = self.fits.family, self.fits.theta
        # A logarithm is a coordinate whose unit is 1 wherever the fit lies.
        anywhere = np.full((1, family.size), 0.5)
        travel = np.where(family.unit(anywhere) == 1, FARTHEST_LOG, np.inf)
        return (
            np.maximum(family.lower, np.minimum(theta, 0.0) - travel),
            np.minimum(family.upper, np.maximum(theta, 0.0) + travel),
        )

    def _along(self, steps: Floats, owners: Ints) -> Floats:
        """Steps from the fit, kept inside the box."""
        theta, (lower, upper) = self.fits.theta[owners] + steps, self._box
        return np.minimum(np.maximum(theta, lower[owners]), upper[owners])

    @cached_property
    def axes(self) -> Floats:
        """Rows that span the ellipsoid of the quadratic approximation."""
        fits, drop = self.fits, np.maximum(self.drop[:, None], 1e-300)
        unit = fits.family.unit(fits.theta)[:, None]
        curvature = np.where(fits.regular[:, None, None], fits.J, fits.I)
        curvature = np.nan_to_num(curvature * unit * unit.mT, posinf=0, neginf=0)
        values, vectors = np.linalg.eigh(curvature)
        lengths = np.sqrt(2 * drop / np.maximum(values, drop / 50))
        return np.asarray((vectors * lengths[:, None]) @ vectors.mT * unit)

    @quietly
    def reach(self, steps: Floats, owners: Ints, share: float = 1.0) -> Floats:
        """Where rays along `steps` have used up `share` of the drop, or end."""
        found = np.zeros(len(steps))
        live = np.arange(len(steps))
        low, high = np.zeros(len(steps)), np.full(len(steps), np.inf)
        radius, last, last_height = np.full(len(steps), share**0.5), low, low
        for _ in range(60):
            own = owners[live]
            theta = self._along(radius[:, None] * steps[live], own)
            # A likelihood well above the fit's belongs to a spike, which never counts.
            fall = np.abs(self.top[own] - self.fits.mean_loglik(theta, own))
            # The root of the fall is nearly linear in the radius, so secants suit it.
            height = np.sqrt(fall / (share * self.drop[own]))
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
        return self._along(found[:, None] * steps, owners)

    def edge(self, count: int) -> Floats:
        """Points all round the edge of the first region, (count, p)."""
        steps = _directions(self.fits.family.size, count) @ self.axes[0]
        return self.reach(steps, np.zeros(len(steps), dtype=np.intp))

    @quietly
    def span(self, functions: Functions, count: int) -> Floats:
        """The least and greatest value of `count` functions, (batch, 2, count)."""
        fits, size = self.fits, self.fits.family.size
        batch, each = len(self.drop), 2 * count
        owners = np.arange(batch).repeat(each)
        which = np.tile(np.arange(count), 2 * batch)
        sign = np.tile(np.repeat([-1.0, 1.0], count), batch)

        def signed(theta: Floats, targets: Ints) -> Floats:
            values = functions(theta, owners[targets], which[targets])
            return np.asarray(sign[targets] * values)

        targets = np.arange(len(owners))
        best = signed(fits.theta[owners], targets)
        # Padding is not counted, so that no answer depends on the rest of the batch.
        widths = np.count_nonzero(fits.sample.counts, axis=1)
        rays = np.clip(RAY_CELLS // widths, 2 * size, MOST_RAYS)
        wide = (self.drop >= 1e-13) & (size > 0)
        for number in np.unique(rays[wide]).tolist():
            alike = targets.reshape(batch, each)[wide & (rays == number)]
            cells = (number + each) * (widths.max() + each)
            for part in np.array_split(alike, len(alike) * cells // BATCH_CELLS + 1):
                if len(part):
                    best[part] = self._greatest(signed, part, best[part], number)
        return np.reshape(sign * best, (batch, 2, count))

    def _greatest(
        self, function: Targets, targets: Ints, at_fit: Floats, rays: int
    ) -> Floats:
        """The maximum of each of `targets`, which has a row for each region."""
        fits, size = self.fits, self.fits.family.size
        (batch, each), flat, at_fit = targets.shape, targets.ravel(), at_fit.ravel()
        regions, owners = targets[:, 0] // each, flat // each
        axes, centres = self.axes[regions], fits.theta[owners]
        slopes = self._derivatives(function, centres, flat, owners)[1]
        slopes = slopes.reshape(batch, each, size) @ axes.mT
        half_width = np.linalg.norm(slopes, axis=2, keepdims=True)
        steps = np.tile(_directions(size, rays), (batch, 1, 1))
        if size > 1:
            # The delta method points at each extreme of the ellipsoid.
            aimed = slopes / half_width
            usable = np.isfinite(aimed).all(axis=2, keepdims=True)
            steps = np.hstack([steps, np.where(usable, aimed, steps[:, :1])])
        rays, share = steps.shape[1], 1.0 if size == 1 else 1 - 5 * BARRIER
        points = self.reach(
            (steps @ axes).reshape(-1, size), regions.repeat(rays), share
        )
        points = points.reshape(batch, rays, size).repeat(each, axis=0)
        values = function(points.reshape(-1, size), flat.repeat(rays))
        values = np.fmax(values, -np.inf).reshape(-1, rays)
        best = np.fmax(at_fit, values.max(axis=1))
        starts = points[np.arange(len(flat)), values.argmax(axis=1)]
        if size == 1 and not self._on_walls(starts, owners).any():
            return np.reshape(best, (batch, each))

        # A fit at a limit has an infinite parameter, so measure from a finite one.
        least = np.sort(np.where(np.isfinite(values), values, np.nan), axis=1)[:, 1]
        origin = np.where(np.isfinite(at_fit), at_fit, least)
        distance = np.abs(values.max(axis=1) - origin)
        distance = np.where(distance > 0, distance, np.abs(least - origin))

        def scaled(theta: Floats, rows: Ints) -> Floats:
            moved = function(theta, flat[rows]) - origin[rows]
            return np.asarray(np.arcsinh(moved / distance[rows]))

        found = self._follow(scaled, starts, owners)
        ends = found.theta
        if size > 1:
            best = np.fmax(best, function(self.reach(ends - centres, owners), flat))
            holds = fits.mean_loglik(ends, owners) >= self.floor[owners]
            best = np.fmax(best, np.where(holds, function(ends, flat), -np.inf))
        far = best - origin > RUNAWAY * half_width.ravel()
        endless = far & self._cut_short(found, owners)
        return np.where(endless, np.inf, best).reshape(batch, each)

    def _cut_short(self, found: Maximum, owners: Ints) -> Bools:
        """Which searches were still on their way out when they had to stop."""
        ends, family = found.theta, self.fits.family
        pushing = np.abs(found.gradient) * family.unit(ends) > STILL_GROWING
        stopped = (pushing & self._on_walls(ends, owners)) | (np.abs(ends) > FARTHEST)
        if family.size > 1:
            stopped |= (~found.converged & np.isfinite(found.value))[:, None]
        # A fit may itself lie far out on a ridge, and then the way back has an end.
        outward = np.abs(ends).sum(axis=1) > np.abs(self.fits.theta[owners]).sum(axis=1)
        return np.asarray(stopped.any(axis=1) & outward)

    def _on_walls(self, theta: Floats, owners: Ints) -> Bools:
        return (theta <= self._box[0][owners]) | (theta >= self._box[1][owners])

    def _follow(self, function: Targets, starts: Floats, owners: Ints) -> Maximum:
        """Climb from each start, held inside by a barrier."""
        fits, family, numbers = self.fits, self.fits.family, np.arange(len(starts))

        def objective(theta: Floats, rows: Index) -> tuple[Floats, Floats, Floats]:
            own = owners[rows]
            value, slope, bend = self._derivatives(function, theta, numbers[rows], own)
            height, gradient, hessian = fits.objective(theta, own)
            if not family.smooth:
                hessian = -fits.J[own]
            room = (height - self.floor[own])[:, None]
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
            lower=self._box[0][owners],
            upper=self._box[1][owners],
            tolerance=BARRIER / 100,
            iterations=150 if family.smooth else 30,
        )

    def _derivatives(
        self, function: Targets, theta: Floats, targets: Ints, owners: Ints
    ) -> tuple[Floats, Floats, Floats]:
        """Value, gradient and Hessian by differences, in one call of `function`."""
        family, (batch, size) = self.fits.family, theta.shape
        offsets, to_gradient, to_hessian = _stencil(size)
        extent = np.abs(self.axes[owners]).max(axis=1)
        step = np.minimum(1e-3 * family.unit(theta), 0.02 * extent)
        centre = np.maximum(theta, family.lower + step)
        points = np.vstack([theta, *(centre + offsets[:, None] * step)])
        values = function(points, np.tile(targets, len(offsets) + 1)).reshape(-1, batch)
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
