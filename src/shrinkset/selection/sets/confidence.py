"""The model confidence set: a p-value for each rival, by stepping down.

This is the procedure of Hansen, Lunde and Nason (2011, Econometrica 79, 453-497).
The maximum is drawn from the normal law with the rivals' covariance, so the cost of
the draws does not grow with the rows, and the order of the rows cannot matter.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri, stdtr

from shrinkset.arrays import Floats, Ints
from shrinkset.numerics.batches import blocks
from shrinkset.numerics.spread import covariance_of_sums
from shrinkset.selection.sets.rivals import Rivals

Singles: TypeAlias = NDArray[np.float32]

STATISTICS = ("range", "max")
DRAWS = 4_000
"""A p-value near 0.05 then has a standard error of 0.0034."""
ROUNDING = 1e-10
"""A variance this small, against those it was computed from, counts as zero."""
TIE = 1e-7
"""Summed log-likelihoods this close are equal, as far as a fit can tell."""


def step_down(
    rivals: Rivals,
    rows: Floats,
    weights: Floats | None,
    statistic: str = "range",
    draws: int = DRAWS,
) -> Floats:
    """For each rival, the p-value of the claim that none is better.

    `rows` holds each rival's log-likelihood of each row.
    """
    score = rivals.loglik - rivals.penalty
    # A model that calls an observed row impossible is ruled out by that row.
    possible = np.flatnonzero(np.isfinite(score))
    p_values = np.zeros(len(score))
    n = rivals.independent(weights)
    if len(possible) < 2 or n <= 1:
        p_values[possible] = 1.0
        return p_values
    rows = rows if len(possible) == len(rows) else rows[possible]
    best, unclustered = int(score[possible].argmax()), None
    # 'tic' measures each fit's optimism in the clusters themselves.
    if rivals.clusters is not None and rivals.penalty_name != "tic":
        unclustered = covariance_of_sums(rows, weights, baseline=best)
    scores = _Scores(
        score[possible],
        rivals.penalty[possible],
        rivals.covariance(rows, weights, best),
        unclustered,
        rivals.losses,
    )
    normals = _normals(len(possible), draws, rivals.seed)
    p_values[possible] = _p_values(scores, n, normals, ranged=statistic == "range")
    return p_values


def student_tail(z: Floats | float, n: float) -> Floats:
    """The chance of a larger ratio, if its variance comes from `n` independent rows."""
    return np.asarray(stdtr(n - 1, -z * np.sqrt((n - 1) / n)))


@dataclass(frozen=True, eq=False)
class _Scores:
    """The rivals' summed scores, and their covariance."""

    score: Floats
    penalty: Floats
    covariance: Floats
    unclustered: Floats | None
    """The covariance if clustered rows were independent, as the penalty assumes."""
    losses: bool

    def ratios(
        self, gaps: Callable[[Floats], Floats], variances: Callable[[Floats], Floats]
    ) -> Floats:
        """Some contrasts of the scores over their standard errors.

        When one rival nests another and both fits nearly coincide, the variance
        vanishes while the penalty does not, and the larger rival would be thrown out
        on no evidence. So the variance is at least the difference in penalty (the
        noise in fitting the extra parameters), and at least half the gap, which keeps
        the ratio below the root of the likelihood-ratio statistic. Both floors are in
        units of log-likelihood, so losses have neither.
        """
        gap, extra = gaps(self.score), gaps(self.penalty)
        variance = variances(self.covariance)
        if self.unclustered is not None:
            # Clusters multiply what a spare parameter gains, as they do a variance.
            effect = variance / np.maximum(variances(self.unclustered), TIE)
            unpaid = np.maximum(effect - 1, 0) * extra
            gap = np.clip(gap - unpaid, np.minimum(gap, 0), np.maximum(gap, 0))
        gap = np.where(abs(gap) > TIE, gap, 0.0)
        floor = np.maximum(np.maximum(abs(gap) / 2, abs(extra)), TIE)
        ratio: Floats = gap / np.sqrt(
            np.maximum(variance, TIE**2 if self.losses else floor)
        )
        return ratio


def _p_values(scores: _Scores, n: float, normals: Singles, *, ranged: bool) -> Floats:
    """The scores are summed over `n` independent rows."""
    (k, draws), covariance = normals.shape, scores.covariance
    order, z = (_eliminate_by_range if ranged else _eliminate_by_max)(scores)
    # The variances are estimates: put each ratio on the normal scale by Student's t.
    tail = student_tail(z, n)

    # One contrast alone, and Bonferroni's sum, bound each p-value exactly.
    left = np.arange(2, k + 1)
    least = np.minimum(tail * (2 if ranged else 1), 1.0)
    p = np.minimum(tail * (left * (left - 1) if ranged else left), 1.0)
    if (unsure := np.flatnonzero((p > 1 / draws) & (p > least))).size:
        inside = order[: unsure[-1] + 2]
        part = covariance[inside][:, inside]
        sums = _root(part) @ normals[: len(inside)]
        largest = (_range_maxima if ranged else _mean_maxima)(sums, part)[unsure]
        observed = -ndtri(tail[unsure, None]).astype(np.float32)
        found = (np.count_nonzero(largest >= observed, axis=1) + 1) / (draws + 1)
        p[unsure] = np.clip(found, least[unsure], p[unsure])

    p_values = np.ones(k)
    p_values[order[1:]] = np.maximum.accumulate(p[::-1])[::-1]
    return p_values


