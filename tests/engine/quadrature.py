"""Bayes' rule for one unit, by the trapezoid rule on a dense grid."""

import numpy as np
from scipy.integrate import cumulative_trapezoid

Q = (0.025, 0.5, 0.975)


def summarise(grid, log_density, value=lambda t: t):
    """The distribution function, mean and mean square of `value`."""
    density = np.exp(log_density - log_density.max())
    below = cumulative_trapezoid(density, grid, initial=0)
    moments = [np.trapezoid(density * value(grid) ** k, grid) for k in (1, 2)]
    return below / below[-1], *(moments / below[-1])


def assert_same_law(law, values, below, mean, square, within):
    """For a law of one unit, in its SDs."""
    sd = np.sqrt(square - mean**2)
    found = np.append(law.quantiles(Q), [law.mean(), np.sqrt(law.variance())])
    wanted = np.append(np.interp(Q, below, values), [mean, sd])
    np.testing.assert_allclose((found - wanted) / sd, 0, atol=within)
