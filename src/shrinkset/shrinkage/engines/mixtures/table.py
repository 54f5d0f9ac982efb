"""One table's observed units, on the scale on which rival priors are fitted."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from shrinkset.arrays import Floats
from shrinkset.shrinkage.engines.mixtures.fitting import PINNED, BestFit
from shrinkset.shrinkage.engines.mixtures.points import (
    MAD_TO_SD,
    Core,
    Points,
    condense,
    find_core,
)
from shrinkset.shrinkage.engines.mixtures.trend import (
    TERM_COSTS,
    UNITS_PER_TERM,
    Trend,
    regress,
)
from shrinkset.shrinkage.priors.ensemble import Ensemble
from shrinkset.shrinkage.priors.imprecision import KNOWN_VARIANCE, Imprecision
from shrinkset.shrinkage.priors.shapes import ELASTICITY_SCALE, NORMAL

# The least noise that a unit has in the fit, as a share of the typical.
LEAST_NOISE = 1e-8
# With a unit of higher leverage, reweighted slopes could lock on to it.
HIGHEST_LEVERAGE = 0.5
SLOPE_STEPS, RESISTANT_STEPS = 4, 30
# Values are wild if they have this kurtosis and raise the variance this many times.
WILD_KURTOSIS, WILD = 12, 30
SLIGHT_ELASTICITY = 0.3
SEARCH_FROM = 150
# Between these values of z, the belief in the elasticity widens to its full scale.
SPREAD_Z = (0.5, 1.9)


@dataclass(frozen=True, eq=False)
class Scaled:
    """Values are the caller's divided by `unit`, whose sign makes the skew positive."""

    y: Floats
    variance: Floats
    columns: Floats
    """The p covariates, and then the powers of imprecision that are on offer."""
    p: int
    unit: float
    measure: Imprecision
    imprecision: Floats
    log_noise: float
    """The log of a typical sampling variance."""
    effect_variance: float
    total_variance: float
    """The same, with wild values counted in full."""
    trend: Trend
    circular: bool
    """Standard errors seem to be computed from the estimates, and so are not used."""

    @cached_property
    def core(self) -> Core:
        return find_core(self.trend.left_out, self.variance)

    @cached_property
    def points(self) -> Points:
        least = LEAST_NOISE * np.exp(self.log_noise)
        noise = np.maximum(self.variance + self.trend.slope_error, least)
        return condense(self.trend.left_out, noise, self.imprecision, self.core)

    @cached_property
    def belief_scales(self) -> tuple[float, float]:
        """The scales of belief in the location and in the elasticity."""
        location = 1.0 if self.p else PINNED
        if not self.measure.limit:
            return location, PINNED
        # Where noise swamps the effects, a free elasticity lengthens every interval,
        # so it is freed only as far as a score test calls for it.
        z = _spread_score(self.points, self.effect_variance)
        called_for = (max(z, -z - 1) - SPREAD_Z[0]) / (SPREAD_Z[1] - SPREAD_Z[0])
        share = np.clip(max(4.3 * self.effect_variance**2, called_for), 0.15, 1)
        return location, ELASTICITY_SCALE * float(share)

    def reweighted(self, mode: BestFit) -> Scaled | None:
        """With slopes fitted under this prior; None if that changes too little."""
        normal = mode.shape is NORMAL
        sloped = len(self.trend.coefficients) > 1
        # Better weights can also bring out a trend that least squares missed.
        searching = len(self.columns) > 1 and not normal and len(self.y) >= SEARCH_FROM
        if (
            not (sloped or searching)
            or (normal and abs(mode.theta[1]) < SLIGHT_ELASTICITY)
            or self.trend.leverage > HIGHEST_LEVERAGE
        ):
            return None
        prior = Ensemble.of([(mode.shape, mode.theta[None])], 1e-3 / len(self.y))
        narrowest = float(prior.variance.min()) + np.exp(self.log_noise)
        # A tenth of the standard error with which a variance can be estimated.
        slight = 0.1 * narrowest * np.sqrt(2 / len(self.y))
        trend = self.trend
        for _ in range(SLOPE_STEPS):
            score, weight = prior.location_score(
                trend.residual, self.variance + trend.slope_error, self.imprecision
            )
            new = regress(
                self.columns, self.p, self.y, trend.coefficients, score, weight
            )
            change = np.var(new.residual - trend.residual)
            change += abs(new.slope_error.mean() - trend.slope_error.mean())
            if new.leverage > HIGHEST_LEVERAGE or change < slight:
                break
            trend = new
        return None if trend is self.trend else replace(self, trend=trend)


