"""Many laws' quantiles on an even grid of probits, solving for as few as will do."""

import numpy as np
from scipy.special import ndtr

from shrinkset.arrays import Bools, Floats
from shrinkset.laws.law import Law
from shrinkset.numerics.batches import blocks

# Out to this many SDs of a normal.
REACH = 4.2
# The grid is halved so many times. Long tables have so few draws that one will do.
FIRST_SIZE, MOST_HALVINGS, MOST_CELLS = 9, 3, 1_300_000
# In probability: where cubics may miss a law by more, its further quantiles are solved.
TOLERANCE = 1e-3


def probit_grid(size: int) -> Floats:
    return np.linspace(-REACH, REACH, size)


def tabulate(law: Law) -> Floats:
    """Shape (probits, laws). Their number depends only on that of the laws."""
    halvings = np.clip(
        int(np.log2(MOST_CELLS / FIRST_SIZE / len(law))), 1, MOST_HALVINGS
    )
    table = np.empty(((FIRST_SIZE - 1) * 2**halvings + 1, len(law)))
    for block in blocks(len(law), 2):
        own = law.take(block)
        known = own.quantiles(ndtr(probit_grid(FIRST_SIZE)).tolist())
        rough = np.arange(len(own))
        for _ in range(halvings):
            rough = rough[~_smooth(known[:, rough])]
            known = _halved(known)
            if len(rough):
                between = ndtr(probit_grid(len(known))[1::2]).tolist()
                known[1::2, rough] = own.take(rough).quantiles(between)
        table[:, block] = np.maximum.accumulate(known)
    return table


def at_probits(table: Floats, probits: Floats) -> Floats:
    """By straight lines. Beyond the grid, the last one goes on."""
    position = (probits + REACH) / (2 * REACH) * (len(table) - 1)
    cell = np.clip(position.astype(np.intp), 0, len(table) - 2)
    values = np.diff(table, axis=0)[cell]
    values *= (position - cell)[:, None]
    return np.add(values, table[cell], out=values)


@np.errstate(all="ignore")
def _smooth(table: Floats) -> Bools:
    """A cubic misses a midpoint by 3/128 of the fourth difference."""
    probits, rise = probit_grid(len(table))[2:-2, None], np.diff(table, axis=0)
    density = np.exp(-probits * probits / 2) / np.sqrt(2 * np.pi)
    step = 2 * REACH / len(rise)
    missed = 3 / 128 * np.abs(np.diff(rise, 3, axis=0)) * step * density
    return np.asarray(
        (missed <= TOLERANCE * np.minimum(rise[1:-2], rise[2:-1])).all(axis=0)
    )


@np.errstate(invalid="ignore")
def _halved(table: Floats) -> Floats:
    """With midpoints by cubics, and by parabolas at the ends."""
    bend = np.diff(table, 2, axis=0)
    bend = np.vstack([bend[:1], bend, bend[-1:]])
    middle = (table[:-1] + table[1:]) / 2 - (bend[:-1] + bend[1:]) / 16
    finer = np.empty((2 * len(table) - 1, table.shape[1]))
    finer[::2], finer[1::2] = table, np.clip(middle, table[:-1], table[1:])
    return finer
