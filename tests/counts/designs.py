"""Coverage and length of the default interval for proportions, rates and means.

Every table goes through the public functions. A cell misses if it covers less than
0.945 by more than three standard errors, or if its intervals are more than 1.05
times as long as the longer of the direct interval and that under the true prior.
"""

import warnings
import zlib
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

import shrinkset as ss
from shrinkset.laws.conjugate.binomial import Proportions
from shrinkset.laws.conjugate.gamma import GammaMeans
from shrinkset.laws.conjugate.hyperbolic_secant import HyperbolicSecant
from shrinkset.laws.conjugate.negative_binomial import NegativeBinomialMeans
from shrinkset.laws.conjugate.poisson import PoissonMeans, Rates

LEAST_COVERAGE, MOST_LENGTH = 0.945, 1.05
SHAPE = 2.0


class Normal:
    """The few formulas that `draw` needs, for observations of variance 1."""

    discrete, shares_shape, weakest = False, False, 0.0

    def link(self, mean):
        return mean

    mean = link

    def strength(self, concentration, mean):
        return concentration

    def draw_mean(self, rng, total, strength):
        return rng.normal(total / strength, strength**-0.5)

    def draw_total(self, rng, mean, size):
        return rng.normal(mean * size, size**0.5)

    def quantile(self, total, strength, probability):
        return total / strength + ndtri(probability) * strength**-0.5

    def direct_limits(self, total, size, level):
        return [self.quantile(total, size, (1 + s * level) / 2) for s in (-1, 1)]


def means(family, **keywords):
    def call(total, size, **more):
        return ss.shrink_means(total / size, size, family=family, **keywords, **more)

    return call


# The law, the public function, and a usual prior mean.
FAMILIES = {
    "normal": (Normal(), means("normal", variance=1), 1.0),
    "binomial": (Proportions(), ss.shrink_proportions, 0.25),
    "poisson, as rates": (Rates(), ss.shrink_rates, 0.5),
    "poisson": (PoissonMeans(), means("poisson"), 0.5),
    "gamma": (GammaMeans(SHAPE), means("gamma", shape=SHAPE), 3.0),
    "negative binomial": (
        NegativeBinomialMeans(SHAPE),
        means("negative_binomial", shape=SHAPE),
        1.0,
    ),
    "hyperbolic secant": (
        HyperbolicSecant(SHAPE),
        means("hyperbolic_secant", shape=SHAPE),
        1.0,
    ),
}
# The shrinkage of a usual unit under the true prior.
SPREADS = {"hardly": 0.98, "some": 0.5, "widely": 0.05}


@dataclass(frozen=True)
class Cell:
    family: str
    design: str
    spread: str
    m: int


class Figures(NamedTuple):
    coverage: float
    error: float
    over_direct: float
    over_oracle: float

    @property
    def met(self):
        covers = self.coverage + 3 * self.error >= LEAST_COVERAGE
        return covers and min(self.over_direct, self.over_oracle) <= MOST_LENGTH


def draw(cell, tables, rng):
    """True values, totals, sizes, covariates, and each unit's true prior."""
    law, _, usual = FAMILIES[cell.family]
    shape, covariates = (tables, cell.m), None
    size = np.full(shape, 20.0)
    if cell.design == "unequal":
        size = np.ceil(20 * np.exp(rng.uniform(-3.5, 3.5, shape)))
    elif cell.design == "small":
        size = rng.integers(1, 5, shape).astype(float)
    elif cell.design != "equal":
        size = np.ceil(20 * np.exp(rng.uniform(-1, 1, shape)))
    if "rare" in cell.design:
        # 0.3 events in a usual unit, so that three counts in four, or more, are zero.
        size, usual = 10 * size, 0.0015
    link = np.full(shape, law.link(usual))
    if "covariates" in cell.design:
        x, kind = rng.normal(size=shape), np.arange(cell.m) % 2 + np.zeros(shape)
        link += 0.5 * x + 0.7 * (kind - 0.5)
        covariates = np.column_stack([x.ravel(), kind.ravel()])
    mean, shrinkage = law.mean(link), SPREADS[cell.spread]
    concentration = law.weakest + np.median(size) * shrinkage / (1 - shrinkage)
    if "rare" in cell.design and cell.spread == "widely":
        # Any wider, and most tables of eight units would have no event at all.
        concentration = 0.2 / usual
    concentration *= usual if law.shares_shape else 1
    strength = law.strength(concentration, mean) + np.zeros(shape)
    truth = law.draw_mean(rng, mean * strength, strength)
    total = law.draw_total(rng, np.minimum(truth, getattr(law, "high", np.inf)), size)
    return truth, total, size, covariates, (mean * strength + total, strength + size)


def simulate(cell, units, **keywords):
    """What `draw` gives, and the limits."""
    # Units in a table share a fitted prior, so large tables need more units in all.
    tables = max(round(units / cell.m * (cell.m / 8) ** 0.3), 10)
    rng = np.random.default_rng(zlib.crc32(repr(cell).encode()))
    drawn = draw(cell, tables, rng)
    _, total, size, covariates, _ = drawn
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ss.ShrinksetWarning)
        warnings.simplefilter("error", RuntimeWarning)
        result = FAMILIES[cell.family][1](
            total.ravel(),
            size.ravel(),
            covariates=covariates,
            by=np.repeat(np.arange(tables), cell.m),
            n_jobs=1,
            **keywords,
        )
    assert not result.failed, result.failed
    return drawn, result.lower.reshape(size.shape), result.upper.reshape(size.shape)


def measure(cell, units, **keywords):
    (truth, total, size, _, oracle), lower, upper = simulate(cell, units, **keywords)
    law, tables = FAMILIES[cell.family][0], len(truth)
    covered = ((lower <= truth) & (truth <= upper)).mean(axis=1)
    # Lengths are compared on the same tables, so a third of them is plenty.
    some = slice(tables // 3)
    direct = law.direct_limits(total[some], size[some], 0.95)
    best = [law.quantile(oracle[0][some], oracle[1][some], q) for q in (0.025, 0.975)]
    length = np.mean((upper - lower)[some])
    return Figures(
        covered.mean(),
        covered.std(ddof=1) / np.sqrt(tables),
        *(length / np.mean(high - low) for low, high in (direct, best)),
    )
