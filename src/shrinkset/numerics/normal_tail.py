"""The normal law in single precision, several times as fast as SciPy's."""

import numpy as np

from shrinkset.arrays import Floats, Singles

FURTHEST = 11.0
"""Scores further out count as this far, where the tail is 2e-28."""
# A minimax fit of the tail over exp(-z²/2), in powers of KNEE / (KNEE + z) from the
# seventh to the first. Its relative error is 5e-7.
KNEE = 3.85
TERMS = (
    -0.074953356,
    0.237517402,
    -0.119223031,
    0.176265360,
    0.069092345,
    0.107964321,
    0.103336958,
)


def normal_cdf(z: Singles) -> tuple[Floats, Singles]:
    """And exp(-z²/2). Both tails are right to a part in 100,000. It clips z in place.

    The chances are doubles, so that their sums treat both tails alike.
    """
    z.clip(-FURTHEST, FURTHEST, out=z)
    t = np.abs(z)
    t += KNEE
    np.divide(KNEE, t, out=t)
    tail = t * TERMS[0]
    for term in TERMS[1:]:
        tail += term
        tail *= t
    np.square(z, out=t)
    t *= -0.5
    tail *= np.exp(t, out=t)
    below = tail.astype(float)
    below -= z > 0
    return np.abs(below, out=below), t
