"""How surprising units' data are, if their true values follow a given law."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from shrinkset.arrays import Floats, Ints
from shrinkset.laws.law import Law
from shrinkset.numerics.batches import blocks
from shrinkset.shrinkage.likelihoods.base import Evidence, Likelihood
from shrinkset.shrinkage.solution import Outcome, Solution

# Steps of a third of an SD leave the normal scores within 0.03 out to 4.
POINTS = ndtr(np.linspace(-5, 5, 31)).tolist()
# More units add nothing that a plot or a share of hits could show.
MOST_SCORED = 20_000


def normal_scores(law: Law, likelihood: Likelihood) -> Floats:
    """Standard normal if the law and the likelihood are right. All units have data."""
    scores = np.empty(len(law))
    for block in blocks(len(law), 2 * len(POINTS)):
        own, data = law.take(block), likelihood.take(block)
        direct = data.direct().quantiles(POINTS)
        points = np.sort(np.vstack([own.quantiles(POINTS), direct]), axis=0)
        ends = np.zeros((1, points.shape[1]))
        mass = np.diff(np.vstack([ends, own.cdf(points), ends + 1]), axis=0)
        middle = np.vstack([points[:1], (points[1:] + points[:-1]) / 2, points[-1:]])
        chance = (mass * data.tail(middle)).sum(axis=0)
        scores[block] = ndtri(np.clip(chance, 1e-12, 1 - 1e-12))
    return scores


class HeldOut(NamedTuple):
    """For each unit that has data in both halves."""

    estimate: Floats
    """From the first half."""
    score: Floats
    """Of the second."""


def hold_out(
    first: Likelihood,
    second: Likelihood,
    solve: Callable[[Likelihood], Outcome],
    needed: int,
) -> HeldOut | None:
    """Shrink one half of the data, and score the other. None if there is too little."""
    units = np.flatnonzero(first.present & second.present)
    if not len(units) or first.present.sum() < needed:
        return None
    if not isinstance(solution := solve(first), Solution):
        return None
    units = units[:: -(-len(units) // MOST_SCORED)]
    law = solution.law().take(units)
    return HeldOut(law.mean(), normal_scores(law, second.take(units)))


def residual_scores(solution: Solution, table: Evidence) -> tuple[Ints, Floats]:
    """Units from all along the residuals, and their scores under the fitted prior."""
    residual = solution.residuals()
    units = np.argsort(residual)[: np.count_nonzero(~np.isnan(residual))]
    units = units[
        np.linspace(0, len(units) - 1, min(len(units), MOST_SCORED), dtype=int)
    ]
    if (law := solution.before()) is None:
        return units, residual[units]
    return units, normal_scores(law.take(units), table.likelihood.take(units))
