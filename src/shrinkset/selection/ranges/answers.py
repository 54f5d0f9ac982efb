"""A question at its points, its answer, and the comparison of two answers."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from shrinkset.arrays import Columns, Floats
from shrinkset.laws.families.law import quietly
from shrinkset.selection.ranges.profile import (
    OUTWARD,
)
from shrinkset.selection.ranges.questions import Question

SIDES = ("both", "lower", "upper")
RANKS, TAIL, BOUND = "order statistics", "Pareto tail", "bound"


@dataclass(frozen=True, eq=False)
class Query:
    question: Question
    points: Floats
    """What each answer is for: a probability, a value or a limit."""
    level: float
    side: str = "both"
    ratio: bool = False
    """Whether two answers are compared by their ratio, and not their difference."""

    @property
    def z(self) -> float:
        """How many standard errors each end lies out."""
        chance = (1 - self.level) / (2 if self.side == "both" else 1)
        return float(max(-ndtri(chance), 0.0))

    def combine(self, first: Floats, *second: Floats) -> Floats:
        if not second:
            return first
        return np.asarray(first / second[0] if self.ratio else first - second[0])


@dataclass(frozen=True, eq=False)
class Answer:
    """Arrays have the points on their last axis."""

    estimate: Floats
    best: Floats
    average: Floats
    ends: Floats
    sources: NDArray[np.object_]
    """What sets each end."""
    possible: Floats
    centre: Floats
    """The middle of the evidence: the data's own value, as far as they speak."""
    step: float
    """Between the values that the answer can take, if they lie on a grid."""
    basis: frozenset[str]
    """Which of these hold: the range rests on the 'order' of the values, on rows that
    are 'near' the covariates, or on the 'families'; some values are 'censored' or
    'inexact'; it reaches 'beyond' the data, or 'far' from their covariates; the data
    give a limit 'alone'; the estimate follows the 'data'."""
    rivals: tuple[str, ...]
    """The families whose regions were searched."""
    infinite: tuple[str, ...]
    """Those that the estimate leaves out, since they give no finite answer."""

    def columns(self, side: str) -> Columns:
        ends, sources = self.ends.copy(), self.sources.copy()
        if side != "both":
            unasked = int(side == "lower")
            ends[unasked], sources[unasked] = self.possible[unasked], ""
        return {
            "estimate": self.estimate,
            "best": self.best,
            "average": self.average,
            "lower": ends[0],
            "upper": ends[1],
            "lower_family": sources[0],
            "upper_family": sources[1],
        }


@quietly
def contrast(query: Query, first: Answer, second: Answer) -> Answer:
    """Of two independent answers, with variances recovered from their ends (MOVER)."""
    forward, back = (np.log, np.exp) if query.ratio else (np.positive, np.positive)
    one, other = forward(first.ends), forward(second.ends)[::-1]
    centres = forward(first.centre), forward(second.centre)
    # An end on a grid stands for the half step beyond it.
    cells = [forward(own.ends + OUTWARD * own.step / 2) for own in (first, second)]
    reach = np.hypot(cells[0] - centres[0], cells[1][::-1] - centres[1])
    # Without a finite centre, each end of one is set against the other's far end.
    ends = np.fmin(OUTWARD * (centres[0] - centres[1]) + reach, OUTWARD * (one - other))
    ends = np.where(np.isfinite(centres).all(axis=0), ends, OUTWARD * (one - other))
    ends = back(OUTWARD * np.fmin(ends, np.inf))
    if query.ratio:
        signed = (first.ends[0] < 0) | (second.ends[0] < 0)
        ends = np.where(signed, OUTWARD * np.inf, ends)
    estimate, best, average, centre = (
        query.combine(getattr(first, name), getattr(second, name))
        for name in ("estimate", "best", "average", "centre")
    )
    return Answer(
        estimate,
        best,
        average.clip(*ends),
        OUTWARD * np.fmax(OUTWARD * ends, OUTWARD * estimate),
        np.where(first.sources == RANKS, second.sources[::-1], first.sources),
        OUTWARD * np.inf + 0 * query.points.clip(0, 1),
        centre,
        0.0,
        first.basis | second.basis,
        tuple(dict.fromkeys(first.rivals + second.rivals)),
        tuple(dict.fromkeys(first.infinite + second.infinite)),
    )
