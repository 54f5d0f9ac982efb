"""The answers to a fit's questions, and what their ranges rest on, in words."""

from collections.abc import Iterator, Sequence

import numpy as np

from shrinkset.api.fit.asked import Asked
from shrinkset.api.fit.result import FitResult
from shrinkset.arrays import Columns
from shrinkset.options import listed
from shrinkset.report.naming import values_called
from shrinkset.selection.ranges.answers import Query
from shrinkset.selection.ranges.profile import joint_drops

NAMES = {
    "quantile": ("Quantiles", "quantile"),
    "return_level": ("Return levels", "return level"),
    "probability_below": ("Lower-tail probabilities", "probability"),
    "probability_above": ("Upper-tail probabilities", "probability"),
    "mean": ("The mean", "mean"),
    "tail_mean": ("Tail means", "tail mean"),
}
MOST_FOUND = 4
"""More answers than this are left to the table."""
NO_LIMIT = (
    "An infinite end means that the data set no limit on that side. More data, or "
    "naming only the families that make sense, may give one."
)
NEVER_NEGATIVE = (
    "No value is negative, so no estimate or limit is given below 0. If negative "
    "values are possible, say so with bounds."
)


def range_name(query: Query) -> str:
    kind = "range" if query.side == "both" else f"one-sided {query.side} limit"
    return f"{100 * query.level:g}% {kind}"


def basis(result: FitResult, asked: Asked, table: Columns) -> Iterator[str]:
    """Sentences on the range, for those who have just been given its ends."""
    query, contest = asked.query(result._data.regressors), result._contest
    own = query.put_to(contest)
    opening = f"Each {range_name(query)} is for that answer alone, and"
    if own.any_law is None:
        names = contest.names(~np.isnan(joint_drops(contest, query.z, query.level)))
        choice = f"one of {listed(names)}" if len(names) > 1 else names[0]
        yield f"{opening} takes the distribution to be {choice}."
    else:
        censored = not own.any_law.rows.plain
        order = "the Kaplan-Meier estimate" if censored else "the order of the values"
        yield f"{opening} rests on {order}, whatever the distribution."
        if own.leans_on_families:
            yield "For what was not recorded exactly, it also rests on the families."
        if own.beyond.any():
            yield (
                "Beyond the data it allows for a Pareto tail and for the families that "
                "fit best, which no test can check."
            )
    ends = [end for end in ("lower", "upper") if query.side in ("both", end)]
    if np.isinf([table[end] for end in ends]).any():
        yield NO_LIMIT


def bound_notes(
    result: FitResult, answered: Sequence[tuple[Asked, Columns]]
) -> tuple[str, ...]:
    """That values were taken never to be negative, where it can have mattered."""
    families = result._families
    assumed = families.board.settings.bounds is None and families.bounds[0] == 0
    mattered = any(
        ((table["q"] < 0.5) | (table["lower"] == 0)).any()
        for asked, table in answered
        if asked.kind == "quantile"
    )
    return (NEVER_NEGATIVE,) if assumed and mattered else ()


def figure(value: float, result: FitResult) -> str:
    """Five digits, or more for a value among data that lie far from zero."""
    axis = result._families.fits[result._contest.best].axis
    centre, spread = float(axis.centre[0, 0]), float(axis.spread[0, 0])
    among_data = abs(value - centre) < abs(centre) / 10 and spread > 0
    needed = 3 + np.ceil(np.log10(abs(centre) / spread)) if among_data else 0
    return f"{value:.{int(np.clip(needed, 5, 16))}g}"


def finding(result: FitResult, answered: Sequence[tuple[Asked, Columns]]) -> str:
    """Each answer with its range."""
    said = [
        _sentence(result, asked, *row)
        for asked, table in answered
        for row in zip(
            asked.given, table["best"], table["lower"], table["upper"], strict=True
        )
    ]
    point, regressors = dict(answered[0][0].at or {}), result._data.regressors
    if regressors is not None and regressors.exposure:
        point.setdefault(regressors.exposure, 1)
    at = [f"{name} {value}" for name, value in point.items()]
    opening = f"At {listed(at)}, by" if at else "By"
    more = "; the table has more" * (len(said) > MOST_FOUND)
    found = "; ".join(said[:MOST_FOUND])
    return f"{opening} the best fit ({result.best}), {found}{more}."


def _sentence(result: FitResult, asked: Asked, x: float, *numbers: float) -> str:
    def written(value: float) -> str:
        if asked.kind.startswith("probability"):
            digits = 3 + np.clip(-np.log10(max(1 - value, 1e-9)), 0, 9)
            return f"{100 * value:.{int(digits)}g}%"
        return figure(value, result) if np.isfinite(value) else f"{value}inity"

    best, lower, upper = map(written, numbers)
    name = values_called(result._data.name)
    if asked.truncated and result._families.sample.shared_limits():
        name = f"recorded {name}"
    capped = f", counted up to {x:.10g}," * (x < np.inf)
    found = {
        "quantile": f"{100 * x:.10g}% of {name} values lie at or below {best}",
        "return_level": f"the {x:.10g}-year value of {name} is {best}",
        "probability_below": f"the chance of {name} at or below {x:.10g} is {best}",
        "probability_above": f"the chance of {name} above {x:.10g} is {best}",
        "mean": f"the mean of {name}{capped} is {best}",
        "tail_mean": f"the top {100 - 100 * x:.8g}% of {name} values average {best}",
    }[asked.kind]
    if np.isnan(numbers[0]):
        return f"the mean of {name} does not exist, as both tails are too heavy"
    level = f"{100 * asked.level:g}%"
    span = {
        "both": f"{level} range {lower} to {upper}",
        "lower": f"at least {lower}, with {level} confidence",
        "upper": f"at most {upper}, with {level} confidence",
    }
    return f"{found} ({span[asked.side]})"


def method(result: FitResult) -> str:
    if result._families.board.settings.named or result._data.regressors:
        return (
            "Each range spans the families' profile-likelihood intervals, each with "
            "its cut-off lowered by three quarters of that family's gap in penalised "
            "log-likelihood to the best."
        )
    return (
        "Each range came from the order statistics, or under censoring from the beta "
        "product form of the Kaplan-Meier estimate. Beyond the data it came from the "
        "posterior of a generalised Pareto tail, widened toward the "
        "profile-likelihood intervals of the best families."
    )
