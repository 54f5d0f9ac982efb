"""Which tables are worth fitting rival priors to: score tests on the normal fit."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from shrinkset.arrays import Bools, Floats
from shrinkset.shrinkage.engines.normal.fit import NormalFit

# Counts of units beyond the slopes. Below FEW the normal prior stands unless it is
# plainly wrong about precision; from MANY the rivals are always fitted.
FEWEST, FEW, MANY = 15, 45, 150
# The z that calls for other shapes, at FEW units and at MANY.
SHAPE_Z = (3.3, 1.6)
# The z at which a trend in precision is modelled; with few units, modelled or noted.
TREND_Z, FEW_TREND_Z, NOTED_Z = 1.7, 4.0, 2.8
# Spread that grows with the standard error costs the most coverage when missed.
GROWING_SPREAD_Z = 0.4


class Screening(NamedTuple):
    wanted: dict[int, str]
    """The prior to fit, for each table that needs a further fit. "normal" is the
    normal shape, with its mean and spread free to follow precision."""
    suspect: Bools
    """PointBatch whose effects seem to follow precision."""


def screen(fit: NormalFit, prior: str) -> Screening:
    suspect = np.zeros(len(fit.data.y), dtype=bool)
    if prior != "auto":
        return Screening(dict.fromkeys(range(len(suspect)), prior), suspect)
    seen = np.broadcast_to(np.isfinite(fit.data.variance), fit.data.y.shape)
    counts = seen.sum(axis=1) - max(fit.data.p - 1, 0)
    shaped = trending = counts >= MANY
    if (~shaped & (counts >= FEWEST)).any():
        shape, mean, spread = _scores(fit)
        trend = np.maximum(abs(mean), abs(spread)) * (counts >= FEWEST)
        shaped |= (counts >= FEW) & (shape > np.interp(counts, (FEW, MANY), SHAPE_Z))
        trending = trend > np.where(counts >= FEW, TREND_Z, FEW_TREND_Z)
        trending |= (counts >= FEW) & (spread > GROWING_SPREAD_Z)
        suspect = trend > NOTED_Z
    chosen = np.flatnonzero(shaped | trending).tolist()
    return Screening({i: "auto" if shaped[i] else "normal" for i in chosen}, suspect)


def _scores(fit: NormalFit) -> tuple[Floats, Floats, Floats]:
    """The larger |z| of skewness and kurtosis, and z for a trend in mean and spread."""
    data, tau2 = fit.data, fit.tau2[:, None]
    share = tau2 / (tau2 + data.variance)
    z = (data.y - (fit.line.beta @ data.x)[:, 0]) * np.sqrt(share / tau2)
    square = z * z
    usable = np.isfinite(data.variance) & ~data.known
    log_se = 0.5 * np.log(np.where(usable, data.variance, 1))

    def test(weight: Floats, term: Floats, variance: float) -> Floats:
        total = np.sqrt(variance * np.vecdot(weight, weight))
        score: Floats = np.vecdot(weight, term) / np.maximum(total, 1e-6)
        return score

    def centred(weight: Floats) -> Floats:
        weight = weight * usable
        total = np.maximum(weight.sum(axis=1), 1e-300)
        return np.where(
            usable, log_se - (np.vecdot(weight, log_se) / total)[:, None], 0
        )

    root, share_squared = np.sqrt(share), share * share
    skewness = test(share * root, z * (square - 3), 6)
    kurtosis = test(share_squared, square * (square - 6) + 3, 24)
    mean = test(root * centred(share), z, 1) * (data.p > 0)
    spread = test(share * centred(share_squared), square - 1, 2)
    return np.maximum(abs(skewness), abs(kurtosis)), mean, spread
