"""Units with their priors as weighted rows, so that a long table costs little more."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from shrinkset.arrays import Floats
from shrinkset.laws.conjugate.base import QuadraticFamily
from shrinkset.laws.conjugate.binomial import ALMOST_ONE
from shrinkset.numerics.batches import pad
from shrinkset.shrinkage.engines.conjugate.batch import DEPTH
from shrinkset.shrinkage.engines.conjugate.fit import ConjugateFit, widest_size_cell
from shrinkset.shrinkage.priors.conjugate.departures import Centres
from shrinkset.shrinkage.priors.conjugate.parameters import Counts
from shrinkset.shrinkage.priors.conjugate.update import UnitPriors

# Longer tables are condensed, in cells this wide in the residual, that of the link,
# the log of the expected events, and the link.
CONDENSE_FROM, CELL = 4_000, (0.1, 0.15, 0.15, 0.5)
NO_UNIT = np.array([0, 0, 1, 0, 1, 0.0])[:, None]


def weighted_rows(
    fit: ConjugateFit, priors: Callable[[Counts, slice], UnitPriors]
) -> Floats:
    """Shape (6, tables, rows): how many units, their total and size, and `Centres`."""
    family, tables, (count, units) = fit.family, fit.tables, fit.tables.size.shape
    rows = np.empty((6, count, units))
    rows[:3] = fit.batch.weight, tables.total, np.where(tables.size > 0, tables.size, 1)
    for own, columns in tables.tiles(count, DEPTH):
        part = tables.part(own, columns)
        centres = Centres.of(family, priors(part, own))
        centres = centres.left_out(family, part.total, part.size)
        rows[3:, own, columns] = np.broadcast_arrays(*centres)
    if units <= CONDENSE_FROM:
        return rows
    condensed = [_condensed(family, rows[:, i]) for i in range(count)]
    return pad(condensed, NO_UNIT).swapaxes(0, 1)


def _condensed(family: QuadraticFamily, rows: Floats) -> Floats:
    """Units that are nearly alike as their average, with their number."""
    tally, total, size, eta, variance, blur = rows = rows[:, rows[0] > 0]
    if tally.sum() <= CONDENSE_FROM:
        return rows
    mean = family.mean(eta)
    events = size * family.slope(mean)
    residual = (total - size * mean) / np.sqrt(events * (1 + events * variance))
    trials = family.high == 1
    # Under a skewed prior, small counts differ though their residuals hardly do.
    own = family.link((total + 0.5) / (size + trials)) - eta
    measures = 4 * np.arcsinh(residual / 4), own, np.log(events), eta * trials
    key = 1 * (total == 0) + 2 * (total == size * family.high)
    widths = *CELL[:2], min(CELL[2], widest_size_cell(measures[2])), CELL[3]
    for values, width in zip(measures, widths, strict=True):
        cell = np.rint(values / width).astype(np.int64)
        key = key * (np.ptp(cell) + 1) + cell
    member = np.unique(key, return_inverse=True)[1]
    values = 1, total, size, size * mean, variance, blur
    sums = np.array([np.bincount(member, tally * v) for v in values], float)
    sums[3] = family.link(np.minimum(sums[3] / sums[2], family.high * ALMOST_ONE))
    sums[[1, 2, 4, 5]] /= sums[0]
    return sums
