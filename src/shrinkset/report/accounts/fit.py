"""A fit in words: for a reader who is no statistician, and for a paper."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from shrinkset.api.sets import listed
from shrinkset.arrays import Columns
from shrinkset.selection.fitting.sample import Sample
from shrinkset.selection.fitting.scoreboard import Settings
from shrinkset.selection.ranges.quantiles import NO_LIMIT

if TYPE_CHECKING:
    from shrinkset.api.fit.result import FitResult

PENALTY_TITLES = {
    "tic": "Takeuchi's criterion, tr(J⁻¹I)",
    "aic": "Akaike's criterion",
    "aicc": "Akaike's criterion, corrected for small samples",
    "bic": "Schwarz's criterion",
    "none": "nothing",
    "cv": "cross-validation",
    "eic": "the bootstrap estimate of its bias",
}


def describe_params(params: Mapping[str, float]) -> str:
    """For a table cell, with the digits that a later computation needs."""
    return "; ".join(f"{name}={value:.12g}" for name, value in params.items())


def _figure(value: float, result: FitResult) -> str:
    """Five digits, or more for a value among data that lie far from zero."""
    axis = result.fits[result.best].axis
    centre, spread = float(axis.centre[0, 0]), float(axis.spread[0, 0])
    among_data = abs(value - centre) < abs(centre) / 10 and spread > 0
    needed = 3 + np.ceil(np.log10(abs(centre) / spread)) if among_data else 0
    return f"{value:.{int(np.clip(needed, 5, 16))}g}"


def describe_scores(result: FitResult) -> tuple[str, ...]:
    """What was fitted, which fit is best, and which are admissible."""
    best, penalty = result[result.best], result.rivals.penalty_name
    values = listed([f"{k} {_figure(v, result)}" for k, v in best.params.items()])
    named = f"{best.name}, with {values}" if values else best.name
    assumed = describe_sample(result.sample, result.rivals.block_length)
    if len(result) == 1:
        return (f"The distribution is {named}. {assumed}",)
    if penalty == "none":
        scored = "how closely it follows these values, with no penalty for flexibility"
    else:
        scored = (
            "how well it should predict new values: how closely it follows these "
            f"ones (loglik), less a penalty for its flexibility ({penalty})"
        )
    admissible = result.admissible
    others = (
        f"Only {best.name} is admissible: no other family follows"
        if len(admissible) == 1
        else f"Admissible are {listed(admissible)}: each follows"
    )
    return (
        f"The best fit is {named}. {assumed}",
        f"A family's score says {scored}. Higher is better. {others} these values as "
        "closely as the best is expected to follow new ones (the threshold, "
        f"{result.threshold:.5g} per value). That rule makes no allowance for chance.",
    )


def describe_sample(sample: Sample, block_length: int | None) -> str:
    """What was assumed of the rows."""
    draws = (
        "draws, dependent on their neighbours," if block_length else "independent draws"
    )
    said = [f"The values were taken as {draws} from one distribution."]
    if sample.upper is not None:
        above, below = np.isposinf(sample.upper), np.isneginf(sample.x)
        kinds = {
            "above a value": above,
            "below a value": below,
            "in an interval": (sample.upper > sample.x) & ~above & ~below,
        }
        counts = {kind: sample.counts[rows].sum() for kind, rows in kinds.items()}
        parts = [f"{count:,.0f} {kind}" for kind, count in counts.items() if count]
        said.append(
            f"Some are censored, known only to lie in a range ({listed(parts)}), for "
            "reasons taken to be unrelated to their size."
        )
    if sample.low is not None and sample.high is not None:
        limits = {"below": np.unique(sample.low), "above": np.unique(sample.high)}
        sides = [
            f"{side} {limit[0]:.6g}" if len(limit) == 1 else f"{side} their row's limit"
            for side, limit in limits.items()
            if np.isfinite(limit).any()
        ]
        said.append(
            f"Values {' or '.join(sides)} would have gone unrecorded (truncation); "
            "the parameters describe all values, recorded or not."
        )
    return " ".join(said)


def describe_quantiles(table: Columns, result: FitResult) -> str:
    rows = zip(*(table[k] for k in ("q", "best", "lower", "upper")), strict=True)
    values = "recorded values" if result.limits else "values"
    said = (
        f"{100 * q:.10g}% of {values} lie at or below {_figure(best, result)} "
        f"(range {_figure(lower, result)} to {_figure(upper, result)})"
        for q, best, lower, upper in rows
    )
    endless = np.isinf([table["lower"], table["upper"]]).any()
    return (
        f"By the best fit, {'; '.join(said)}. The {100 * result.level:g}% range "
        "allows for both sampling error and the choice of family."
        + (f" {NO_LIMIT}" if endless else "")
    )


def describe_fitting(result: FitResult, settings: Settings) -> str:
    """How the families were fitted and penalised, for a paper."""
    rivals, sample = result.rivals, result.sample
    fitted = [
        name for name, free in zip(rivals.names, rivals.fitted, strict=True) if free
    ]
    if not fitted:
        return ""
    allowed = [
        word
        for word, present in (("censoring", sample.upper), ("truncation", sample.low))
        if present is not None
    ]
    penalty = PENALTY_TITLES[settings.penalty]
    if plan := settings.resampling:
        count = plan.count(rivals.n)
        if plan.method == "eic":
            penalty += f" ({count:,} resamples)"
        elif plan.train is None:
            penalty += f" ({count:,} folds)"
        else:
            penalty += f" ({count:,} random splits, fitting to {plan.train:,} values)"
    return (
        f"We fitted {listed(fitted)} to {result.column} by maximum likelihood"
        f"{', allowing for ' + listed(allowed) if allowed else ''}, and penalised each "
        f"log-likelihood by {penalty}. Where a likelihood was unbounded we took its "
        "highest interior maximum, or left the family out."
    )
