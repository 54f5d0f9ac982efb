"""Coverage measured on simulated tables."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from shrinkset.api.listing import Listing
from shrinkset.api.shrink.analysis import Analysis
from shrinkset.api.shrink.methods import NORMAL_PRIOR, rival
from shrinkset.errors import InputError
from shrinkset.shrinkage.intervals.table import INTERVALS
from shrinkset.shrinkage.method import KNOWN
from shrinkset.shrinkage.posteriors.shaped import ShapedSolution
from shrinkset.shrinkage.posteriors.solution import Solution
from shrinkset.shrinkage.posteriors.updated import Updated
from shrinkset.shrinkage.simulation import replicate, tally

SIMULATED_UNITS = 100_000
FEWEST_TABLES, USUAL_TABLES, MOST_TABLES = 10, 2_000, 1_000_000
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


def _usual_intervals(analysis: Analysis, solution: Solution) -> tuple[str, ...]:
    method = analysis.method
    if isinstance(solution, Updated):
        return "calibrated", "direct"
    if analysis.reader.kind.name != "estimates":
        return method.interval, "calibrated", "score", "naive", "direct"
    if isinstance(solution, ShapedSolution):
        return "calibrated", NORMAL_PRIOR, "robust", "direct"
    if method.estimator == KNOWN:
        return "calibrated", "direct"
    rivals = ("calibrated", "hierarchical", "morris", "mse", "naive", "direct")
    return method.interval, *rivals


def check(
    analysis: Analysis,
    solution: Solution,
    intervals: str | Sequence[str] | None,
    tables: int | None,
    seed: int,
) -> Listing:
    table, own = analysis.task.evidence, analysis.method
    usual = _usual_intervals(analysis, solution)
    names = interval_names(usual if intervals is None else intervals)
    if analysis.facts and analysis.facts.model.topic == "normal":
        own = replace(own, prior="normal")
    of_totals = analysis.reader.kind.name != "estimates"
    methods = {
        name: own if name == "direct" else rival(own, name, table, of_totals=of_totals)
        for name in names
    }
    slow = any(
        INTERVALS[method.interval].refits or method.prior not in ("normal", "conjugate")
        for method in methods.values()
    )
    tables = count_tables(tables, len(table.design), slow=slow)
    rng = np.random.default_rng(seed)
    batches = replicate(solution.population, table, methods, tables, rng)
    found = tally(batches, names, tables)
    # The spread between few tables can be zero by luck; independent units give a floor.
    units = tables * len(table.design)
    floor = np.sqrt(own.level * (1 - own.level) / units)
    short = found["coverage"] + 3 * np.maximum(found["coverage_se"], floor) < own.level
    verdict = np.where(short, "falls short", "covers").astype(object)
    words = (
        f"{tables:,} tables were simulated with your units' precisions and covariates "
        "and the fitted prior, and each was analysed afresh. Coverage is the share of "
        "true values inside their intervals; relative_length compares with the direct "
        "interval. This tests the methods if the fitted prior is right, not the prior."
    )
    return Listing(
        f"How {own.level * 100:g}% intervals cover for data like yours",
        (words,),
        {"interval": np.array(names, dtype=object), **found, "verdict": verdict},
        analysis.task.inputs.backend,
    )


def interval_names(intervals: str | Sequence[str]) -> list[str]:
    several = isinstance(intervals, Iterable) and not isinstance(intervals, str)
    given = intervals if several else str(intervals).split(",")
    names = [str(name).strip().lower().replace("_", "-") for name in given]
    if not names:
        raise InputError("No interval was named. Name at least one.")
    return list(dict.fromkeys(names))
