"""Straight lines through many tables at once, each a column in rising order."""

import numpy as np

from shrinkset.arrays import Floats, Ints


def locate(table: Floats, x: Floats | float) -> Ints:
    """The cell of its column that each x lies in, or the nearest one."""
    size, count = table.shape
    flat, start = table.T.ravel(), size * np.arange(count)
    place = np.zeros(np.broadcast(x, start).shape, dtype=np.intp) + start
    cells = size - 1
    while cells > 1:
        half = cells // 2
        place += half * (flat[place + half] <= x)
        cells -= half
    return np.asarray(place - start)


@np.errstate(over="ignore")
def through(table: Floats, values: Floats, x: Floats | float) -> Floats:
    """The values at x. Beyond a table's ends, its last line goes on."""
    size, count = table.shape
    place = locate(table, x) + size * np.arange(count)
    knots, heights = table.T.ravel(), values.T.ravel()
    left, right, low = knots[place], knots[place + 1], heights[place]
    wide = right > left
    share = np.where(wide, (x - left) / np.where(wide, right - left, 1), x >= right)
    return np.asarray(low + share * (heights[place + 1] - low))
