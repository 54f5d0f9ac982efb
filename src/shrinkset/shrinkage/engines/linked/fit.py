"""From rows to weighted values of the variances, each with its exact posterior.

Counts are replaced by the normal rows of the best Gaussian approximation (Ormerod and
Wand 2012). At its fixed point those rows have the counts' own gradient in the
variances, so the two are updated in turn.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from shrinkset.arrays import Floats
from shrinkset.numerics.batches import solver_batches
from shrinkset.numerics.sparse import apply
from shrinkset.shrinkage.engines.linked.gaussian import BundleSums, Gaussian
from shrinkset.shrinkage.engines.linked.layout import BundleLayout
from shrinkset.shrinkage.engines.linked.rows import CountRows, NormalRows, RowData
from shrinkset.shrinkage.engines.linked.variances import (
    Ascent,
    Hyperprior,
    choose_nodes,
    count_nodes,
)

MOST_STEPS = 200
# Twice the log-likelihood left to gain. The mode only centres the nodes.
LAST_GAIN = {"adjusted": 1e-3, "reml": 1e-10, "ml": 1e-10}
# The most that a predictor of counts moves in one step.
LONGEST_MOVE = 2.0
# On the link's scale, for the intercept and for a standard deviation of a covariate
# (Gelman and others, 2008). A category with no events then has a finite coefficient.
INTERCEPT_SD, SLOPE_SD, NAMED_SD = 10.0, 2.5, 1e3
# Rows count as this many more that vary just as their law says.
TRUSTED_ROWS = 4


class Working(NamedTuple):
    """Normal rows, on a scale where the link's value is `origin + scale ×` theirs."""

    sums: BundleSums
    origin: float
    scale: float = 1.0
    dispersion: float = 1.0
    """A row's variance over that of its size, apart from any that `sums` learns."""
    predictor: Floats | None = None
    """For counts, each row's mean; with the next, where they were approximated."""
    variance: Floats | None = None
    """For each bundle."""


@dataclass(frozen=True, eq=False)
class Mode:
    working: Working
    hyperprior: Hyperprior
    theta: Floats
    curvature: Floats
    restricted: bool
    converged: bool

    def at(self, theta: Floats) -> Iterator[tuple[slice, Gaussian]]:
        """Batch by batch."""
        sums = self.working.sums
        for own in solver_batches(len(theta), int(sums.layout.cost / 8)):
            yield own, Gaussian(sums, theta[own], self.restricted)

    def nodes(self) -> tuple[Floats, Floats]:
        """Values of the parameters, with log weights that lack only their `loglik`."""

        def height(theta: Floats) -> Floats:
            logliks = [found.loglik for _, found in self.at(theta)]
            return np.concatenate(logliks) + self.hyperprior.log(theta)

        count = count_nodes(self.working.sums.layout, len(self.theta))
        theta, volume = choose_nodes(
            height, self.hyperprior, self.theta, self.curvature, count
        )
        return theta, volume + self.hyperprior.log(theta)


def find_mode(
    layout: BundleLayout, rows: RowData, estimator: str, near: Mode | None = None
) -> Mode:
    """The summit of the likelihood, or for "adjusted" of the variances' posterior."""
    adjusted, restricted = estimator == "adjusted", estimator != "ml"
    counts = rows if isinstance(rows, CountRows) else None
    if counts:
        working = _first_approximation(layout, counts, adjusted, near)
    else:
        assert isinstance(rows, NormalRows)
        working = near.working if near else _standardised(layout, rows)
    hyperprior = Hyperprior.of(working.sums, bool(counts))
    theta = hyperprior.start
    if near:
        # A variance of zero is a poor start for a prior that rules it out.
        theta = np.clip(near.theta, theta - 4, hyperprior.high)
    ascent, last = Ascent(hyperprior, adjusted), LAST_GAIN[estimator]
    at, moved = Gaussian(working.sums, theta[None], restricted), 0.0
    for _ in range(MOST_STEPS):
        step, gain, curvature = ascent.direction(at)
        before = at
        if gain > last:
            at = ascent.advance(at, step, gain)
        if counts:
            working, moved = _approximate(working, counts, at, adjusted)
        # Counts are approximated to three digits, so further steps would gain nothing.
        converged = (at is before or gain < 1e-5 * bool(counts)) and moved < 1e-5
        if counts:
            at = Gaussian(working.sums, at.theta, restricted)
        if converged:
            break
    return Mode(working, hyperprior, at.theta[0], curvature, restricted, converged)


