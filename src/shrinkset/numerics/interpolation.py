"""Straight lines through many tables at once, each a column in rising order."""

import numpy as np

from shrinkset.arrays import Floats, Ints


def locate(table: Floats, x: Floats | float) -> Ints:
    """The cell of its column that each x lies in, or the nearest one."""
    size, count = table.shape
    flat, start = table.ravel(), np.arange(count)
    place = np.zeros(np.broadcast(x, start).shape, dtype=np.intp) + start
    cells = size - 1
    while cells > 1:
        half = cells // 2
        place += half * count * (flat[half * count :].take(place) <= x)
        cells -= half
    return np.asarray(place // max(count, 1))


@np.errstate(over="ignore")
def through(table: Floats, values: Floats, x: Floats | float) -> Floats:
    """The values at x. Beyond a table's ends, its last line goes on."""
    count = table.shape[1]
    place = locate(table, x) * count + np.arange(count)
    left, right, low = table.take(place), table.take(place + count), values.take(place)
    wide = right > left
    share = np.where(wide, (x - left) / np.where(wide, right - left, 1), x >= right)
    return np.asarray(low + share * (values.take(place + count) - low))
