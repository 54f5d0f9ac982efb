"""Positive amounts, with an inverse gamma prior and the log link."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from shrinkset.arrays import Floats
from shrinkset.laws.conjugate.base import (
    QuadraticFamily,
    Surface,
    gamma_mixture,
    shares,
)
from shrinkset.laws.law import Numbers
from shrinkset.numerics.gamma_ratios import divergence, rise
from shrinkset.numerics.quantiles import log_gamma_quantile
from shrinkset.numerics.stirling import remainder


@dataclass(frozen=True)
class GammaMeans(QuadraticFamily):
    shape: float

    title = "gamma"
    prior_name = "inverse gamma"
    discrete = False

    @property
    def quadratic(self) -> tuple[float, float, float]:
        return 0.0, 0.0, 1 / self.shape

    def marginal(
        self, total: Floats, size: Floats, eta: Floats, concentration: Floats
    ) -> Surface:
        k, y = concentration * self.shape, size * self.shape
        share, rest = shares(concentration * np.exp(eta), total)
        part = rise(k + 1, y, share, rest)
        surface = gamma_mixture(part, k + 1, y, share, rest, k)
        # Here a larger prior mean lowers the odds.
        return surface._replace(e=-surface.e, et=-surface.et)

    def constant(self, total: Floats, size: Floats) -> Floats:
        return -remainder(size * self.shape).value - np.log(total / size)

    def deviance(self, observed: Floats, mean: Floats) -> Floats:
        return self.shape * divergence(mean, observed, mean - observed) / mean

    def quantile(self, total: Floats, strength: Floats, probability: Numbers) -> Floats:
        below = log_gamma_quantile(self.shape * strength + 1, 1 - probability)
        return self.shape * total * np.exp(-below)

    def logpdf(self, total: Floats, strength: Floats, x: Floats) -> Floats:
        k = self.shape * strength
        return (
            self.log_kernel(total, strength, x) + np.log(total / k) - remainder(k).value
        )

    def tail(self, total: Floats, strength: Floats, x: Floats, above: bool) -> Floats:
        integral = special.gammainc if above else special.gammaincc
        return integral(self.shape * strength + 1, self.shape * total / x)

    def draw_mean(
        self, rng: np.random.Generator, total: Floats, strength: Floats
    ) -> Floats:
        return self.shape * total / rng.standard_gamma(self.shape * strength + 1)

    def draw_total(
        self, rng: np.random.Generator, mean: Floats, size: Floats
    ) -> Floats:
        # A tiny shape can underflow to a total of zero, which has no likelihood.
        draws = np.maximum(rng.standard_gamma(self.shape * size + 0 * mean), 1e-100)
        return draws * mean / self.shape
