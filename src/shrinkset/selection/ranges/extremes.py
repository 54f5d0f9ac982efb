"""The extremes of functions over a likelihood region.

Rays from the fit find the edge in all directions. From the best of them, Newton's
method on a barrier then follows the edge, also along curved ridges that no ray sees.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import TypeAlias

import numpy as np

from shrinkset.arrays import Floats, Index, Ints
from shrinkset.laws.families.law import quietly
from shrinkset.numerics.batches import solver_batches
from shrinkset.numerics.newton import Maximum, maximise
from shrinkset.selection.fitting.fits import Status
from shrinkset.selection.ranges.contour import Box, Contour, directions

Functions: TypeAlias = Callable[[Floats, Ints, Ints], Floats]
"""`functions(theta, owners, which)`: for each row of theta, in that owner's region,
the value of the function with that number."""
Targets: TypeAlias = Callable[[Floats, Ints], Floats]
"""For each row of theta, the value that the search with that number maximises."""

RAYS = 48
BARRIER = 0.004
"""The share of an extreme's distance from the fit that the barrier holds back. The
last ray regains all but about its square."""
STAGES = ((1.0, 60), (0.2, 150), (0.04, 150), (BARRIER, 60))
"""The barriers and iterations of a hard search. A high barrier keeps to the middle of
a ridge, where steps can be long."""
RUNAWAY = 2.5
"""An extreme that lies this many times as far out in the outer box as in the inner
one has no limit."""
OVERFLOW = 1e290
ANY_VALUE = np.finfo(float).max
"""What a function gives where it has no value, which opens both ends."""


@quietly
def extremes(contour: Contour, functions: Functions, count: int) -> Floats:
    """The least and greatest value of `count` functions, (batch, 2, count)."""
    contour = contour.sketched()
    fits, size = contour.fits, contour.fits.family.size
    batch, each = len(contour.drop), 2 * count
    owners = np.arange(batch).repeat(each)
    which = np.tile(np.arange(count), 2 * batch)
    sign = np.tile(np.repeat([-1.0, 1.0], count), batch)

    def signed(theta: Floats, targets: Ints) -> Floats:
        values = functions(theta, owners[targets], which[targets])
        return np.where(values == ANY_VALUE, np.inf, sign[targets] * values)

    targets = np.arange(len(owners))
    best = signed(fits.theta[owners], targets)
    wide = targets.reshape(batch, each)[(contour.drop >= 1e-13) & (size > 0)]
    cells = (RAYS + each) * (fits.sample.x.shape[1] + each) // 2
    for some in solver_batches(len(wide), cells):
        flat = wide[some].ravel()
        best[flat] = np.fmax(best[flat], _greatest(contour, signed, wide[some]))
    return np.reshape(sign * best, (batch, 2, count))


def _greatest(contour: Contour, function: Targets, targets: Ints) -> Floats:
    """The maximum of each of `targets`, which has a row for each region."""
    fits, size, flat = contour.fits, contour.fits.family.size, targets.ravel()
    owners = flat // targets.shape[1]
    centres = contour.core.theta[owners]
    points = _cast_rays(contour, function, targets)
    values = function(points.reshape(-1, size), flat.repeat(points.shape[1]))
    values = np.fmax(values, -np.inf).reshape(len(flat), -1)
    best, starts = values.max(axis=1), points[np.arange(len(flat)), values.argmax(1)]

    # A fit at a limit has an infinite parameter, so measure from a finite one.
    least = np.sort(np.where(np.isfinite(values), values, np.nan), axis=1)[:, 1]
    origin = function(centres, flat)
    origin = np.where(np.isfinite(origin), origin, least)
    middle = np.sort(np.abs(values - origin[:, None]), axis=1)[:, values.shape[1] // 2]
    distance = np.fmin(np.abs(best - origin), 3 * middle)
    distance = np.where(distance > 0, distance, np.abs(least - origin))
    search = _RidgeSearch(contour, function, flat, owners, origin, distance)

    hard = contour.cut_off(starts, owners, contour.inner)
    if size > 1:
        found = search.climb(starts, contour.inner, *STAGES[-1])
        best = np.fmax(best, search.at_edge(found.theta, contour.inner))
        hard |= contour.cut_off(found.theta, owners, contour.inner)
        if fits.family.smooth:
            hard |= ~found.converged | (fits.status[owners] == Status.EDGE)
        else:
            hard |= not fits.sample.complete
    if len(rows := np.flatnonzero(hard & np.isfinite(best))):
        best[rows] = np.fmax(best[rows], search.take(rows).in_stages())
    return np.where(best > OVERFLOW, np.inf, best)


def _cast_rays(contour: Contour, function: Targets, targets: Ints) -> Floats:
    """For each target, points all round the edge of its region, (targets, rays, p)."""
    (batch, each), flat = targets.shape, targets.ravel()
    size, regions, owners = contour.fits.family.size, flat[::each] // each, flat // each
    axes, steps = contour.axes[regions], np.tile(directions(size, RAYS), (batch, 1, 1))
    if size > 1:
        # The delta method points at each extreme of the ellipsoid.
        centres = contour.core.theta[owners]
        slopes = _derivatives(contour, function, centres, flat, owners)[1]
        slopes = slopes.reshape(batch, each, size) @ axes.mT
        aimed = slopes / np.linalg.norm(slopes, axis=2, keepdims=True)
        usable = np.isfinite(aimed).all(axis=2, keepdims=True)
        steps = np.hstack([steps, np.where(usable, aimed, steps[:, :1])])
    rays, share = steps.shape[1], 1.0 if size == 1 else 1 - 5 * BARRIER
    steps = (steps @ axes).reshape(-1, size)
    points = contour.reach(steps, regions.repeat(rays), contour.inner, share)
    return points.reshape(batch, rays, size).repeat(each, axis=0)


@dataclass(frozen=True, eq=False)
class _RidgeSearch:
    """Some targets, each with its region, and a scale for its function."""

    contour: Contour
    function: Targets
    targets: Ints
    owners: Ints
    origin: Floats
    distance: Floats

    def take(self, rows: Index) -> _RidgeSearch:
        places = self.targets[rows], self.owners[rows]
        scale = self.origin[rows], self.distance[rows]
        return _RidgeSearch(self.contour, self.function, *places, *scale)

    def value(self, theta: Floats) -> Floats:
        """The function, or -inf outside the region."""
        inside = self.contour.holds(theta, self.owners)
        values = np.where(inside, self.function(theta, self.targets), -np.inf)
        return np.fmax(values, -np.inf)

    def at_edge(self, theta: Floats, box: Box) -> Floats:
        """The function at `theta`, or where a ray through it leaves the region."""
        steps = theta - self.contour.core.theta[self.owners]
        edge = self.contour.reach(steps, self.owners, box)
        return np.fmax(self.value(theta), self.function(edge, self.targets))

    def in_stages(self) -> Floats:
        """The maximum along a ridge, which is infinite if it never levels off."""
        contour, owners = self.contour, self.owners
        ends, best = self._across(contour.core.theta[owners], contour.inner)
        if len(rows := np.flatnonzero(contour.cut_off(ends, owners, contour.inner))):
            rest = self.take(rows)
            ends, further = rest._across(ends[rows], contour.outer)
            endless = further - rest.origin > RUNAWAY * (best[rows] - rest.origin)
            endless &= contour.cut_off(ends, rest.owners, contour.outer)
            best[rows] = np.where(endless, np.inf, np.fmax(best[rows], further))
        return best

    def _across(self, theta: Floats, box: Box) -> tuple[Floats, Floats]:
        """The highest point in `box`, and its value."""
        for barrier, iterations in STAGES:
            theta = self.climb(theta, box, barrier, iterations).theta
        # Newton's method is slow on a ridge that has gone flat, so try its end.
        best = self.value(theta)
        for j in range(theta.shape[1]):
            for wall in box:
                trial = theta.copy()
                trial[:, j] = wall[self.owners, j]
                value = self.value(trial)
                theta = np.where((value > best)[:, None], trial, theta)
                best = np.fmax(best, value)
        return theta, self.at_edge(theta, box)

    def climb(self, starts: Floats, box: Box, barrier: float, steps: int) -> Maximum:
        """Newton's method from each start, held inside the region by a barrier."""
        contour, fits = self.contour, self.contour.fits
        numbers = np.arange(len(starts))

        def scaled(theta: Floats, rows: Ints) -> Floats:
            moved = self.function(theta, self.targets[rows]) - self.origin[rows]
            return np.asarray(np.arcsinh(moved / self.distance[rows]))

        def objective(theta: Floats, rows: Index) -> tuple[Floats, Floats, Floats]:
            own = self.owners[rows]
            value, slope, bend = _derivatives(
                contour, scaled, theta, numbers[rows], own
            )
            height, gradient, hessian = fits.objective(theta, own)
            if not fits.family.smooth:
                hessian = -fits.J[own]
            room = (height - contour.floor[own])[:, None]
            pull = gradient / room
            push = hessian / room[:, None] - pull[:, None] * pull[:, :, None]
            return (
                value + barrier * np.log(room[:, 0]),
                slope + barrier * pull,
                bend + barrier * push,
            )

        return maximise(
            objective,
            starts,
            lower=box.lower[self.owners],
            upper=box.upper[self.owners],
            tolerance=min(barrier, 0.1) / 100,
            iterations=steps if fits.family.smooth else 30,
        )


