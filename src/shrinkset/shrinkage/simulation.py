"""Tables simulated like a given one, and how intervals cover in them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from shrinkset.arrays import Floats, Ints
from shrinkset.laws.law import Law
from shrinkset.numerics.batches import blocks
from shrinkset.progress import progress
from shrinkset.shrinkage.likelihoods.base import Evidence
from shrinkset.shrinkage.method import Method
from shrinkset.shrinkage.solution import Solution
from shrinkset.shrinkage.solve import solve


class Replications(NamedTuple):
    """Simulated tables, shape (tables, units), each refitted from scratch."""

    truth: Floats
    limits: Mapping[str, tuple[Floats, Floats]]
    """Lower and upper limits, by the interval's name."""


def replicate(
    population: Callable[[np.random.Generator], Law],
    table: Evidence,
    methods: Mapping[str, Method],
    count: int,
    rng: np.random.Generator,
) -> Iterator[Replications]:
    """Draw true values and data for the table's units, and apply each method."""
    order = _canonical_order(table)
    table, level = table.take(order), next(iter(methods.values())).level
    # A known value has nothing to cover.
    uncounted = np.where(table.likelihood.known, np.nan, 0)
    for block in blocks(count, len(order), least=1):
        draws = range(block.start, block.stop)
        truth = np.vstack([population(rng).take(order).draw(rng, 1) for _ in draws])
        tables = [
            Evidence(table.likelihood.simulate(own, rng), table.design) for own in truth
        ]
        direct = np.array([own.likelihood.unaided(level)[1:3] for own in tables])
        limits = {"direct": (direct[:, 0], direct[:, 1])}
        for name, method in methods.items():
            if name == "direct" and table.likelihood.present.all():
                continue
            ends = direct.copy()
            for i, outcome in enumerate(solve(tables, method)):
                if isinstance(outcome, Solution):
                    ends[i] = outcome.units()[1:3]
            if name == "direct":
                # A unit with no data has no direct interval, and keeps its prediction.
                ends = np.where(table.likelihood.present, direct, ends)
            limits[name] = ends[:, 0], ends[:, 1]
        yield Replications(truth + uncounted, limits)


def _canonical_order(table: Evidence) -> Ints:
    """Random numbers go to units in an order that the rows' order does not change."""
    y, se = table.likelihood.working()
    return np.lexsort([*np.round(table.design.matrix.T, 6), y, se])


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
