"""Units as weighted points, so that a fit costs the same for any number of them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shrinkset.arrays import Floats, Ints
from shrinkset.numerics.newton import Index

EXACT_UP_TO = 600
# A cell's size: in marginal SDs near the centre, and in log standard error.
CELL_WIDTH, CELL_HEIGHT = 0.4, 0.3
# Cells widen in proportion to their distance beyond this many marginal SDs.
BEND = 3.0
MAD_TO_SD = 1.4826


class Points(NamedTuple):
    """Arrays of one shape: (points,), or (tables, points) padded with zero counts."""

    value: Floats
    noise: Floats
    """The variance of the value about the true effect; never zero."""
    imprecision: Floats
    count: Floats

    def take(self, tables: Index) -> "Points":
        return Points(*(values[tables] for values in self))


def stack(tables: Sequence[Points]) -> Points:
    size = max(len(table.value) for table in tables)
    padded = np.zeros((4, len(tables), size))
    padded[1] = 1
    for row, table in enumerate(tables):
        padded[:, row, : len(table.value)] = table
    return Points(*padded)


def find_core(value: Floats, noise: Floats) -> tuple[float, float]:
    """The centre and variance of the bulk of the effects, whatever their tails."""
    centre = float(np.median(value))
    spread = MAD_TO_SD * float(np.median(np.abs(value - centre)))
    typical = float(np.exp(np.log(noise).mean()))
    return centre, max(spread**2 - typical, 0.1 * min(typical, spread**2), 1e-30)


def condense(
    value: Floats, noise: Floats, imprecision: Floats, core: tuple[float, float]
) -> Points:
    """Replace the units in each crowded cell of a grid by four points.

    The four have the units' means and covariances, so the log-likelihood is exact
    to second order within every cell.
    """
    if len(value) <= EXACT_UP_TO:
        return Points(value, noise, imprecision, np.ones(len(value)))
    height = 0.5 * np.log(noise)
    row = _lattice((height - height.mean()) / CELL_HEIGHT)
    distance = (value - core[0]) / (BEND * np.sqrt(noise + core[1]))
    column = _lattice(np.arcsinh(distance) * (BEND / CELL_WIDTH))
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
    wide = np.sqrt(np.maximum(mean(dx * dx) - lean**2, 0))
    across, up = np.array([[1, 1, -1, -1], [1, -1, 1, -1]])[..., None]
    corners = (
        x + across * wide + up * lean,
        np.exp(2 * (h + up * tall)),
        mean(imprecision) + up * tilt,
        np.tile(counts / 4, (4, 1)),
    )
    singles = (value[alone], noise[alone], imprecision[alone], np.ones(len(alone)))
    return Points(
        *(
            np.concatenate([corner[:, crowded].ravel(), single])
            for corner, single in zip(corners, singles, strict=True)
        )
    )


def _lattice(position: Floats) -> Ints:
    index = np.rint(position).astype(np.intp)
    index -= index.min()
    return index
