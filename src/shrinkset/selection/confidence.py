"""The model confidence set: a p-value for each rival, by stepping down.

This is the procedure of Hansen, Lunde and Nason (2011, Econometrica 79, 453-497).
The maximum is drawn from the normal law with the rivals' covariance, so the cost of
the draws does not grow with the rows, and the order of the rows cannot matter.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri, stdtr

from shrinkset.arrays import Floats, Ints

STATISTICS = ("range", "max")
DRAWS = 4_000
"""A p-value near 0.05 then has a standard error of 0.0034."""
CELLS = 1 << 18
"""Draws are worked through in pieces of this many numbers."""
ROUNDING = 1e-13
"""A variance this small, against those it was computed from, is zero."""
TIE = 1e-7
"""Summed log-likelihoods this close are equal, as far as a fit can tell."""


def set_p_values(
    loglik: Floats,
    penalty: Floats,
    covariance: Floats,
    n: float,
    seed: int,
    *,
    statistic: str = "range",
    draws: int = DRAWS,
) -> Floats:
    """For each rival, the p-value of the claim that none is better.

    `loglik` and `penalty` are finite sums over `n` independent rows, and
    `covariance` is that of `loglik`, up to a term that all rivals share.
    """
    k = len(loglik)
    if k == 1 or n <= 1:
        return np.ones(k)
    steps = _range_steps if statistic == "range" else _max_steps
    order, z, contrasts, ends = steps(loglik - penalty, penalty, covariance)
    # The variances are estimates: put each ratio on the normal scale by Student's t.
    one_sided = stdtr(n - 1, -z * np.sqrt((n - 1) / n))
    z = -ndtri(one_sided)

    sides = 2 if statistic == "range" else 1
    # One contrast alone, and Bonferroni's sum, bound each p-value exactly.
    least = np.minimum(sides * one_sided, 1.0)
    most = np.minimum(sides * ends * one_sided, 1.0)
    p = most.copy()
    if (open_steps := np.flatnonzero((most > 1 / draws) & (most > least))).size:
        last = open_steps[-1] + 1
        loadings = _unit_loadings(contrasts[: ends[last - 1]], covariance)
        found = _exceed(loadings, ends[:last], z[:last], sides, seed, draws)
        p[open_steps] = np.clip(found, least[:last], most[:last])[open_steps]

    p_values = np.ones(k)
    p_values[order[1:]] = np.maximum.accumulate(p[::-1])[::-1]
    return p_values


Steps = tuple[Ints, Floats, Floats, Ints]
"""Rivals from the last survivor to the first eliminated; the ratio that eliminates
each but the survivor; contrasts (c, k); and the end of each step's contrasts."""


def _range_steps(score: Floats, penalty: Floats, covariance: Floats) -> Steps:
    k = len(score)
    own = np.diag(covariance)
    ratio = _studentise(
        score - score[:, None],
        own + own[:, None] - 2 * covariance,
        penalty - penalty[:, None],
    )
    # Only a better rival can eliminate, so a step needs the columns still in play.
    np.fill_diagonal(ratio, -np.inf)
    order, z = np.empty(k, dtype=np.intp), np.empty(k - 1)
    for step in range(k - 1, 0, -1):
        worst, rival = divmod(int(ratio.argmax()), k)
        order[step], order[0], z[step - 1] = worst, rival, ratio[worst, rival]
        ratio[worst] = ratio[:, worst] = -np.inf
    later, earlier = _pairs(k)
    unit = np.eye(k)[order]
    return order, z, unit[later] - unit[earlier], np.arange(1, k).cumsum()


def _max_steps(score: Floats, penalty: Floats, covariance: Floats) -> Steps:
    """Each rival against the mean of those still in play."""
    k = len(score)
    left, order, z, blocks = list(range(k)), [], [], []
    while len(left) > 1:
        unit = np.eye(k)[left]
        block = unit.mean(axis=0) - unit
        variance = np.sum(block @ covariance * block, axis=1)
        ratio = _studentise(block @ (score - score.max()), variance, block @ penalty)
        order.append(left.pop(int(ratio.argmax())))
        z.append(ratio.max())
        blocks.append(block)
    ends = np.arange(2, k + 1).cumsum()
    return (
        np.array(left + order[::-1]),
        np.array(z[::-1]),
        np.vstack(blocks[::-1]),
        ends,
    )


def _studentise(gap: Floats, variance: Floats, penalty_gap: Floats) -> Floats:
    """Differences in score over their standard errors.

    When one rival nests another and both fits nearly coincide, the variance
    vanishes while the penalty does not, and the larger rival would be thrown out
    on no evidence. So the variance is at least the difference in penalty (the noise
    in fitting the extra parameters), and at least half the gap, which keeps the
    ratio below the root of the likelihood-ratio statistic.
    """
    gap = np.where(abs(gap) > TIE, gap, 0.0)
    floor = np.maximum(np.maximum(abs(gap) / 2, abs(penalty_gap)), TIE)
    ratio: Floats = gap / np.sqrt(np.maximum(variance, floor))
    return ratio


def _unit_loadings(contrasts: Floats, covariance: Floats) -> NDArray[np.float32]:
    """Each contrast as a unit vector on independent normals; zero if constant."""
    sd = np.sqrt(np.diag(covariance))
    safe = np.where(sd > 0, sd, 1.0)
    values, vectors = np.linalg.eigh(covariance / safe / safe[:, None])
    # The symmetric root is continuous in the data, so rounding cannot move a p-value.
    root = vectors * np.sqrt(np.where(values > ROUNDING, values, 0.0)) @ vectors.T
    loadings = (contrasts * sd) @ root
    variance = np.einsum("ij,ij->i", loadings, loadings)
    varies = variance > ROUNDING * (abs(contrasts) @ sd) ** 2 + TIE**2
    length = np.sqrt(np.where(varies, variance, np.inf))
    return np.asarray(loadings / length[:, None], dtype=np.float32)


def _exceed(
    loadings: NDArray[np.float32],
    ends: Ints,
    z: Floats,
    sides: int,
    seed: int,
    draws: int,
) -> Floats:
    """How often each step's maximum reaches its observed value, on shared draws."""
    normals = _normals(loadings.shape[1], draws, seed)
    largest = np.empty((len(ends), draws), dtype=np.float32)
    bounds = list(zip([0, *ends[:-1]], ends, strict=True))
    width = max(CELLS // len(loadings), 256)
    for start in range(0, draws, width):
        part = slice(start, start + width)
        values = loadings @ normals[:, part]
        if sides == 2:
            np.abs(values, out=values)
        for step, (first, end) in enumerate(bounds):
            # The range also covers the pairs of all later steps: fold those in.
            if sides == 2 and step:
                values[first - 1] = largest[step - 1, part]
                first -= 1
            values[first:end].max(axis=0, out=largest[step, part])
    reached = np.count_nonzero(largest >= z.astype(np.float32)[:, None], axis=1)
    return np.asarray((reached + 1) / (draws + 1))


@lru_cache(maxsize=32)
def _pairs(k: int) -> tuple[Ints, Ints]:
    return np.tril_indices(k, -1)


@lru_cache(maxsize=8)
def _normals(k: int, draws: int, seed: int) -> NDArray[np.float32]:
    """Kept, because every group of a job uses the same seed."""
    return np.random.default_rng(seed).standard_normal((k, draws), dtype=np.float32)
