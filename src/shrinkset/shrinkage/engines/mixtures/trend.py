"""The regression for the prior mean, with a trend in precision where there is one."""

from dataclasses import dataclass

import numpy as np

from shrinkset.arrays import Floats
from shrinkset.numerics.coded import (
    Regressors,
    cross,
    gram,
    squared_length,
    unit_blocks,
)
from shrinkset.numerics.ramp import ramp

# The chi-squares at which a linear, quadratic and cubic term have even odds.
TERM_COSTS = np.array([3.0, 6.0, 6.0])
UNITS_PER_TERM = 10


@dataclass(frozen=True, eq=False)
class Trend:
    """A fitted regression on p covariates and `degree` powers of imprecision."""

    coefficients: Floats
    whitening: Floats
    """Lower triangular; the coefficients' covariance is its transpose times itself."""
    chances: Floats
    """The probability of each degree, from 0. The coefficients average over these."""
    residual: Floats
    left_out: Floats
    """Each residual from slopes fitted without that unit."""
    slope_error: Floats
    """The variance that the error in those slopes adds to it."""
    leverage: float
    """The highest of any unit, in the slopes."""

    @property
    def degree(self) -> int:
        return len(self.chances) - 1

    def toward(self, other: "Trend", share: float) -> "Trend":
        if share == 1:
            return other
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Trend(*(own + share * (new - own) for own, new in pairs))


def term_odds(count: float, room: float) -> Floats:
    """The prior odds of each power that so many units can bear, times `room`."""
    spare = count / UNITS_PER_TERM - np.arange(len(TERM_COSTS), dtype=np.float64)
    borne = room * ramp(spare, 0.5, 2)
    return np.asarray(borne * np.exp(-TERM_COSTS / 2))[borne > 0]


def regress(
    columns: Regressors,
    odds: Floats,
    y: Floats,
    start: Floats,
    score: Floats,
    weight: Floats,
) -> Trend:
    """One scoring step from the coefficients `start`, averaged over the degree.

    `columns` holds the intercept and the other covariates, and then a power for each
    of the prior `odds`. `score` and `weight` are the derivative of each unit's
    log-likelihood in its prior mean, and the information in it. With normal effects
    one step is generalised least squares, and `left_out` is exact.
    """
    size, count = columns.shape
    p = size - len(odds)
    information, scatter = np.zeros((size, size)), np.zeros((size, size))
    for block in unit_blocks(columns, 4):
        part = columns[..., block]
        information += gram(part, weight[block])
        if size > p:
            scatter += gram(part, score[block] ** 2)
    # A power that the covariates already hold then gets no evidence, and no error.
    information.flat[:: size + 1] *= 1 + np.where(np.arange(size) < p, 1e-13, 1e-8)
    root = np.linalg.cholesky(information)
    whitening = np.linalg.inv(root)
    before = np.concatenate([start, np.zeros(size - len(start))])
    whitened = root.T @ before + whitening @ cross(columns, score)

    # The sandwich variance stays right when the spread also follows precision.
    variance = np.maximum(np.vecdot(whitening @ scatter, whitening), 1)
    chi_square = whitened**2 / variance
    logs = np.append(0, np.cumsum(chi_square[p:] / 2 + np.log(odds)))
    chances = np.exp(logs - np.logaddexp.reduce(logs))
    included = np.append(np.ones(p), chances[:0:-1].cumsum()[::-1])
    coefficients = (included * whitened) @ whitening
    moved = coefficients - before
    # Doubt about whether a term belongs adds to the doubt about its size.
    doubt = np.minimum(included * (1 + (1 - included) * chi_square), 1)
    whitening *= np.sqrt(doubt)[:, None]

    residual, left_out, slope_error = np.empty((3, count))
    highest = 0.0
    for block in unit_blocks(columns, 4):
        part = columns[..., block]
        error = squared_length(part, whitening[1:])
        leverage = error * weight[block]
        highest = max(highest, leverage.max())
        slope_error[block] = error / np.maximum(1 - leverage, 1e-9)
        residual[block] = y[block] - coefficients @ part
        pull = score[block] - weight[block] * (moved @ part)
        left_out[block] = residual[block] + slope_error[block] * pull
    return Trend(
        coefficients, whitening, chances, residual, left_out, slope_error, highest
    )
