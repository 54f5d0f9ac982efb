"""A long table as cells of like units, so that the work is done once for each cell."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shrinkset.arrays import Ints


def representatives(measures: Sequence[NDArray[Any]]) -> tuple[Ints, Ints]:
    """The unit nearest the middle of each cell, and each unit's cell.

    Cells are 1 wide in each measure. A real unit stands for its cell, since no average
    of counts or of rows' scatter would be data of the same kind.
    """
    count = len(measures[0])
    cell, cells = np.zeros(count, dtype=np.intp), 1
    measures = [own for own in measures if own.min() < own.max()]
    for values in measures:
        place = np.rint(values.astype(float)).astype(np.intp)
        place -= place.min()
        if cells * (width := int(place.max()) + 1) > 8 * count:
            cell = np.unique(cell, return_inverse=True)[1]
            cells = int(cell.max()) + 1
        cell, cells = cell * width + place, cells * width
    if cells > 8 * count:
        cell = np.unique(cell, return_inverse=True)[1]
    else:
        cell = ((np.bincount(cell) > 0).cumsum() - 1)[cell]
    held, distance = np.bincount(cell), np.zeros(count)
    for values in measures:
        # A little off the middle, lest the two units of a cell tie.
        distance += (values - (np.bincount(cell, values) / held + 1e-3)[cell]) ** 2
    least, chosen = np.full(len(held), np.inf), np.empty(len(held), dtype=np.intp)
    np.minimum.at(least, cell, distance)
    nearest = np.flatnonzero(distance == least[cell])
    chosen[cell[nearest]] = nearest
    return chosen, cell
