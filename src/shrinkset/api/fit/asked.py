"""The questions that can be put to a fit: their checks, and their answers' form."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from shrinkset.api.fit.covariates import Regressors, point_at
from shrinkset.api.listing import Listing
from shrinkset.api.result import Summary
from shrinkset.arrays import Columns, Floats
from shrinkset.errors import InputError
from shrinkset.selection.ranges.answers import Query
from shrinkset.selection.ranges.means import MeanQuery, TailMeanQuery
from shrinkset.selection.ranges.probabilities import AboveQuery, BelowQuery
from shrinkset.selection.ranges.quantiles import QuantileQuery

MOST_POINTS = 1_000
RAREST_TAIL = 1e-6
KINDS: Mapping[str, tuple[type[Query], str, str]] = {
    "quantile": (QuantileQuery, "q", "q"),
    "return_level": (QuantileQuery, "years", "return_level_"),
    "probability_below": (BelowQuery, "value", "below_"),
    "probability_above": (AboveQuery, "value", "above_"),
    "mean": (MeanQuery, "limit", "mean_to_"),
    "tail_mean": (TailMeanQuery, "q", "tail_mean_"),
}
"""Each question's query, what its numbers are called, and how its columns begin."""


@dataclass(frozen=True)
class Asked:
    """One kind of question, in the user's terms."""

    kind: str
    given: tuple[float, ...]
    level: float
    side: str
    truncated: bool = True
    at: Mapping[str, Any] | None = None
    per_year: float = 1.0

    def query(self, regressors: Regressors | None) -> Query:
        points = np.array(self.given)
        if self.kind == "return_level":
            points = 1 - 1 / (points * self.per_year)
        point = point_at(regressors, self.at)
        return KINDS[self.kind][0](points, self.level, self.side, self.truncated, point)

    def labelled(self, answers: Columns) -> Columns:
        return {KINDS[self.kind][1]: np.array(self.given), **answers}

    @property
    def headings(self) -> list[str]:
        """A name for each answer, as a column among others."""
        stem = KINDS[self.kind][2]
        names = (f"{stem}{x:.15g}" for x in self.given)
        return [name.removesuffix("_to_inf") for name in names]


@dataclass(frozen=True, eq=False, repr=False)
class Estimates(Listing):
    """`best`, `average`, `lower` and `upper`: numbers if one number was asked about."""

    _single: bool = False
    _notes: tuple[str, ...] = ()

    def summary(self) -> Summary:
        return replace(super().summary(), notes=self._notes)

    def __getattr__(self, name: str) -> Any:
        values = super().__getattr__(name)
        return values.item() if self._single else values


def check_points(kind: str, given: Any, per_year: Any = 1.0) -> tuple[float, ...]:
    try:
        points: Floats = np.array(given, dtype=float, ndmin=1)
    except (TypeError, ValueError):
        points = np.array([np.nan])
    if not (isinstance(per_year, Real) and 0 < float(per_year) < np.inf):
        raise InputError(
            f"per_year is {per_year!r}, but must be the number of values in a year, "
            "such as 1 for annual maxima."
        )
    low, high, rule = {
        "quantile": (
            0,
            1,
            "Each quantile must be given as a number between 0 and 1. For the value "
            "that is passed once in 100 observations, write 0.99.",
        ),
        "tail_mean": (
            0,
            1 - RAREST_TAIL / 1.001,
            f"tail_mean takes a number between 0 and {1 - RAREST_TAIL}. For the mean "
            "of the largest hundredth, write 0.99.",
        ),
        "return_level": (
            1 / float(per_year),
            1e15 / float(per_year),
            "return_level takes a number of years that holds more than one value, "
            "such as 100. If a year has several values, give per_year.",
        ),
        "mean": (-np.inf, np.nan, "The limit of a mean must be a number."),
    }.get(kind, (-np.inf, np.inf, f"{kind} takes values, each a finite number."))
    if points.ndim > 1 or not ((points > low) & ~(points >= high)).all():
        raise InputError(rule)
    if not 0 < len(points) <= MOST_POINTS:
        name = kind.replace("quantile", "quantiles")
        raise InputError(f"Ask for 1 to {MOST_POINTS:,} {name} at a time.")
    return tuple(points.tolist())