def _derivatives(
    contour: Contour, function: Targets, theta: Floats, targets: Ints, owners: Ints
) -> tuple[Floats, Floats, Floats]:
    """Value, gradient and Hessian by differences, in one call of `function`."""
    family, (batch, size) = contour.fits.family, theta.shape
    moved, chain = contour.levers or (np.arange(size), np.eye(size))
    offsets, to_gradient, to_hessian = _stencil(len(moved))
    extent = np.abs(contour.axes[owners]).max(axis=1)
    step = np.minimum(1e-3 * family.unit(theta), 0.02 * extent)[:, moved]
    points = np.tile(theta, (len(offsets) + 1, 1, 1))
    centre = np.maximum(theta[:, moved], family.lower[moved] + step)
    points[1:, :, moved] = centre + offsets[:, None] * step
    values = function(points.reshape(-1, size), np.tile(targets, len(points)))
    values = values.reshape(-1, batch)
    around = (values[1:] - values[1]).T
    hessian = (around @ to_hessian).reshape(batch, len(moved), -1)
    hessian /= step[:, None] * step[:, :, None]
    gradient = around @ to_gradient / step
    gradient += np.vecdot(hessian, (theta[:, moved] - centre)[:, None])
    return values[0], gradient @ chain, chain.T @ hessian @ chain


@cache
def _stencil(size: int) -> tuple[Floats, Floats, Floats]:
    """Offsets from a point, and what turns values there into its derivatives."""
    unit, (i, j) = np.eye(size), np.tril_indices(size, -1)
    outward = np.vstack([unit, unit[i] + unit[j]])
    offsets = np.vstack([np.zeros(size), outward, -outward])
    products = (offsets[:, None] * offsets[:, :, None]).reshape(len(offsets), -1)
    return offsets, np.linalg.pinv(offsets).T, np.linalg.pinv(products / 2).T
