"""A smooth stand-in for a threshold."""

import numpy as np

from shrinkset.arrays import Floats


def ramp(x: Floats | float, start: float, end: float) -> Floats:
    """Exactly 0 up to `start` and 1 from `end`, with no corner between."""
    u = (x - start) / (end - start)
    # NumPy takes ten times as long over one number, and small tables ask for many.
    u = min(max(u, 0.0), 1.0) if isinstance(u, float) else u.clip(0, 1)
    return np.asarray(u * u * (3 - 2 * u))