def _eliminate_by_range(scores: _Scores) -> tuple[Ints, Floats]:
    """Rivals from the last survivor back, and the ratio that removed each other one."""
    k = len(scores.score)
    ratio = scores.ratios(lambda values: values - values[:, None], _pair_variances)
    np.fill_diagonal(ratio, -np.inf)
    order, z = np.empty(k, dtype=np.intp), np.empty(k - 1)
    for step in range(k - 1, 0, -1):
        worst, rival = divmod(int(ratio.argmax()), k)
        order[step], order[0], z[step - 1] = worst, rival, ratio[worst, rival]
        ratio[worst] = ratio[:, worst] = -np.inf
    return order, z


def _eliminate_by_max(scores: _Scores) -> tuple[Ints, Floats]:
    """The same, with each rival set against the mean of those still in play."""
    left, order, z = list(range(len(scores.score))), [], []
    while len(left) > 1:
        ratio = scores.ratios(
            lambda values: values[left].mean() - values[left],
            lambda covariance: _variances_about_mean(covariance[np.ix_(left, left)]),
        )
        order.append(left.pop(int(ratio.argmax())))
        z.append(ratio.max())
    return np.array(left + order[::-1]), np.array(z[::-1])


def _pair_variances(covariance: Floats) -> Floats:
    own = covariance.diagonal()
    return np.asarray(own + own[:, None] - 2 * covariance)


def _variances_about_mean(covariance: Floats) -> Floats:
    shared = covariance.mean(axis=0)
    return np.asarray(covariance.diagonal() - 2 * shared + shared.mean())


def _root(covariance: Floats) -> Singles:
    """A square root that is continuous in the data, so rounding cannot move a draw."""
    sd = np.sqrt(covariance.diagonal())
    safe = np.where(sd > TIE, sd, np.inf)
    values, vectors = np.linalg.eigh(covariance / safe / safe[:, None])
    root = vectors * np.sqrt(np.where(values > 1e-13, values, 0.0)) @ vectors.T
    return np.asarray(sd[:, None] * root, dtype=np.float32)


def _reciprocal_sd(variance: Floats, size: Floats) -> Singles:
    """Zero for a contrast that does not vary."""
    varies = variance > ROUNDING * size + TIE**2
    return np.asarray(np.where(varies, variance, np.inf) ** -0.5, dtype=np.float32)


def _range_maxima(sums: Singles, covariance: Floats) -> Singles:
    """In each draw, the largest ratio among the first 2, 3, ... rivals."""
    k, draws = sums.shape
    own = covariance.diagonal()
    scale = _reciprocal_sd(_pair_variances(covariance), own + own[:, None])
    largest = np.zeros((k, draws), dtype=np.float32)
    # Singles take half the room, and only the first rows of a block are in use.
    for some in blocks(draws, k // 4, least=256):
        part, found = sums[:, some], largest[:, some]
        ratios = np.empty_like(part)
        for i in range(1, k):
            np.subtract(part[:i], part[i], out=ratios[:i])
            ratios[:i] *= scale[i, :i, None]
            np.abs(ratios[:i], out=ratios[:i])
            ratios[i] = found[i - 1]
            ratios[: i + 1].max(axis=0, out=found[i])
    return largest[1:]


def _mean_maxima(sums: Singles, covariance: Floats) -> Singles:
    largest = np.empty_like(sums[1:])
    for i in range(2, len(sums) + 1):
        part = covariance[:i, :i]
        scale = _reciprocal_sd(_variances_about_mean(part), part.diagonal())
        ratios = (sums[:i].mean(axis=0) - sums[:i]) * scale[:, None]
        ratios.max(axis=0, out=largest[i - 2])
    return largest


def _normals(k: int, draws: int, seed: int) -> Singles:
    """The usual number is kept, because every group of a job uses the same seed."""
    return (_kept_normals if draws <= DRAWS else _draw_normals)(k, draws, seed)


def _draw_normals(k: int, draws: int, seed: int) -> Singles:
    return np.random.default_rng(seed).standard_normal((k, draws), dtype=np.float32)


_kept_normals = lru_cache(maxsize=8)(_draw_normals)
