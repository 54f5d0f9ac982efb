"""One small table for every way to a posterior."""

from functools import cache

import numpy as np

import shrinkset as ss

M = 60
rng = np.random.default_rng(11)
X = rng.normal(size=(M, 1))
SE = rng.uniform(0.5, 2, M)
Y = rng.normal(X[:, 0] + rng.standard_t(3, M), SE)
N = rng.integers(5, 80, M)
HITS = rng.binomial(N, rng.beta(2, 9, M)).astype(float)
EVENTS = rng.poisson(0.1 * N * rng.gamma(3, 1 / 3, M)).astype(float)
AMOUNTS = rng.gamma(2 * N, rng.lognormal(0, 0.3, M) / (2 * N))
SD = AMOUNTS * np.sqrt(rng.chisquare(N // 5) / (N // 5))
Y[0] = HITS[0] = EVENTS[0] = AMOUNTS[0] = np.nan

# The function, its data, the keywords that describe the data, and those of the prior.
CASES = {
    "estimates": (ss.shrink, (Y, SE), {}, {}),
    "noisy": (ss.shrink, (Y + 2 * SE, SE), {"covariates": X}, {}),
    "hedged": (ss.shrink, (Y + 0.8 * SE, SE), {}, {}),
    "normal": (ss.shrink, (Y, SE), {"covariates": X}, {"prior": "normal"}),
    "skewed": (ss.shrink, (Y, SE), {"covariates": X}, {"prior": "skewed"}),
    "known mean": (ss.shrink, (Y, SE), {"prior_mean": 0}, {"prior": "heavy-tailed"}),
    "bounded": (ss.shrink, (Y, SE), {"bounds": (-5, 9)}, {"prior": "normal"}),
    "ratios": (ss.shrink, (np.exp(Y), SE), {"log": True}, {"prior": "normal"}),
    "with df": (ss.shrink, (Y, SE), {"df": 4, "covariates": X}, {}),
    "summaries": (ss.shrink_means, (AMOUNTS, N // 5 + 1), {"sd": SD}, {}),
    "proportions": (ss.shrink_proportions, (HITS, N), {"per": 100}, {}),
    "beta": (
        ss.shrink_proportions,
        (HITS, N),
        {"covariates": X},
        {"prior": "conjugate"},
    ),
    "logits": (ss.shrink_proportions, (HITS, N), {}, {"prior": "two-humped"}),
    "rates": (ss.shrink_rates, (EVENTS, N), {"covariates": X}, {}),
    "gamma": (ss.shrink_rates, (EVENTS, N), {}, {"prior": "conjugate"}),
    "amounts": (ss.shrink_means, (AMOUNTS, N), {"family": "gamma", "shape": 2}, {}),
    "normal means": (ss.shrink_means, (Y, N), {"family": "normal", "variance": 9}, {}),
    "overdispersed": (
        ss.shrink_means,
        (EVENTS / N, N),
        {"family": "negative_binomial", "shape": 2},
        {},
    ),
    "secant": (
        ss.shrink_means,
        (Y, N),
        {"family": "hyperbolic_secant", "shape": 2},
        {},
    ),
}


@cache
def fitted(name):
    function, data, given, prior = CASES[name]
    return function(*data, **given, **prior)


def applied(name, prior=None):
    """The same table, under its own saved prior."""
    function, data, given, _ = CASES[name]
    return function(*data, **given, prior=prior or fitted(name).export_prior())