def _standardised(layout: BundleLayout, rows: NormalRows) -> Working:
    origin = float(np.average(rows.value, weights=rows.size))
    value = rows.value - origin
    scale = float(np.abs(value).max()) or float(rows.size.max() ** -0.5)
    if rows.df is None or rows.squares is None:
        return Working(
            BundleSums.of(layout, value / scale, rows.size * scale**2), origin, scale
        )
    usual, count = float(rows.size.mean()), len(value) + float(rows.df.sum())
    sums = BundleSums.of(layout, value / scale, rows.size / usual, count)
    sums.within[-1, -1] += rows.squares.sum() / (dispersion := scale**2 * usual)
    return Working(sums, origin, scale, dispersion)


def _first_approximation(
    layout: BundleLayout, rows: CountRows, adjusted: bool, near: Mode | None
) -> Working:
    total = rows.value * rows.size
    pooled = float(total.sum() / rows.size.sum())
    if near and near.working.predictor is not None:
        predictor, variance = near.working.predictor, near.working.variance
    else:
        sums = (np.bincount(layout.unit, v).astype(float) for v in (total, rows.size))
        predictor = rows.smoothed(next(sums), next(sums), pooled)[layout.unit]
        variance = np.zeros(len(layout.bundle_unit))
    assert variance is not None
    origin = float(rows.link.working(pooled))
    return _normal_rows(layout, rows, origin, predictor, variance, adjusted, False)


def _approximate(
    old: Working, rows: CountRows, at: Gaussian, adjusted: bool
) -> tuple[Working, float]:
    """Rows that match the counts under this posterior, and how far it has moved."""
    layout, sums = at.layout, old.sums
    assert old.predictor is not None and old.variance is not None
    effects = (layout.bundle_z @ at.effects[0] + old.origin)[layout.bundle]
    move = layout.x @ at.coefficients[0] + effects - old.predictor
    change = apply(layout.bundle_products, at.inverse)[0] - old.variance
    moved = np.average(
        np.bincount(layout.bundle, move * move) / np.bincount(layout.bundle)
        + change**2,
        weights=sums.weight,
    )
    # A wide variance and the weight that it gives would otherwise chase each other.
    damping = 1 + np.maximum(old.variance, old.variance + change) / 2
    predictor = old.predictor + np.clip(move, -LONGEST_MOVE, LONGEST_MOVE)
    variance = old.variance + change / damping
    new = _normal_rows(
        layout, rows, old.origin, predictor, variance, adjusted, adjusted
    )
    return new, float(moved)


def _normal_rows(
    layout: BundleLayout,
    rows: CountRows,
    origin: float,
    predictor: Floats,
    variance: Floats,
    adjusted: bool,
    dispersed: bool,
) -> Working:
    mean, slope = rows.expected(predictor, variance[layout.bundle])
    residual, weight = (rows.value - mean) / slope, rows.size * slope
    dispersion = 1.0
    if dispersed and rows.can_vary_more:
        dispersion = _dispersion(layout, rows, residual, weight)
    sums = BundleSums.of(layout, predictor - origin + residual, weight / dispersion)
    sd = np.full(layout.p, SLOPE_SD if adjusted else NAMED_SD)
    sd[0] = INTERCEPT_SD if adjusted else NAMED_SD
    within = sums.within + np.diag(np.append(sd**-2, 0))
    sums = replace(sums, within=within)
    return Working(sums, origin, 1.0, dispersion, predictor, variance)


def _dispersion(
    layout: BundleLayout, rows: CountRows, residual: Floats, weight: Floats
) -> float:
    """Pearson's statistic within units over its degrees of freedom, but at least 1."""
    held = np.bincount(layout.unit, weight)
    centre = np.bincount(layout.unit, weight * residual) / np.where(held > 0, held, 1)
    squares = float(weight @ (residual - centre[layout.unit]) ** 2)
    count = len(weight) if rows.repeats is None else rows.repeats.sum()
    spare = float(count - np.count_nonzero(held))
    return max((squares + TRUSTED_ROWS) / (max(spare, 0) + TRUSTED_ROWS), 1.0)
