"""Answers for a long table, from local polynomials through those of a few units."""

from collections.abc import Callable

import numpy as np

from shrinkset.arrays import Floats, Ints
from shrinkset.numerics.batches import blocks
from shrinkset.shrinkage.model.cells import CURVED, cell_of, cubic, representatives

FEWEST_UNITS = 3_000
# A patch is so many cells wide.
PATCH = 5
# In posterior SDs: how well a patch must foretell each unit that is left out of it.
TOLERANCE = 0.02


def interpolated(
    answer: Callable[[Ints], Floats], units: Ints, measures: Floats
) -> Floats:
    """`answer` gives rows of values, the posterior SD last, that the `measures` decide.

    Patches that fail their check are tried again with finer cells, and in the end
    worked out in full. So rough measures cost time, and not accuracy.
    """
    if len(units) < FEWEST_UNITS:
        return answer(units)
    # A patch that an edge of the table cut short would have too few cells.
    for values in measures[:CURVED]:
        if (span := np.ptp(values) + 1e-6) > 1:
            values -= values.min()
            values *= np.ceil(span / PATCH) * PATCH / span
            values -= PATCH / 2 - 1e-9
    some, cell = representatives(measures)
    if 4 * len(some) > len(units):
        return answer(units)
    exact, patch = answer(units[some]), cell_of(measures[:, some] / PATCH)
    varies = np.flatnonzero(np.ptp(measures[:, some], axis=1) > 1e-9).tolist()
    # Short integers are sorted in linear time.
    own_patch = patch.astype(np.min_scalar_type(patch.max()))[cell]
    ends = np.bincount(own_patch).cumsum()[:-1]
    found, failed = np.empty((len(units), len(exact))), [units[:0]]
    for j, members in enumerate(np.split(own_patch.argsort(kind="stable"), ends)):
        at, values = measures[:, some[patch == j]], exact[:, patch == j]
        centre = at.mean(axis=1, keepdims=True)
        terms = cubic(at - centre, varies)
        solved = np.linalg.solve(terms @ terms.T + 1e-4 * np.eye(len(terms)), terms)
        line, leverage = values @ solved.T, np.vecdot(solved, terms, axis=0)
        own, room = measures.take(members, axis=1), values[-1] * (1 - leverage)
        if (abs(line @ terms - values) < TOLERANCE * room).all():
            for block in blocks(len(members), len(terms) // 2):
                found[members[block]] = cubic(own[:, block] - centre, varies).T @ line.T
        elif abs(own - measures[:, some[cell[members]]]).max() < 1e-3:
            found[members] = exact.T[cell[members]]
        else:
            failed.append(members)
    left = np.concatenate(failed)
    found[left] = interpolated(answer, units[left], 2 * measures[:, left]).T
    return found.T


