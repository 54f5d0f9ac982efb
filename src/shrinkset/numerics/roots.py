"""Roots of many bracketed functions at once."""

from collections.abc import Callable

import numpy as np

from shrinkset.arrays import Floats

# Newton's method doubles the digits, so a relative step this small leaves 1e-10.
LAST_STEP = 1e-5
MAX_STEPS = 200


def tabulated_root(x: Floats, y: Floats) -> Floats:
    """A guess at where y is zero: Lagrange's polynomial, along the last axis."""
    others = y[..., None, :]
    gaps = others - y[..., None]
    root: Floats = np.vecdot(np.multiply.reduce(others / gaps, -1, where=gaps != 0), x)
    return root


def falling_root(
    function: Callable[[Floats], tuple[Floats, Floats]],
    start: Floats,
    low: Floats,
    high: Floats,
) -> Floats:
    """Where `function`, which returns values and slopes, falls through zero.

    Newton's method, with bisection whenever it leaves the bracket. Roots are
    not negative. An empty bracket gives back its one point.
    """
    x, done = start, low >= high
    for _ in range(MAX_STEPS):
        if done.all():
            break
        value, slope = function(x)
        low, high = np.where(value > 0, x, low), np.where(value < 0, x, high)
        proposal = x - value / np.minimum(slope, -1e-150)
        inside = (low <= proposal) & (proposal <= high)
        proposal = np.where(inside, proposal, (low + high) / 2)
        settled = abs(proposal - x) <= np.where(inside, LAST_STEP, 1e-13) * x
        x = np.where(done, x, proposal)
        done = done | settled
    return x
