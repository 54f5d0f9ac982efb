"""One table's observed units, on the scale on which rival priors are fitted."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from shrinkset.arrays import Floats
from shrinkset.numerics.coded import (
    Regressors,
    above,
)
from shrinkset.numerics.ramp import ramp
from shrinkset.shrinkage.engines.mixtures.fitting import PINNED
from shrinkset.shrinkage.engines.mixtures.points import (
    Core,
    Points,
    condense,
    find_core,
)
from shrinkset.shrinkage.engines.mixtures.trend import Trend, regress, term_odds
from shrinkset.shrinkage.engines.mixtures.wild import ObservedUnits, resist
from shrinkset.shrinkage.priors.ensemble import Ensemble
from shrinkset.shrinkage.priors.imprecision import (
    ALIKE_ERRORS,
    KNOWN_VARIANCE,
    Imprecision,
)
from shrinkset.shrinkage.priors.shapes import ELASTICITY

# The least noise that a unit has in the fit, as a share of the typical.
LEAST_NOISE = 1e-8
# Over these leverages of some unit, reweighted slopes could lock on to it.
HIGH_LEVERAGE = (0.35, 0.6)
SLOPE_STEPS = 4


@dataclass(frozen=True, eq=False)
class ScaledTable:
    """Values are the caller's divided by `unit`, whose sign makes the skew positive."""

    y: Floats
    variance: Floats
    tally: Floats
    x: Regressors
    powers: Floats
    """Those of imprecision that are on offer."""
    odds: Floats
    """The prior odds of each power."""
    unit: float
    measure: Imprecision
    imprecision: Floats
    log_noise: float
    """The log of a typical sampling variance."""
    total_variance: float
    """Of the effects, with wild values counted in full."""
    trend: Trend

    @property
    def p(self) -> int:
        return int(self.x.shape[0])

    @cached_property
    def count(self) -> float:
        return float(self.tally.sum())

    @cached_property
    def core(self) -> Core:
        rows = slice(None) if self.count == len(self.y) else self.tally > 0
        return find_core(self.trend.left_out[rows], self.variance[rows])

    @cached_property
    def points(self) -> Points:
        least = LEAST_NOISE * np.exp(self.log_noise)
        noise = np.maximum(self.variance + self.trend.slope_error, least)
        units = Points(self.trend.left_out, noise, self.imprecision, self.tally)
        return condense(units, self.core)

    @property
    def belief_scales(self) -> tuple[float, float]:
        """The scales of belief in the location and in the elasticity."""
        location = 1.0 if self.p else PINNED
        return location, ELASTICITY.scale if self.measure.limit else PINNED

    def reweighted(self, prior: Ensemble, share: float) -> ScaledTable | None:
        """With slopes moved by `share` to suit this prior; None if they barely move."""
        if self.p + len(self.odds) < 2 or self.trend.leverage >= HIGH_LEVERAGE[1]:
            return None
        narrowest = prior.narrowest() + np.exp(self.log_noise)
        # A tenth of the standard error with which a variance can be estimated.
        slight = 0.1 * narrowest * np.sqrt(2 / self.count)
        trend, mean = self.trend, self.tally / self.count
        columns = above(self.x, self.powers)
        for _ in range(SLOPE_STEPS):
            score, weight = prior.location_score(
                trend.residual, self.variance + trend.slope_error, self.imprecision
            )
            new = regress(columns, self.odds, self.y, trend.coefficients, score, weight)
            moved = new.residual - trend.residual
            change = mean @ (moved - mean @ moved) ** 2
            change += abs(mean @ (new.slope_error - trend.slope_error))
            leverage = max(new.leverage, trend.leverage)
            share *= float(ramp(change / slight, 0.5, 2))
            share *= 1 - float(ramp(leverage, *HIGH_LEVERAGE))
            if share == 0:
                break
            trend = trend.toward(new, share)
        return None if trend is self.trend else replace(self, trend=trend)


def prepare(units: ObservedUnits, size: Floats, resistance: float) -> ScaledTable:
    """The prior may follow `size`. `resistance` to wild values is from 0 to 1."""
    y, variance, x, tally, tau2 = units
    p, count = x.shape[0], float(tally.sum())
    start, weight, bulk = resist(units, resistance)
    # A prior that holds variances off zero favours whichever elasticity raises the
    # variance at the pivot, so that must lie amid the units and not at the precise end.
    measure = Imprecision.fit(size, tally)
    imprecision = measure(size)
    odds = term_odds(count - p, (p > 0) * float(ramp(measure.limit / 3, *ALIKE_ERRORS)))
    powers = measure.powers(imprecision, len(odds))
    trend = regress(above(x, powers), odds, y, start, (y - start @ x) * weight, weight)

    share = weight**2 / (weight @ weight)
    logs = np.log(np.where(variance > KNOWN_VARIANCE, variance, min(bulk, 1)))
    noise, square = np.exp(share @ logs), trend.residual**2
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
    return ScaledTable(
        y / unit,
        variance / unit**2,
        tally,
        x,
        powers,
        odds,
        unit,
        measure._replace(centre=measure.centre - np.log(abs(unit))),
        imprecision,
        float(tally @ logs / count - np.log(unit**2)),
        float((effect + tau2 - bulk) / unit**2),
        trend,
    )
