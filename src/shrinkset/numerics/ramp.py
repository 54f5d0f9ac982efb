"""A smooth stand-in for a threshold."""

import numpy as np

from shrinkset.arrays import Floats


def ramp(x: Floats | float, start: float, end: float) -> Floats:
    """Exactly 0 up to `start` and 1 from `end`, with no corner between."""
    u = np.clip((x - start) / (end - start), 0, 1)
    return np.asarray(u * u * (3 - 2 * u))
