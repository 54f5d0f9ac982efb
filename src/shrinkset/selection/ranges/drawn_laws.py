"""Laws that a sample could have come from, drawn without any family.

The share beyond each value is a product of betas, as in `ranks`, and what lies past
the first and the last follows a draw of the Pareto tail.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from shrinkset.arrays import Floats
from shrinkset.selection.ranges.any_law import AnyLaw
from shrinkset.selection.ranges.tail import TailPosterior

DRAWS = 2_000
MOST_STEPS = 400
LEAN = 0.25
"""The mass between two neighbouring values may lie anywhere between them. A lower
limit puts it this share of the way up, and an upper limit as far down."""
EDGES = np.r_[0, np.geomspace(0.05, 40, 48)]
"""A tail is cut into pieces where minus the log of its share reaches these."""
PIECES = -np.diff(np.exp(-EDGES))
DEPTHS = -np.diff((1 + EDGES) * np.exp(-EDGES)) / PIECES


@dataclass(frozen=True, eq=False)
class DrawnLaws:
    """Each law is a row of masses, for ascending values."""

    low: Floats
    """The values below the data, (draws, atoms)."""
    body: Floats
    """Those within them, the same in every law, (2, atoms): leaning down, and up."""
    high: Floats
    masses: Floats

    @classmethod
    def of(cls, law: AnyLaw, seed: int) -> DrawnLaws:
        ranks, rng = law.ranks, np.random.default_rng(seed)
        size = ranks.below + ranks.above
        left = ranks.above / size
        odds = np.log(size.max()) * np.linspace(-1, 1, MOST_STEPS)
        marks = (-left).searchsorted(-expit(odds)).clip(max=len(left) - 1)
        knots = np.unique(np.r_[0, marks, len(left) - 1])
        knots = knots[np.diff(left[knots], prepend=1.0) < -1e-15]
        # The factors between knots are independent, so their moments divide out.
        logs = np.log(left), np.log1p(ranks.below / ranks.above / (size + 1))
        mean, excess = (np.diff(a[knots], prepend=0.0) for a in logs)
        count = np.expm1(-mean) / np.expm1(np.maximum(excess, 1e-300)) - 1
        count = np.maximum(count, 1e-3)
        stays, falls = count * np.exp(mean), -count * np.expm1(mean)
        # One value's factor has a shape of 1, and just below that draws are far slower.
        falls[np.abs(falls - 1) < 1e-6] = 1.0
        factors = rng.beta(stays, falls, (DRAWS, len(knots)))
        above = factors.cumprod(axis=1)
        masses = np.hstack(
            [
                (1 - above[:, :1]) * PIECES[::-1],
                -np.diff(above, axis=1),
                above[:, -1:] * PIECES,
            ]
        )
        x, falls = ranks.values, -np.diff(left)
        low = -_tail(law.lower_tail, -x[0], rng)[:, ::-1]
        high, sides = _tail(law.upper_tail, x[-1], rng), []
        for lean in (LEAN, 1 - LEAN):
            sums = np.r_[0, (falls * (x[:-1] - x[0] + lean * np.diff(x))).cumsum()]
            sides.append(x[0] + np.diff(sums[knots]) / -np.diff(left[knots]))
        return cls(low, np.array(sides), high, masses)

    def means(self, beyond: float, limit: float) -> Floats:
        """Of min(X, limit) over the quantiles above `beyond`, (2, draws)."""
        kept = self.masses
        if beyond:
            kept = np.clip(kept.cumsum(axis=1) - beyond, 0, kept)
        low, body, high = np.split(kept, [len(PIECES), -len(PIECES)], axis=1)
        total = np.minimum(self.body, limit) @ body.T
        total += np.vecdot(np.minimum(self.low, limit), low)
        total += np.vecdot(np.minimum(self.high, limit), high)
        return np.asarray(total / kept.sum(axis=1))


def unseen(law: AnyLaw, beyond: float, limit: float) -> float:
    """How far such a mean rests on what lies past the last value, from 0 to 1."""
    ranks = law.ranks
    first, last = ranks.values[[0, -1]]
    if min(limit, law.bounds[1]) <= last:
        return 0.0
    past = ranks.above[-1] / (ranks.above[-1] + ranks.below[-1]) / (1 - beyond)
    # Each row that outlasted the last value is a further sign of an unseen tail.
    past *= 1 + (law.rows.weight - law.rows.events)[law.rows.end >= last].sum()
    past = 1.0 if law.upper_tail is None else past
    return float(min(past * (1 - (last - first) / (limit - first)), 1.0))


def _tail(tail: TailPosterior | None, last: float, rng: np.random.Generator) -> Floats:
    if tail is None:
        return np.full((DRAWS, len(DEPTHS)), last)
    return tail.draw(rng, DRAWS, DEPTHS)
