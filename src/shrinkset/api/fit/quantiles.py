"""What `quantile` takes and returns."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from shrinkset.api.listing import Listing
from shrinkset.arrays import Floats
from shrinkset.errors import InputError

MOST_QUANTILES = 1_000


@dataclass(frozen=True, eq=False, repr=False)
class Quantiles(Listing):
    """`q`, `best`, `average`, `lower` and `upper`: numbers if `q` was one number."""

    _single: bool = False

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
