"""How intervals cover in simulated tables."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from shrinkset.arrays import Floats
from shrinkset.progress import progress


class Replications(NamedTuple):
    """Simulated tables, shape (tables, units), each refitted from scratch."""

    truth: Floats
    limits: Mapping[str, tuple[Floats, Floats]]
    """Lower and upper limits, by the interval's name."""


def tally(
    batches: Iterable[Replications], intervals: Sequence[str], tables: int
) -> dict[str, Floats]:
    """Coverage, its standard error and length, for each interval.

    The batches must also hold the `direct` limits. Units in one table share a
    fitted prior, so the standard error comes from the spread between tables.
    """
    shares: list[list[Floats]] = [[] for _ in intervals]
    lengths: dict[str, Floats] = {}
    with progress("Simulating", tables) as advance:
        for truth, limits in batches:
            for name, found in zip(intervals, shares, strict=True):
                lower, upper = limits[name]
                counted = np.isfinite(truth) & ~np.isnan(lower)
                hits = counted & (lower <= truth) & (truth <= upper)
                found.append(hits.sum(axis=1) / np.maximum(counted.sum(axis=1), 1))
            for name, (lower, upper) in limits.items():
                lengths[name] = lengths.get(name, 0) + (upper - lower).sum(axis=0)
            advance(len(truth))
    by_table = np.array([np.concatenate(found) for found in shares])
    direct = lengths["direct"]
    usable = np.isfinite(direct) & (direct > 0)
    if not usable.any():
        usable, direct = ~usable, np.full_like(direct, np.nan)
    return {
        "coverage": by_table.mean(axis=1),
        "coverage_se": by_table.std(axis=1, ddof=1) / np.sqrt(by_table.shape[1]),
        "relative_length": np.array(
            [np.mean(lengths[name][usable] / direct[usable]) for name in intervals]
        ),
    }
