"""Seeded tables for the tests of priors and ranks."""

import numpy as np

DRAW = {
    "normal": lambda rng, se: rng.normal(size=len(se)),
    "heavy-tailed": lambda rng, se: rng.standard_t(3, len(se)),
    "spike-and-slab": lambda rng, se: rng.normal(0, 3 * (rng.random(len(se)) < 0.1)),
    "skewed": lambda rng, se: rng.lognormal(0, 0.7, len(se)),
    "two-humped": lambda rng, se: rng.normal(rng.choice([-2, 2], len(se)), 0.5),
    "flexible": lambda rng, se: rng.normal(rng.choice([-5, 0, 5], len(se)), 0.5),
    "mean": lambda rng, se: rng.normal(1.5 * se, 0.7),
    "spread": lambda rng, se: rng.normal(0, se),
}


def simulate(effects, m, seed=0):
    """True values, estimates and standard errors."""
    rng = np.random.default_rng([seed, m])
    se = np.exp(rng.uniform(np.log(0.5), np.log(2), m))
    truth = DRAW[effects](rng, se)
    return truth, rng.normal(truth, se), se


def covered(result, truth):
    return (result.lower <= truth) & (truth <= result.upper)


def at_least(hits, target):
    """Whether a share reaches its target, to within three binomial errors."""
    return hits.mean() >= target - 3 * np.sqrt(target * (1 - target) / hits.size)
