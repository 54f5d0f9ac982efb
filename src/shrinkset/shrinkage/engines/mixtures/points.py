"""Units as weighted points, so that a fit costs the same for any number of them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shrinkset.arrays import Floats, Index, Ints
from shrinkset.numerics.batches import pad

EXACT_UP_TO = 600
# A cell's size: in marginal SDs near the centre, and in log standard error.
CELL_WIDTH, CELL_HEIGHT = 0.45, 0.3
# Cells widen in proportion to their distance beyond this many marginal SDs.
BEND = 3.0
MAD_TO_SD = 1.4826
MOST_DETAIL = 40


class Points(NamedTuple):
    """Arrays of one shape: (points,), or (tables, points) padded with zero tallies."""

    value: Floats
    noise: Floats
    """The variance of the value about the true effect; never zero."""
    imprecision: Floats
    tally: Floats
    """How many units each point stands for."""

    def take(self, tables: Index) -> "Points":
        return Points(*(values[tables] for values in self))


def stack(tables: Sequence[Points]) -> Points:
    fill = np.array([0.0, 1.0, 0.0, 0.0])[:, None]
    return Points(*pad([np.array(table) for table in tables], fill).swapaxes(0, 1))


class Core(NamedTuple):
    """The bulk of the effects, whatever their tails."""

    centre: float
    variance: float
    detail: float
    """How many times narrower than their bulk the values' sharpest peak may be."""


def find_core(value: Floats, noise: Floats) -> Core:
    ordered, count = np.sort(value), len(value)
    centre = float(ordered[(count - 1) // 2] + ordered[count // 2]) / 2
    spread = MAD_TO_SD * float(np.sort(np.abs(ordered - centre))[count // 2])
    typical = float(np.exp(np.log(noise).mean()))
    variance = max(spread**2 - typical, 0.1 * min(typical, spread**2), 1e-30)
    # The densest tenth of the values spans half an SD of a peak that holds half.
    tenth = max(count // 10, 1)
    peak = 2 * float((ordered[tenth:] - ordered[:-tenth]).min())
    detail = np.sqrt((typical + variance) / max(peak**2, typical))
    return Core(centre, variance, float(np.clip(detail, 1, MOST_DETAIL)))


def condense(units: Points, core: Core) -> Points:
    """Replace the units in each crowded cell of a grid by four points.

    The four have the units' means and covariances, and the growth of their spread
    with the noise, so the log-likelihood is exact to second order within every cell.
    """
    value, noise, imprecision, tally = units
    if len(value) <= EXACT_UP_TO:
        return units
    height = 0.5 * np.log(noise)
    row = _lattice((height - height.mean()) / CELL_HEIGHT)
    distance = (value - core.centre) / (BEND * np.sqrt(noise + core.variance))
    column = _lattice(np.arcsinh(distance) * (core.detail * BEND / CELL_WIDTH))
    cell = row * (column.max() + 1) + column
    counts = np.bincount(cell)
    crowded = counts > 4
    alone = np.flatnonzero(~crowded[cell])

    def mean(values: Floats) -> Floats:
        return np.bincount(cell, values) / np.maximum(counts, 1)

    x, h = mean(value), mean(height)
    dx, dh = value - x[cell], height - h[cell]
    tall = np.sqrt(mean(dh * dh))
    # Rounding noise in equal standard errors is no spread.
    per_height = np.where(tall > 1e-9, 1 / np.maximum(tall, 1e-9), 0)
    lean, tilt = mean(dx * dh) * per_height, mean(imprecision * dh) * per_height
    dx -= (lean * per_height)[cell] * dh
    dx *= dx
    across, up = np.array([[1, 1, -1, -1], [1, -1, 1, -1]])[..., None]
    square = mean(dx)
    flare = np.clip(mean(dx * dh) * per_height, -square, square)
    wide = np.sqrt(square + up * flare)
    corners = (
        x + across * wide + up * lean,
        np.exp(2 * (h + up * tall)),
        mean(imprecision) + up * tilt,
        np.tile(np.bincount(cell, tally) / 4, (4, 1)),
    )
    return Points(
        *(
            np.concatenate([corner[:, crowded].ravel(), own[alone]])
            for corner, own in zip(corners, units, strict=True)
        )
    )


def _lattice(position: Floats) -> Ints:
    index = np.rint(position).astype(np.intp)
    index -= index.min()
    return index
