"""Coverage measured on simulated tables."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from shrinkset.api.listing import Listing
from shrinkset.arrays import Floats
from shrinkset.errors import InputError
from shrinkset.progress import progress
from shrinkset.shrinkage.model import Replications

if TYPE_CHECKING:
    from shrinkset.shrinkage.result import ShrinkResult

SIMULATED_UNITS = 100_000
FEWEST_TABLES, USUAL_TABLES, MOST_TABLES = 10, 2_000, 1_000_000
REFITTING = ("bootstrap", "carlin")
SLOW_TABLES = 100


def count_tables(tables: int | None, units: int, *, slow: bool) -> int:
    """By default, enough for a standard error of a few thousandths."""
    if tables is None:
        most = SLOW_TABLES if slow else USUAL_TABLES
        return int(np.clip(SIMULATED_UNITS // units, FEWEST_TABLES, most))
    if not isinstance(tables, int | np.integer) or not 2 <= tables <= MOST_TABLES:
        raise InputError(
            f"tables is {tables!r}. Give a whole number from 2 to {MOST_TABLES:,}."
        )
    return int(tables)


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
            counted = np.isfinite(truth)
            for name, found in zip(intervals, shares, strict=True):
                lower, upper = limits[name]
                hits = (lower <= truth) & (truth <= upper)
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


def check(
    result: ShrinkResult,
    intervals: str | Sequence[str] | None,
    tables: int | None,
    seed: int,
) -> Listing:
    model = result.require_model("to simulate from")
    names = interval_names(model.check_intervals() if intervals is None else intervals)
    chosen_by_data = bool(result.fitted_prior and result.fitted_prior.rivals)
    slow = chosen_by_data or any(name.startswith(REFITTING) for name in names)
    tables = count_tables(tables, len(result.task.design.matrix), slow=slow)
    needed = list(dict.fromkeys([*names, "direct"]))
    batches = model.replicate(needed, tables, np.random.default_rng(seed))
    found = tally(batches, names, tables)
    # The spread between few tables can be zero by luck; independent units give a floor.
    units = tables * len(result.task.design.matrix)
    floor = np.sqrt(result.level * (1 - result.level) / units)
    short = (
        found["coverage"] + 3 * np.maximum(found["coverage_se"], floor) < result.level
    )
    verdict = np.where(short, "falls short", "covers").astype(object)
    words = (
        f"{tables:,} tables were simulated with your units' precisions and covariates "
        "and the fitted prior, and each was analysed afresh. Coverage is the share of "
        "true values inside their intervals; relative_length compares with the direct "
        "interval. This tests the methods if the fitted prior is right, not the prior."
    )
    return Listing(
        f"How {result.level * 100:g}% intervals cover for data like yours",
        (words,),
        {"interval": np.array(names, dtype=object), **found, "verdict": verdict},
        result._backend,
    )


def interval_names(intervals: str | Sequence[str]) -> list[str]:
    several = isinstance(intervals, Iterable) and not isinstance(intervals, str)
    given = intervals if several else str(intervals).split(",")
    names = [str(name).strip().lower().replace("_", "-") for name in given]
    if not names:
        raise InputError("No interval was named. Name at least one.")
    return list(dict.fromkeys(names))
