"""What a fit's covariates and exposure do, in words."""

from collections.abc import Iterator

import numpy as np

from shrinkset.api.fit.covariates import Regressors
from shrinkset.api.fit.result import FitResult
from shrinkset.laws.families import Family
from shrinkset.options import listed
from shrinkset.report.naming import values_called
from shrinkset.selection.fitting.covariates import multiplied, takes_covariates

MOST_TOLD = 3


def model(result: FitResult) -> str:
    """How to read the best fit's parameters."""
    if (regressors := result._data.regressors) is None:
        return ""
    family, said = result._families.fits[result._contest.best].family, ""
    part = "mean" if family.discrete else "scale"
    if regressors.predictors.terms:
        moved = f"log of the {part}" if multiplied(family) else "location"
        said = (
            f"A covariate's figure is what one unit of it adds to the {moved}; the "
            "others hold at the covariates' means. "
        )
    if regressors.exposure:
        said += f"The {part} is for one unit of {regressors.exposure}. "
    return said


def effects(result: FitResult) -> str:
    """The first few coefficients of the best fit, with their ranges."""
    regressors = result._data.regressors
    if (
        regressors is None
        or not 0 < len(terms := regressors.predictors.terms) <= MOST_TOLD
    ):
        return ""
    table, said = result[result.best]._parameter_columns(), []
    rows = np.array([table[k][-len(terms) :] for k in ("estimate", "lower", "upper")])
    name = values_called(result._data.name)
    scaled = multiplied(result._families.fits[result._contest.best].family)
    with np.errstate(over="ignore"):
        rows = np.exp(rows) if scaled else rows
    for term, row in zip(terms, rows.T, strict=True):
        subject = f"each unit of {term}" if term in regressors.names else term
        # A factor close to 1 needs more digits to say anything.
        near = -np.log10(np.clip(abs(row[0] - 1), 1e-9, 1)) if scaled else 0
        best, lower, upper = (f"{x:.{int(3.9 + near)}g}" for x in row)
        change = f"multiplies {name} by {best}" if scaled else f"adds {best}"
        span = f"{100 * result.level:g}% range {lower} to {upper}"
        said.append(f"{subject} {change} ({span})")
    return f" By that fit, {listed(said)}."


def method(result: FitResult) -> str:
    if (regressors := result._data.regressors) is None:
        return ""
    said = ""
    if regressors.names:
        said = (
            " The location, or for positive families and counts the log of the scale "
            f"or mean, was linear in {listed(list(regressors.names))}."
        )
    if regressors.exposure:
        said += f" The scale or mean was in proportion to {regressors.exposure}."
    return said


def notes(result: FitResult) -> Iterator[str]:
    if (regressors := result._data.regressors) is not None:
        for term, others in regressors.basis.dropped.items():
            why = f"follows from {listed(others)}" if others else "is constant"
            yield f"The covariate {term} was left out, since it {why}."


def unsuited(family: Family, regressors: Regressors) -> str:
    """Why a family has no regression of this form; nothing if it has."""
    if not takes_covariates(family):
        return (
            "It takes no covariates or exposure: it has no location, scale or mean "
            "count that can move by itself."
        )
    if regressors.exposure and not multiplied(family):
        return "Exposure multiplies a scale, so it needs a family of positive values."
    return ""
