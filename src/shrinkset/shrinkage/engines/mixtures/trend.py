"""The regression for the prior mean, with a trend in precision where there is one."""

from dataclasses import dataclass

import numpy as np

from shrinkset.arrays import Floats
from shrinkset.numerics.batches import blocks

# What a linear, quadratic and cubic term must each add to the chi-square.
TERM_COSTS = np.array([3.0, 6.0, 6.0])
UNITS_PER_TERM = 10


@dataclass(frozen=True, eq=False)
class Trend:
    """A fitted regression on p covariates and `degree` powers of imprecision."""

    coefficients: Floats
    whitening: Floats
    """Lower triangular; the coefficients' covariance is its transpose times itself."""
    degree: int
    chi_square: float
    """The evidence for the trend in precision."""
    residual: Floats
    left_out: Floats
    """Each residual from slopes fitted without that unit."""
    slope_error: Floats
    """The variance that the error in those slopes adds to it."""
    leverage: float
    """The highest of any unit, in the slopes."""


def regress(
    columns: Floats,
    p: int,
    y: Floats,
    start: Floats,
    score: Floats,
    weight: Floats,
) -> Trend:
    """One scoring step from the coefficients `start`, choosing the trend's degree.

    `columns` holds the intercept and the other covariates, p in all, and then the
    powers on offer. `score` and `weight` are the derivative of each unit's
    log-likelihood in its prior mean, and the information in it. With normal effects
    one step is generalised least squares, and `left_out` is exact.
    """
    size, count = columns.shape
    gram, scatter = np.zeros((size, size)), np.zeros((size, size))
    for block in blocks(count, 4):
        part = columns[:, block]
        gram += (part * weight[block]) @ part.T
        if size > p:
            scatter += (part * score[block] ** 2) @ part.T
    # A power that the covariates already hold then gets no evidence, and no error.
    gram[np.diag_indices(size)] *= 1 + np.where(np.arange(size) < p, 1e-13, 1e-8)
    root = np.linalg.cholesky(gram)
    whitening = np.linalg.inv(root)
    before = np.pad(start, (0, size - len(start)))
    whitened = root.T @ before + whitening @ (columns @ score)

    # The sandwich variance stays right when the spread also follows precision.
    variance = np.maximum(np.vecdot(whitening @ scatter, whitening), 1)
    evidence = np.cumsum(np.append(0, (whitened**2 / variance)[p:]))
    degree = int(
        np.argmax(evidence - np.append(0, TERM_COSTS.cumsum())[: size - p + 1])
    )
    kept = p + degree
    whitening = whitening[:kept, :kept]
    coefficients = whitened[:kept] @ whitening
    moved = np.pad(coefficients, (0, size - kept)) - before

    residual, left_out, slope_error = np.empty((3, count))
    highest = 0.0
    for block in blocks(count, 4):
        part = columns[:, block]
        slopes = whitening[1:] @ part[:kept]
        error = np.einsum("jm,jm->m", slopes, slopes)
        leverage = error * weight[block]
        highest = max(highest, leverage.max())
        slope_error[block] = error / np.maximum(1 - leverage, 1e-9)
        residual[block] = y[block] - coefficients @ part[:kept]
        pull = score[block] - weight[block] * (moved @ part)
        left_out[block] = residual[block] + slope_error[block] * pull
    return Trend(
        coefficients,
        whitening,
        degree,
        float(evidence[degree]),
        residual,
        left_out,
        slope_error,
        highest,
    )
