"""Finding each family's highest interior maximum, for a batch of samples."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from shrinkset.arrays import Floats, Index, Ints
from shrinkset.laws.families import FAMILIES, Family, likelihood
from shrinkset.laws.families.base import Support, Values
from shrinkset.laws.families.law import quietly
from shrinkset.laws.families.points import AxisSample, StartData
from shrinkset.numerics.newton import Maximum, maximise
from shrinkset.selection.fitting.fits import Fits, Status
from shrinkset.selection.fitting.sample import Sample

# Plain numbers: reading an enumeration is slow enough to show in a small fit.
INTERIOR, LIMIT, EDGE, NO_MAXIMUM, OUTSIDE_SUPPORT = map(int, Status)

TOLERANCE = 1e-9
"""On the mean log-likelihood. The step after it leaves an error near its square."""
LONG_STEP = 0.02
"""A last step this long, in the family's units, is heading for infinity."""
LEVELLED_OFF = 1e-5
FLAT = 1e-6
SPARE_MARGIN = 0.12
"""A spare start is climbed if its mean log-likelihood is this close to the best."""
CLOSE_ENOUGH = 0.1
"""As a share of the fall that a region allows."""
SKETCH_FROM = 6000
SKETCH_BINS = 2000


class Peaks(NamedTuple):
    theta: Floats
    height: Floats
    """The mean log-likelihood, or -inf where the climb found no maximum."""
    status: Ints


def fit_families(families: Mapping[str, Family], sample: Sample) -> dict[str, Fits]:
    """Fit each family. One that ends at its limit takes over that family's value."""
    fits = {name: fit_family(family, sample) for name, family in families.items()}
    by_family = {fit.family.name: fit for fit in fits.values()}
    for fit in fits.values():
        if simpler := by_family.get(fit.family.limit or ""):
            np.copyto(fit.loglik, simpler.loglik, where=fit.status == LIMIT)
    return fits


@quietly
def fit_family(family: Family, sample: Sample, near: Values | None = None) -> Fits:
    """Fit by maximum likelihood. `near` helps a family that has no good start."""
    axis, points, start_data, offset = sample.view(family.axis)
    batch, size = len(offset), family.size
    held = None
    if family.support is not Support.REAL:
        held = ~sample.outside(family.support).any(axis=1)
        if not np.count_nonzero(held):
            blank = np.full((batch, size, size), np.nan)
            status = np.full(batch, OUTSIDE_SUPPORT)
            return Fits(
                family, sample, blank[:, 0], offset * np.nan, status, blank, blank, axis
            )

    if (theta := family.solve(points, start_data)) is not None:
        status = np.zeros(batch, dtype=np.intp)
    else:
        guess = None if near is None or family.exact else family.theta(near, axis)
        peaks = _search(family, points, start_data, guess)
        if not points.complete:
            _improve_on_nested(family, sample, peaks)
        theta, _, status = peaks
    mean, hessian, outer = likelihood.information(family, points, theta)
    hessian, outer = family.mend_information(points, start_data, theta, hessian, outer)
    loglik = (mean + offset) * sample.total
    found = np.isfinite(loglik) & (status < NO_MAXIMUM)
    if held is not None:
        found &= held
    if np.count_nonzero(found) < batch:
        status = np.where(found, status, NO_MAXIMUM)
        status = status if held is None else np.where(held, status, OUTSIDE_SUPPORT)
        for values in (theta, loglik, hessian, outer):
            values[~found] = np.nan
    return Fits(family, sample, theta, loglik, status, hessian, outer, axis)


@quietly
def refit(fits: Fits, sample: Sample) -> Fits:
    """The same family fitted to samples that resemble the one of `fits`."""
    alike = len(fits.theta) in (1, len(sample.x))
    near = fits.family.values(fits.theta, fits.axis) if alike else None
    return fit_family(fits.family, sample, near)


@quietly
def stop_short(fits: Fits, drop: Floats) -> Fits:
    """Move each fit that ran off along a ridge back to where it came within `drop`.

    Far out, the ridge is too flat to show which way the rest of the region lies.
    """
    family, (owners,) = fits.family, (fits.status == EDGE).nonzero()
    if not (len(owners) and family.exact and family.smooth):
        return fits
    _, points, start_data, offset = fits.sample.view(family.axis)

    def objective(theta: Floats, rows: Index) -> tuple[Floats, Floats, Floats]:
        value, gradient, hessian = fits.objective(theta, owners[rows])
        unit = drop[owners[rows], None]
        return value / unit[:, 0], gradient / unit, hessian / unit[:, None]

    near = maximise(
        objective,
        family.start(start_data)[owners],
        lower=family.lower,
        upper=family.upper,
        max_step=family.max_step,
        tolerance=CLOSE_ENOUGH,
    ).theta
    mean, _, outer = likelihood.information(family, points.take(owners), near)
    fall = (fits.loglik / fits.sample.total - offset)[owners] - mean
    held = np.abs(fall) < drop[owners] / 2
    theta, spread = fits.theta.copy(), fits.I.copy()
    theta[owners[held]], spread[owners[held]] = near[held], outer[held]
    return replace(fits, theta=theta, I=spread)


