"""Counts and means whose true values follow the conjugate prior of their family."""

import numpy as np
from scipy.special import expit, loggamma, logit, softmax

import shrinkset as ss

from .real_shrinking import held
from .rows import Column, Row, covering, grid
from .simulated_shrinking import batch_shape, log_uniform, shrink_each

SHAPE, NEW_UNITS = 2.0, 8
USUAL_MEANS = {"binomial": 0.25, "poisson": 0.5, "gamma": 3.0}
KNOWN = {"normal": {"variance": 1}, "poisson": {}}
DISCRETE = ["binomial", "poisson", "negative_binomial"]
CONTINUOUS = ["normal", "gamma", "hyperbolic_secant"]
# The shrinkage of a usual unit under the true prior.
SPREADS = {"hardly": 0.98, "some": 0.5, "widely": 0.05}
DESIGNS = ["equal", "unequal", "covariates", "small"]


def on_grid(rng, centre, sd, log_density):
    points = centre + sd * np.linspace(-10, 10, 201)[:, None, None]
    below = softmax(np.nan_to_num(log_density(points), nan=-np.inf), 0).cumsum(0)
    return centre + sd * ((below < rng.random(centre.shape)).sum(0) / 10 - 10)


def draw(rng, family, mean, strength, n):
    """True values from a prior that is worth `strength` rows, and totals of n rows."""
    total, shape = mean * strength, SHAPE * strength
    if family == "normal":
        return (truth := rng.normal(mean, strength**-0.5)), rng.normal(
            truth * n, n**0.5
        )
    if family == "binomial":
        return (truth := rng.beta(total, strength - total)), rng.binomial(n, truth)
    if family == "poisson":
        return (truth := rng.gamma(total) / strength), rng.poisson(truth * n)
    if family == "gamma":
        truth = SHAPE * total / rng.gamma(shape + 1)
        return truth, rng.gamma(SHAPE * n, truth / SHAPE)
    if family == "negative_binomial":
        truth = SHAPE * rng.gamma(total) / rng.gamma(shape + 1)
        return truth, rng.negative_binomial(SHAPE * n, SHAPE / (SHAPE + truth))

    def prior(angle):
        return angle * total + shape * np.log(np.cos(angle) * (abs(angle) < np.pi / 2))

    def likelihood(x):
        return angle * x + 2 * loggamma((SHAPE * n + 1j * x) / 2).real

    angle = on_grid(rng, np.arctan(mean / SHAPE), (shape + 4) ** -0.5, prior)
    truth = SHAPE * np.tan(angle)
    return truth, on_grid(
        rng, truth * n, np.sqrt(SHAPE * n) / np.cos(angle), likelihood
    )


def simulate(rng, family, design, spread, shape):
    """True values, totals, sizes and covariates."""
    most = {"equal": 1, "unequal": 33}.get(design, np.e)
    n = np.ceil(20 * log_uniform(rng, shape, 1 / most, most)).astype(int)
    n, usual = (
        rng.integers(1, 5, shape) if design == "small" else n,
        USUAL_MEANS.get(family, 1),
    )
    if "rare" in design:
        # 0.3 events in a usual unit, so that three counts in four, or more, are zero.
        n, usual = 10 * n, 0.0015
    strength = np.median(n) * SPREADS[spread] / (1 - SPREADS[spread])
    # These priors need so much more to have a variance.
    strength += (family in ("gamma", "negative_binomial", "hyperbolic_secant")) / SHAPE
    # Any weaker, and most tables of eight units would have no rare event at all.
    strength = np.full(shape, max(strength, 0.2 / usual * ("rare" in design)))
    x = np.c_[rng.normal(size=n.size), np.arange(n.size) % 2 - 0.5]
    shift = (x @ [0.5, 0.7]).reshape(shape) * ("covariates" in design)
    mean = usual * np.exp(shift)
    if family == "binomial":
        mean = expit(logit(usual) + shift)
    elif family == "poisson":
        strength *= usual / mean
    elif family in ("normal", "hyperbolic_secant"):
        mean = usual + shift
    truth, total = draw(rng, family, mean, strength, n)
    return truth, total.astype(float), n, x if "covariates" in design else None


def shrink(total, n, family, **keywords):
    if family in ("binomial", "poisson"):
        function = ss.shrink_rates if family == "poisson" else ss.shrink_proportions
        return function(total, n, **keywords)
    known = KNOWN.get(family, {"shape": SHAPE})
    return ss.shrink_means(total / n, n, family=family, **known, **keywords)


def trial(rng, family, design, spread, m):
    """A table has further units with no data, which are predicted if it has a prior."""
    shape = batch_shape(m)[0], m + NEW_UNITS
    truth, total, n, x = simulate(rng, family, design, spread, shape)
    total[:, m:] = np.nan
    result, direct = (
        shrink_each(shrink, total, n, family=family, covariates=x, **keywords)
        for keywords in ({}, {"interval": "direct"})
    )
    old, truth = ~np.isnan(total.ravel()), truth.ravel()
    new = ~old & ~np.isnan(result.lower)
    return {
        "coverage": held(result, truth, old).mean(),
        "new": [held(result, truth, new).sum(), new.sum()],
        "length": [np.mean((r.upper - r.lower)[old]) for r in (result, direct)],
    }


def row(m, long_only):
    designs = [*DESIGNS, "rare", "rare with covariates"]
    cells = grid(trial, DISCRETE, designs, SPREADS, [m])
    cells |= grid(trial, CONTINUOUS, DESIGNS, SPREADS, [m])
    columns = {
        "Lowest cell": covering(np.min, "coverage"),
        "Mean coverage": covering(np.mean, "coverage"),
        "New units, lowest": covering(np.min, "new"),
        "New units, mean": covering(np.mean, "new"),
        "Greatest length": Column(np.max, "length"),
    }
    return Row("conjugate", f"{m} units", cells, columns, 3, long_only)


ROWS = [row(8, long_only=True), row(200, long_only=False)]
