"""The pooled value of all units, as a meta-analysis reports it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from shrinkset.api.shrink.analysis import Analysis
from shrinkset.errors import InputError
from shrinkset.shrinkage.engines.normal.data import stack
from shrinkset.shrinkage.engines.normal.estimators import ANY_VARIANCES
from shrinkset.shrinkage.engines.normal.fit import NormalFit
from shrinkset.shrinkage.engines.normal.marginal import solve, trace
from shrinkset.shrinkage.likelihoods.base import Evidence
from shrinkset.shrinkage.method import KNOWN
from shrinkset.shrinkage.posterior import Units


class Overall(NamedTuple):
    estimate: float
    lower: float
    upper: float
    se: float
    i_squared: float | None = None
    """The share of the estimates' variance that is not noise, from 0 to 1."""
    q: float | None = None
    """Cochran's statistic."""


def overall(analysis: Analysis) -> Overall:
    """The prior mean at the average covariates, with Knapp and Hartung's interval.

    Their factor is never let shorten it, which keeps the level among few units.
    """
    (likelihood, design), method = analysis.task.evidence, analysis.method
    if method.learnt is not None or not design.p:
        raise InputError(
            "The prior mean was given, so these units have no pooled value."
        )
    if (free := analysis.task.usable - design.p) < 1:
        raise InputError(
            f"A pooled value needs at least {design.p + 1} usable units, and the data "
            f"have {analysis.task.usable}."
        )
    named = method.estimator in (*ANY_VARIANCES, KNOWN)
    fit = NormalFit(
        stack([Evidence(likelihood, design)]),
        method if named else replace(method, estimator="adjusted"),
    )
    sums, scale, facts = fit.sums, float(fit.data.scale[0]), analysis.facts
    if facts is None or facts.model.topic == "normal":
        centre = fit.data.shift[0, 0] + scale * fit.line.beta[0, 0, 0]
        se = scale * np.sqrt(fit.line.covariance[0, 0, 0, 0])
        misfit = solve(sums.gram(sums.weight(fit.line.tau2))).rss.item() / free
    else:
        centre, se, misfit = facts.coefficients[0], np.sqrt(facts.covariance[0, 0]), 1
    df = np.inf if method.estimator == KNOWN else free
    reach = (
        stdtrit(df, method.tails[1]) * se * np.sqrt(max(misfit, 1) if df == free else 1)
    )
    values = likelihood.link.value(centre + reach * np.array([[0.0], [-1.0], [1.0]]))
    sd = se * likelihood.link.slope(np.array([centre]))
    pooled = analysis.reported(Units(*values, sd, sd, sd))  # type: ignore[call-arg]
    found = Overall(*(float(value[0]) for value in pooled[:4]))
    if likelihood.link.name != "identity":
        return found
    return found._replace(**_heterogeneity(fit, free))


def _heterogeneity(fit: NormalFit, free: int) -> dict[str, float]:
    """I² follows a named estimator's τ², and otherwise Q."""
    sums = fit.sums
    weight = sums.weight(np.zeros((1, 1)))
    fixed = solve(sums.gram(weight))
    q = fixed.rss.item()
    if fit.method.estimator == "adjusted":
        return {"i_squared": max(1 - free / max(q, 1e-300), 0), "q": q}
    slope = sums.total(weight) - trace(fixed.covariance, sums.gram(weight**2))
    signal = fit.tau2.item() * slope.item()
    return {"i_squared": signal / (signal + free), "q": q}
