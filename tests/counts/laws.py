"""Each family from its textbook formulas, with none of the package's code."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import integrate, special, stats

import shrinkset as ss

R = 1.5


class Textbook(NamedTuple):
    keywords: dict
    variance: Callable
    likelihood: Callable
    """The log density of a unit's mean, or the log probability of its count."""
    prior: Callable
    """The log density of μ, given the prior's mean and strength."""
    low: float
    high: float
    mean: list
    prior_mean: float

    def shrink(self, mean=None, n=None, **keywords):
        mean, n = (self.mean, N) if mean is None else (mean, n)
        return ss.shrink_means(mean, n, **self.keywords, **keywords)

    def integral(self, function, upper=None):
        upper = self.high if upper is None else upper
        edges = [self.low, *(x for x in (0.5, 3) if x < upper), upper]
        return sum(
            integrate.quad(function, a, b, epsabs=0, epsrel=1e-10)[0]
            for a, b in pairwise(edges)
        )


def secant(mean, n, mu):
    size, total, angle = n * R, n * mean, np.arctan(mu / R)
    peak = 2 * special.loggamma((size + 1j * total) / 2).real - special.gammaln(size)
    return (
        peak
        + np.log(n * 2.0 ** (size - 2) / np.pi)
        + angle * total
        + size * np.log(np.cos(angle))
    )


def pearson(mu, m, strength):
    power, tilt = R * strength, strength * m
    constant = 2 * special.loggamma(1 + (power + 1j * tilt) / 2).real
    constant += power * np.log(2) - special.gammaln(power + 1) - np.log(np.pi * R)
    return (
        constant + tilt * np.arctan(mu / R) - (power / 2 + 1) * np.log1p((mu / R) ** 2)
    )


def poisson(mean, n, mu):
    count = np.rint(mean * n)
    return special.xlogy(count, n * mu) - n * mu - special.gammaln(count + 1)


def gamma_density(x, shape, scale):
    return (
        (shape - 1) * np.log(x / scale)
        - x / scale
        - special.gammaln(shape)
        - np.log(scale)
    )


N = np.array([4.0, 10, 3, 25, 8, 12, 6, 40])
COUNTS = np.array([0, 6, 2, 4, 7, 3, 1, 17])
LAWS = {
    "normal": Textbook(
        {"family": "normal", "variance": 2},
        lambda mu: 2 + 0 * mu,
        lambda mean, n, mu: stats.norm.logpdf(mean, mu, np.sqrt(2 / n)),
        lambda mu, m, s: stats.norm.logpdf(mu, m, np.sqrt(2 / s)),
        -np.inf,
        np.inf,
        [-1.2, 0.4, 2.5, 0.9, -0.3, 1.7, 0.1, 1.1],
        0.6,
    ),
    "poisson": Textbook(
        {"family": "poisson"},
        lambda mu: mu,
        poisson,
        lambda mu, m, s: gamma_density(mu, s * m, 1 / s),
        0,
        np.inf,
        3 * COUNTS / N,
        1.2,
    ),
    "binomial": Textbook(
        {"family": "binomial"},
        lambda mu: mu * (1 - mu),
        lambda mean, n, mu: stats.binom.logpmf(np.rint(mean * n), n, mu),
        lambda mu, m, s: stats.beta.logpdf(mu, s * m, s * (1 - m)),
        0,
        1,
        COUNTS / N,
        0.4,
    ),
    "gamma": Textbook(
        {"family": "gamma", "shape": R},
        lambda mu: mu * mu / R,
        lambda mean, n, mu: gamma_density(mean, n * R, mu / (n * R)),
        lambda mu, m, s: (
            gamma_density(1 / mu, R * s + 1, 1 / (R * s * m)) - 2 * np.log(mu)
        ),
        0,
        np.inf,
        [0.6, 2.4, 1.1, 1.9, 4.3, 0.9, 1.5, 2.8],
        2.0,
    ),
    "negative_binomial": Textbook(
        {"family": "negative_binomial", "shape": R},
        lambda mu: mu + mu * mu / R,
        lambda mean, n, mu: stats.nbinom.logpmf(np.rint(mean * n), n * R, R / (R + mu)),
        lambda mu, m, s: stats.betaprime.logpdf(mu, s * m, R * s + 1, scale=R),
        0,
        np.inf,
        4 * COUNTS / N,
        1.6,
    ),
    "hyperbolic_secant": Textbook(
        {"family": "hyperbolic_secant", "shape": R},
        lambda mu: R + mu * mu / R,
        secant,
        pearson,
        -np.inf,
        np.inf,
        [-1.2, 0.4, 2.5, 0.9, -0.3, 1.7, 0.1, 1.1],
        0.6,
    ),
}