def _search(
    family: Family, points: AxisSample, start_data: StartData, guess: Floats | None
) -> Peaks:
    if points.y.shape[1] > SKETCH_FROM:
        # Most steps are taken on a sketch; only the last few need all the data.
        rough = _search(family, *_sketch(points, start_data), guess)
        if points.complete and family.exact:
            rough.theta[rough.status == NO_MAXIMUM] = np.nan
        return _climb(family, points, rough.theta)
    if guess is not None:
        return _climb(
            family, points, np.broadcast_to(guess, (len(start_data.y), family.size))
        )
    best = _climb(family, points, family.start(start_data))
    spares = family.spare_starts(start_data)
    if spares is None:
        return best

    starts = spares.reshape(-1, family.size)
    owners = np.arange(len(starts)) % len(start_data.y)
    heights = likelihood.mean_loglik(family, points.take(owners), starts)
    margin = SPARE_MARGIN + 2 / start_data.total[owners, 0]
    promising = heights > best.height[owners] - margin
    if family.limit and points.complete:
        # A start at the limit is already the best there, so it must win outright.
        promising &= (starts[:, -1] > 0) | (heights > best.height[owners] + TOLERANCE)
    if np.count_nonzero(promising):
        owners = owners[promising]
        _keep_higher(
            best, owners, _climb(family, points.take(owners), starts[promising])
        )
    return best


def _improve_on_nested(family: Family, sample: Sample, best: Peaks) -> None:
    """Starts ignore censoring and truncation, so a simpler family may be ahead."""
    axis, points, _, offset = sample.view(family.axis)
    for name in family.nests:
        simpler = fit_family(FAMILIES[name], sample)
        heights = simpler.loglik / sample.total - offset
        (owners,) = (heights > best.height + TOLERANCE).nonzero()
        if len(owners):
            values = simpler.family.values(simpler.theta, simpler.axis)
            starts = family.embed(simpler.family, values, axis)[owners]
            some = points.take(owners)
            status = np.full(len(owners), LIMIT if name == family.limit else EDGE)
            heights = likelihood.mean_loglik(family, some, starts)
            climbed = _climb(family, some, starts)
            if family.bounded and name != family.limit:
                # From there the likelihood may climb for ever, and then nothing stands.
                heights[climbed.status == NO_MAXIMUM] = -np.inf
            _keep_higher(best, owners, Peaks(starts, heights, status))
            _keep_higher(best, owners, climbed)


def _keep_higher(best: Peaks, owners: Ints, others: Peaks) -> None:
    order = np.argsort(others.height)
    order = order[others.height[order] > best.height[owners[order]] + 1e-12]
    # Where an owner repeats, the last assignment stands, which is the highest.
    for kept, other in zip(best, others, strict=True):
        kept[owners[order]] = other[order]


def _climb(family: Family, points: AxisSample, start: Floats) -> Peaks:
    """Newton's method from each start, and a verdict on where it ended."""
    if not family.exact:
        from shrinkset.selection.fitting.simplex import climb_without_derivatives

        return Peaks(*climb_without_derivatives(family, points, start))

    def objective(
        stage: Family, theta: Floats, rows: Index
    ) -> tuple[Floats, Floats, Floats]:
        some = points if isinstance(rows, slice) else points.take(rows)
        return likelihood.mean_derivatives(stage, some, theta)

    for stage in family.stages():
        found = maximise(
            partial(objective, stage),
            start,
            lower=family.lower if family.bounded else None,
            upper=family.upper if family.bounded else None,
            max_step=stage.max_step,
            tolerance=TOLERANCE if points.complete else TOLERANCE / 100,
        )
        start = found.theta
    theta, height = found.theta, found.value
    short = np.abs(found.step) < LONG_STEP * family.unit(theta)
    status = np.where(found.converged & short.all(axis=1), INTERIOR, NO_MAXIMUM)
    if not points.complete:
        status = _allow_edges(family, found, status)
        # The last step rests on differences, so what it promised is checked.
        height = np.fmax(likelihood.mean_loglik(family, points, theta), -np.inf)
    if family.bounded:
        pinned = (theta <= family.lower) | (theta >= family.upper)
        if np.count_nonzero(pinned):
            if family.limit:
                status[(theta[:, -1] == 0) & (status == INTERIOR)] = LIMIT
                pinned[:, -1] &= theta[:, -1] > 0
            status[pinned.any(axis=1)] = NO_MAXIMUM
    return Peaks(theta, np.where(status < NO_MAXIMUM, height, -np.inf), status)


def _allow_edges(family: Family, found: Maximum, status: Ints) -> Ints:
    """Truncated data can favour a limit, such as a normal tail that is exponential."""
    unit = family.unit(found.theta)
    curvature = -found.hessian * unit[:, :, None] * unit[:, None, :]
    sizes = np.abs(np.linalg.eigvalsh(np.nan_to_num(curvature, posinf=0, neginf=0)))
    flat = (sizes.min(axis=1) < FLAT * sizes.max(axis=1)) & family.smooth
    # Only the families with bounds have likelihoods that can climb for ever.
    level = np.vecdot(found.gradient, found.step) < LEVELLED_OFF
    finite = np.isfinite(found.value) & (level | (not family.bounded))
    return np.where(finite & (flat | (status == NO_MAXIMUM)), EDGE, status)


def _sketch(points: AxisSample, start_data: StartData) -> tuple[AxisSample, StartData]:
    """One weighted value for each run of sorted values, and every extreme one."""
    n = points.y.shape[1]
    odds = np.exp(np.linspace(-1, 1, SKETCH_BINS) * np.log(2 * n))
    edges = np.unique(np.r_[0, np.round(n * odds / (1 + odds)), n]).astype(np.intp)
    middles = (edges[:-1] + edges[1:] - 1) // 2
    pooled = partial(np.add.reduceat, indices=edges[:-1], axis=1)
    return (
        replace(points.take(slice(None), middles), share=pooled(points.share)),
        replace(start_data, y=start_data.y[:, middles], share=pooled(start_data.share)),
    )
