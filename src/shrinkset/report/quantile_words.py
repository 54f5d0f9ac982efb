"""What a quantile's range rests on, in words."""

from collections.abc import Iterator

import numpy as np

from shrinkset.api.fit.result import FitResult
from shrinkset.arrays import Columns
from shrinkset.options import listed
from shrinkset.selection.ranges.profile import joint_drops
from shrinkset.selection.ranges.quantiles import QuantileQuery, SampleQuantiles

NO_LIMIT = (
    "An infinite end means that the data set no limit on that side. More data, or "
    "naming only the families that make sense, may give one."
)
NEVER_NEGATIVE = (
    "No value is negative, so no estimate or limit is given below 0. If negative "
    "values are possible, say so with bounds."
)


def range_name(query: QuantileQuery) -> str:
    kind = "range" if query.side == "both" else f"one-sided {query.side} limit"
    return f"{100 * query.level:g}% {kind}"


def basis(result: FitResult, table: Columns, query: QuantileQuery) -> Iterator[str]:
    """Sentences on the range, for those who have just been given its ends."""
    own, contest = SampleQuantiles(result._contest, query), result._contest
    opening = f"Each {range_name(query)} is for that quantile alone, and"
    if own.any_law is None:
        names = contest.names(~np.isnan(joint_drops(contest, query.z, query.level)))
        choice = f"one of {listed(names)}" if len(names) > 1 else names[0]
        yield f"{opening} takes the distribution to be {choice}."
    else:
        censored = own.any_law.rows.events is not own.any_law.rows.weight
        order = "the Kaplan-Meier estimate" if censored else "the order of the values"
        yield f"{opening} rests on {order}, whatever the distribution."
        if own.leans_on_families:
            yield "For what was not recorded exactly, it also rests on the families."
        if own.free[2].any():
            yield (
                "Beyond the data it allows for a Pareto tail and for the families that "
                "fit best, which no test can check."
            )
    asked = [end for end in ("lower", "upper") if query.side in ("both", end)]
    if np.isinf([table[end] for end in asked]).any():
        yield NO_LIMIT


def bound_notes(result: FitResult, table: Columns) -> tuple[str, ...]:
    """That values were taken never to be negative, where it can have mattered."""
    families = result._families
    assumed = families.board.settings.bounds is None and families.bounds[0] == 0
    mattered = table and ((table["q"] < 0.5) | (table["lower"] == 0)).any()
    return (NEVER_NEGATIVE,) if assumed and mattered else ()


def method(result: FitResult) -> str:
    if result._families.board.settings.named:
        return (
            "The range of a quantile spans the families' profile-likelihood intervals, "
            "each with its cut-off lowered by three quarters of that family's gap in "
            "penalised log-likelihood to the best."
        )
    return (
        "The range of a quantile was interpolated between order statistics, or under "
        "censoring from the beta product form of the Kaplan-Meier estimate. Beyond the "
        "data it came from the posterior of a generalised Pareto tail, widened toward "
        "the profile-likelihood intervals of the best families."
    )
