"""Which tables are worth fitting rival priors to: score tests on the normal fit."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from scipy.special import ndtri

from shrinkset.arrays import Floats

if TYPE_CHECKING:
    from shrinkset.shrinkage.normal.fit import NormalFit

# Counts of units beyond the slopes. Below the first the normal prior stands; below
# the second its shape does; from the third the rivals are always fitted.
DEPENDENCE_FROM, SHAPES_FROM, ALWAYS_FROM = 15, 50, 150
# Each test's level, up to SHAPES_FROM units and at ALWAYS_FROM.
STRICTEST, LOOSEST = 0.001, 0.1


def screen(fit: NormalFit, prior: str) -> dict[int, str]:
    """For each table that needs a further fit, the prior to fit.

    "normal" means the normal shape, with its mean and spread free to follow
    precision.
    """
    if prior != "auto":
        return dict.fromkeys(range(len(fit.data.y)), prior)
    seen = np.broadcast_to(np.isfinite(fit.data.variance), fit.data.y.shape)
    counts = seen.sum(axis=1) - max(fit.data.p - 1, 0)
    passed = counts >= ALWAYS_FROM
    if (~passed & (counts >= DEPENDENCE_FROM)).any():
        shape, dependence = _scores(fit)
        level = np.interp(
            counts, (SHAPES_FROM, ALWAYS_FROM), np.log([STRICTEST, LOOSEST])
        )
        limit = -ndtri(np.exp(level) / 2)
        passed |= (shape > limit) & (counts >= SHAPES_FROM)
        passed |= (dependence > limit) & (counts >= DEPENDENCE_FROM)
    return {
        i: "auto" if counts[i] >= SHAPES_FROM else "normal"
        for i in np.flatnonzero(passed).tolist()
    }


def _scores(fit: NormalFit) -> tuple[Floats, Floats]:
    """The largest z for skewness or kurtosis, and for a trend in mean or spread."""
    data, tau2 = fit.data, fit.tau2[:, None]
    share = tau2 / (tau2 + data.variance)
    z = (data.y - (fit.line.beta @ data.x)[:, 0]) * np.sqrt(share / tau2)
    square = z * z
    usable = np.isfinite(data.variance) & ~data.known
    log_se = 0.5 * np.log(np.where(usable, data.variance, 1))

    def test(weight: Floats, term: Floats, variance: float) -> Floats:
        total = np.sqrt(variance * np.vecdot(weight, weight))
        score: Floats = np.abs(np.vecdot(weight, term)) / np.maximum(total, 1e-6)
        return score

    def centred(weight: Floats) -> Floats:
        weight = weight * usable
        total = np.maximum(weight.sum(axis=1), 1e-300)
        return (log_se - (np.vecdot(weight, log_se) / total)[:, None]) * usable

    root, share_squared = np.sqrt(share), share * share
    skewness = test(share * root, z * (square - 3), 6)
    kurtosis = test(share_squared, square * (square - 6) + 3, 24)
    mean = test(root * centred(share), z, 1) * (data.p > 0)
    spread = test(share * centred(share_squared), square - 1, 2)
    return np.maximum(skewness, kurtosis), np.maximum(mean, spread)
