"""What `quantile` takes and returns."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shrinkset.api.fit.observations import Observations
from shrinkset.api.listing import Listing
from shrinkset.api.result import Summary
from shrinkset.arrays import Floats
from shrinkset.errors import InputError
from shrinkset.selection.fitting.scoreboard import FitSettings
from shrinkset.selection.ranges.quantiles import QuantileQuery

MOST_QUANTILES = 1_000


@dataclass(frozen=True, eq=False, repr=False)
class Quantiles(Listing):
    """`q`, `best`, `average`, `lower` and `upper`: numbers if `q` was one number."""

    _single: bool = False
    _notes: tuple[str, ...] = ()

    def summary(self) -> Summary:
        return replace(super().summary(), notes=self._notes)

    def __getattr__(self, name: str) -> Any:
        values = super().__getattr__(name)
        return values.item() if self._single else values


def check_probabilities(q: Any) -> Floats:
    try:
        levels = np.array(q, dtype=float, ndmin=1)
    except (TypeError, ValueError):
        levels = np.array([np.nan])
    if levels.ndim > 1 or not ((levels > 0) & (levels < 1)).all():
        raise InputError(
            "Each quantile must be given as a number between 0 and 1. For the value "
            "that is passed once in 100 observations, write 0.99."
        )
    if not 0 < len(levels) <= MOST_QUANTILES:
        raise InputError(f"Ask for 1 to {MOST_QUANTILES:,} quantiles at a time.")
    return levels


def asked_of(settings: FitSettings) -> QuantileQuery:
    """The quantiles that `fit` itself was asked for."""
    return QuantileQuery(np.array(settings.quantiles), settings.level, settings.side)


def require_possible(data: Observations, bounds: tuple[float, float] | None) -> None:
    if bounds is None:
        return
    x, upper = data.sample.x, data.sample.upper
    outside = (((x if upper is None else upper) < bounds[0]) | (x > bounds[1]))[0]
    if outside.any():
        raise data.rows.error(
            data.name,
            outside,
            f"the value lies outside the bounds, {bounds[0]:g} to {bounds[1]:g}",
            "Correct the value, or widen the bounds.",
        )
