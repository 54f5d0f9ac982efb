"""Coverage measured on simulated tables."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import bdtr, ndtr, ndtri

from shrinkset.api.listing import Listing
from shrinkset.api.shrink.analysis import Analysis
from shrinkset.api.shrink.methods import NORMAL_PRIOR, rival
from shrinkset.api.shrink.pooling import pooled_halves
from shrinkset.arrays import Bools
from shrinkset.errors import InputError
from shrinkset.shrinkage.intervals.table import INTERVALS
from shrinkset.shrinkage.likelihoods.base import Likelihood
from shrinkset.shrinkage.method import KNOWN
from shrinkset.shrinkage.posteriors.hedged import Hedged
from shrinkset.shrinkage.posteriors.shaped import ShapedSolution
from shrinkset.shrinkage.posteriors.solution import Solution
from shrinkset.shrinkage.posteriors.updated import Updated
from shrinkset.shrinkage.simulation import Replications, replicate, tally
from shrinkset.shrinkage.surprise import hold_out

SIMULATED_UNITS = 100_000
FEWEST_TABLES, USUAL_TABLES, MOST_TABLES = 10, 2_000, 1_000_000
SLOW_TABLES = 100
# Coverage falls short if it is this many standard errors below the level.
ERRORS = 3
HELD_OUT = (
    "The held-out rows test the model itself. Your own data were split at random, and "
    "one half was shrunk. Coverage is the share of units whose other half lay where "
    "that predicted: among all, and among the highest and lowest tenths."
)
NOT_HELD_OUT = (
    "With raw rows or counts, the model itself would be tested too, by splitting them."
)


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
    if isinstance(solution, ShapedSolution | Hedged):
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
    held = partial(_held_out, analysis, rng) if intervals is None else None
    return verdicts(analysis, batches, names, tables, held)


def verdicts(
    analysis: Analysis,
    batches: Iterable[Replications],
    names: list[str],
    tables: int,
    held_out: Callable[[], dict[str, Bools]] | None = None,
) -> Listing:
    table, own = analysis.task.evidence, analysis.method
    found = tally(batches, names, tables)
    # The spread between few tables can be zero by luck; independent units give a floor.
    floor = np.sqrt(own.level * (1 - own.level) / (tables * len(table.design)))
    doubt = np.maximum(found["coverage_se"], floor)
    held = held_out() if held_out else {}
    for name, hits in held.items():
        se = np.sqrt(own.level * (1 - own.level) / len(hits))
        row = zip(found.items(), (hits.mean(), se, np.nan), strict=True)
        found = {key: np.append(column, value) for (key, column), value in row}
        # Few units miss too seldom for a normal approximation.
        short = bdtr(hits.sum(), len(hits), own.level) < ndtr(-ERRORS)
        names, doubt = [*names, name], np.append(doubt, 0 if short else np.inf)
    short = found["coverage"] + ERRORS * doubt < own.level
    verdict = np.where(short, "falls short", "covers").astype(object)
    words = (
        f"{tables:,} tables were simulated with your units' precisions and covariates "
        "and the fitted prior, and each was analysed afresh. Coverage is the share of "
        "true values inside their intervals; relative_length compares with the direct "
        "interval. This tests the methods if the fitted prior is right, not the prior."
    )
    return Listing(
        f"How {own.level * 100:g}% intervals cover for data like yours",
        (words, HELD_OUT if held else NOT_HELD_OUT)[: 1 + bool(held_out)],
        {"interval": np.array(names, dtype=object), **found, "verdict": verdict},
        analysis.task.inputs.backend,
    )


def _held_out(analysis: Analysis, rng: np.random.Generator) -> dict[str, Bools]:
    """Whether each unit's second half lay in the first half's prediction interval."""
    task, scored = analysis.task, None
    for first, second in _splits(analysis, rng):
        with suppress(np.linalg.LinAlgError):  # A half may leave a category empty.
            table = task.evidence._replace(likelihood=first)
            scored = scored or hold_out(table, second, analysis.method)
    if scored is None:
        return {}
    hits = np.abs(scored.score[np.argsort(scored.estimate)]) < ndtri(
        analysis.method.tails[1]
    )
    tenth = max(len(hits) // 10, 1)
    return {
        "held-out": hits,
        "held-out extremes": np.append(hits[:tenth], hits[-tenth:]),
    }


def _splits(
    analysis: Analysis, rng: np.random.Generator
) -> Iterator[tuple[Likelihood, Likelihood]]:
    """By rows where units were pooled from several, and else by trials or events."""
    task = analysis.task
    rows = task.select(np.arange(task.inputs.rows.count))
    with suppress(InputError):  # A half may have too few rows to show their spread.
        if halves := pooled_halves(task.inputs):
            first, second = (analysis.reader.observe(h).likelihood for h in halves)
            yield first.take(rows), second.take(rows)
    if (parts := task.evidence.likelihood.halves(rng)) is not None:
        yield parts


def interval_names(intervals: str | Sequence[str]) -> list[str]:
    several = isinstance(intervals, Iterable) and not isinstance(intervals, str)
    given = intervals if several else str(intervals).split(",")
    names = [str(name).strip().lower().replace("_", "-") for name in given]
    if not names:
        raise InputError("No interval was named. Name at least one.")
    return list(dict.fromkeys(names))
