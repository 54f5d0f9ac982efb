"""The flags of `shrinkset shrink`."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from shrinkset.cli.flags import (
    Bounds,
    Level,
    Names,
    Rng,
    flag,
    section,
)


def _column(help: str) -> Any:
    return flag("COLUMN", help)


@section("Columns (found from their names where that is obvious)", 1)
@dataclass(frozen=True, kw_only=True)
class Measures:
    estimate: Annotated[str | None, _column("One estimate for each unit.")] = None
    se: Annotated[str | None, _column("Its standard error.")] = None
    variance: Annotated[
        str | None,
        _column("Or its variance. With --mean, that of one observation."),
    ] = None
    lower: Annotated[str | None, _column("Or its lower confidence limit.")] = None
    upper: Annotated[str | None, _column("Its upper confidence limit.")] = None
    margin: Annotated[str | None, _column("Or its margin of error.")] = None
    successes: Annotated[str | None, _column("For proportions: successes.")] = None
    trials: Annotated[str | None, _column("For proportions: trials.")] = None
    events: Annotated[str | None, _column("For rates: events.")] = None
    exposure: Annotated[str | None, _column("For rates: the exposure.")] = None
    mean: Annotated[
        str | None, _column("For means: the mean or, with --unit, the values.")
    ] = None
    sd: Annotated[str | None, _column("For means: the observations' SD.")] = None
    n: Annotated[
        str | None,
        flag("NUMBER|COLUMN", "The observations behind each mean or standard error."),
    ] = None
    df: Annotated[
        str | None,
        flag("NUMBER|COLUMN", "Or the error's degrees of freedom; inf if it is exact."),
    ] = None
    unit: Annotated[
        str | None, _column("Pool the rows that have the same value here.")
    ] = None
    id: Annotated[str | None, _column("Names the units.")] = None


@section("Structure", 2)
@dataclass(frozen=True, kw_only=True)
class StructureFlags:
    effects: Annotated[
        Names, flag("A,B", "Further groupings, such as districts or raters.")
    ] = None
    time: Annotated[str | None, _column("Each row's period.")] = None
    neighbours: Annotated[
        Path | None, flag("FILE", "A table of pairs of units that border each other.")
    ] = None
    weights: Annotated[str | None, _column("Each row's weight.")] = None


@section("Model", 2)
@dataclass(frozen=True, kw_only=True)
class ModelFlags:
    covariates: Annotated[Names, flag("A,B", "What the prior mean depends on.")] = None
    categorical: Annotated[Names, flag("A,B", "Covariates that are categories.")] = None
    level: Level = None
    prior: Annotated[
        str | None,
        flag(
            "NAME|FILE",
            "The shape of the true values, such as normal, or a .json file from "
            "--save-prior. Default: auto.",
        ),
    ] = None
    save_prior: Annotated[
        Path | None, flag("PATH", "Write the fitted prior to a .json file.")
    ] = None
    estimator: Annotated[
        str | None, flag("NAME", "Of the prior, such as reml. Default: adjusted.")
    ] = None
    interval: Annotated[
        str | None, flag("NAME", "Such as robust or mse. Default: calibrated.")
    ] = None
    input_level: Annotated[
        float | None,
        flag("P", "The level of --margin, or of --lower and --upper (0.95)."),
    ] = None
    bounds: Bounds = None
    log: Annotated[
        bool, flag(None, "Shrink ratios on the log scale, and report them back.")
    ] = False
    per: Annotated[
        float | None, flag("NUMBER", "Report rates or proportions per this many.")
    ] = None
    family: Annotated[
        str | None,
        flag(
            "NAME",
            "For --mean: normal, poisson, binomial, gamma, negative_binomial or "
            "hyperbolic_secant. Default: auto.",
        ),
    ] = None
    shape: Annotated[float | None, flag("NUMBER", "The family's known shape.")] = None
    prior_mean: Annotated[
        str | None, flag("NUMBER|COLUMN", "The prior's mean, if it is known.")
    ] = None
    prior_variance: Annotated[
        float | None, flag("NUMBER", "The variance between units, if it is known.")
    ] = None
    prior_strength: Annotated[
        float | None, flag("NUMBER", "The same for counts, in observations.")
    ] = None
    d: Annotated[
        float | None, flag("NUMBER", "The constant of the truncated estimator.")
    ] = None
    zero_se: Annotated[
        str | None, flag("missing|known", "What standard errors of zero mean.")
    ] = None
    draws: Annotated[int | None, flag("N", "Refits for a bootstrap interval.")] = None
    rng: Rng = None


@section("Questions", 3)
@dataclass(frozen=True, kw_only=True)
class QuestionFlags:
    probability_above: Annotated[
        str | None,
        flag("NUMBER|COLUMN", "The chance that each true value exceeds this."),
    ] = None
    probability_below: Annotated[
        str | None, flag("NUMBER|COLUMN", "The chance that it is under this.")
    ] = None
    ranks: Annotated[bool, flag(None, "Expected ranks, with intervals.")] = False
    top: Annotated[
        int | None, flag("K", "Ranks, and the chance of being among the first K.")
    ] = None
    lowest: Annotated[bool, flag(None, "Rank the lowest value first.")] = False
    discoveries: Annotated[
        str | None, flag("NUMBER|COLUMN", "List the units that are beyond this value.")
    ] = None
    fdr: Annotated[
        float | None, flag("P", "The list's false discovery rate. Default: 0.05.")
    ] = None
    side: Annotated[
        str | None, flag("above|below", "The side to list. Default: above.")
    ] = None
    overall: Annotated[
        bool,
        flag(
            None,
            "The pooled value, with I², Q, a new unit's interval and a test of "
            "small-study effects.",
        ),
    ] = False
    benchmark: Annotated[
        str | None, _column("Weights; times the estimates, they add up to --total.")
    ] = None
    total: Annotated[
        float | None,
        flag("NUMBER", "For --benchmark. Default: that of the raw values."),
    ] = None
    changes: Annotated[
        bool, flag(None, "Each unit's change since its previous period.")
    ] = False
    forecast: Annotated[bool, flag(None, "Each unit's value in the next period.")] = (
        False
    )
    check: Annotated[
        bool, flag(None, "Simulate how well intervals cover for data like these.")
    ] = False
    intervals: Annotated[Names, flag("A,B", "The intervals to check.")] = None
    tables: Annotated[int | None, flag("N", "How many tables to simulate.")] = None