def prepare(
    y: Floats,
    variance: Floats,
    x: Floats,
    tau2: float,
    *,
    circular: bool = False,
    resist: bool = True,
) -> Scaled:
    """From observed units, their covariates (p, units) and the normal prior's τ².

    `resist` suits priors that can give wild values a component of their own.
    """
    p, count = x.shape
    start, weight, bulk = np.zeros(p), 1 / (variance + tau2), tau2
    if resist and (resistant := _resist(y, variance, x, tau2)):
        start, weight, bulk = resistant
    share = weight**2 / (weight @ weight)
    measure = Imprecision.fit(variance, share)
    imprecision = measure(variance)
    offered = min(len(TERM_COSTS), (count - p) // UNITS_PER_TERM)
    powers = measure.powers(imprecision, offered if p and measure.limit else 0)
    columns = np.concatenate([x, powers])
    score = (y - start @ x) * weight
    trend = regress(columns, p, y, start, score, weight)

    circular = circular or (trend.degree > 0 and _too_close(trend, variance))
    if circular:
        measure, imprecision, columns = measure._replace(limit=0.0), 0 * y, x
        trend = regress(x, p, y, start, score, weight)

    noise = np.exp(
        share @ np.log(np.where(variance > KNOWN_VARIANCE, variance, min(bulk, 1)))
    )
    square = trend.residual**2
    effect = max(share @ (square - variance), noise * np.sqrt(2 / count))
    skew = (square * trend.residual) @ (weight * weight * weight)
    unit = float(np.copysign(np.sqrt(effect + noise), skew))
    trend = replace(
        trend,
        coefficients=trend.coefficients / unit,
        whitening=trend.whitening / abs(unit),
        residual=trend.residual / unit,
        left_out=trend.left_out / unit,
        slope_error=trend.slope_error / unit**2,
    )
    return Scaled(
        y / unit,
        variance / unit**2,
        columns,
        p,
        unit,
        measure._replace(centre=measure.centre - np.log(abs(unit))),
        imprecision,
        float(np.log(noise / unit**2)),
        float(effect / unit**2),
        float(max(effect, tau2 if bulk < tau2 else 0) / unit**2),
        trend,
        circular,
    )


def _spread_score(points: Points, tau2: float) -> float:
    """The z for a part of the effects' variance that is in proportion to the noise."""
    weight = 1 / (points.noise + tau2)
    tallied = points.tally * weight
    centre = tallied @ points.value / tallied.sum()
    # Capped, so that one wild value cannot decide.
    excess = np.minimum((points.value - centre) ** 2 * weight, 16) - 1
    lever = points.noise * weight
    lever -= weight * (tallied @ lever) / (tallied @ weight)
    information = max(float(2 * points.tally @ lever**2), 1e-12)
    return float(points.tally @ (lever * excess) / np.sqrt(information))


def _resist(
    y: Floats, variance: Floats, x: Floats, tau2: float
) -> tuple[Floats, Floats, float] | None:
    """Coefficients, weights and a τ² that no wild value has carried off.

    None unless the normal prior's τ² dwarfs the bulk of the residuals.
    """
    square = y * y / (variance + tau2)
    if square @ square < WILD_KURTOSIS * square.sum() ** 2 / len(y):
        return None
    coefficients, residual, bulk = np.zeros(len(x)), y, np.inf
    noise = float(np.median(variance))
    for _ in range(RESISTANT_STEPS):
        before, bulk = bulk, (MAD_TO_SD * float(np.median(np.abs(residual)))) ** 2
        bulk = max(bulk - noise, noise / 10, KNOWN_VARIANCE * tau2)
        # Only values beyond ten SDs lose much weight.
        weight = 1 / (variance + bulk + (residual / 10) ** 2)
        step = regress(x, len(x), y, coefficients, residual * weight, weight)
        coefficients, residual = step.coefficients, step.residual
        if bulk > 0.8 * before:
            break
    return (coefficients, weight, bulk) if tau2 > WILD * (bulk + noise) else None


def _too_close(trend: Trend, variance: Floats) -> bool:
    """Whether the trend fits better than sampling error alone would allow.

    Then the standard errors carry the estimates' own noise, as p(1 - p)/n does.
    """
    df = len(variance) - len(trend.coefficients)
    misfit = np.sum(trend.residual**2 / variance) / df
    # Wilson and Hilferty's normal approximation to the chi-square.
    z = (np.cbrt(misfit) - 1 + 2 / (9 * df)) / np.sqrt(2 / (9 * df))
    return bool(z < -2.5)
