"""Fitted statsmodels results, read as likelihoods. statsmodels is never imported."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shrinkset.arrays import Floats
from shrinkset.errors import InputError
from shrinkset.numerics.spread import whiten

WITHOUT_LIKELIHOOD = {"GEE", "GLMGam", "PenalizedMixin", "QuantReg", "RLM"}
DISPERSED = {"Gaussian", "Gamma", "InverseGaussian", "Tweedie"}
DENSITIES = {"BetaModel", "TLinearModel", "MLEModel"}
# The law and link of the models that a GLM can also express.
LAWS = {
    "Logit": ("Binomial", "logit"),
    "Probit": ("Binomial", "probit"),
    "Poisson": ("Poisson", "log"),
}
USE_ARRAYS = "Pass the log-likelihood of each row instead, with parameters=."


@dataclass(frozen=True, eq=False)
class FittedModel:
    """One fitted model."""

    result: Any
    rows: Floats
    """The log-likelihood of each row; NaN where the model did not use the row."""
    parameters: int
    measure: str | None
    """What the likelihood is made of, such as 'probabilities'; None if unknown."""
    law: tuple[str, str] | None = None
    """The law of the response and its link, where nesting can be read from them."""
    scale: float = 1.0
    weights: Floats | None = None
    influence: Floats | None = None
    converged: bool = True
    alpha_given: bool = False
    """Whether it is a negative binomial whose dispersion was not fitted."""

    @property
    def loglik(self) -> float:
        used = np.where(np.isnan(self.rows), 0.0, self.rows)
        return float(used.sum() if self.weights is None else used @ self.weights)


def is_fitted_model(value: object) -> bool:
    kinds = type(value).__mro__
    return any(kind.__module__.startswith("statsmodels.") for kind in kinds)


def read_regression(name: str, result: Any, *, scores: bool = True) -> FittedModel:
    """Each row's log-likelihood at the maximum, with every parameter counted."""
    if not hasattr(result, "model") or not hasattr(result, "params"):
        raise InputError(f"Model {name!r} has not been fitted. Pass its .fit().")
    model = result.model
    kinds = {kind.__name__ for kind in type(model).__mro__}
    outcome = type(getattr(result, "_results", result)).__name__
    if kinds & WITHOUT_LIKELIHOOD or outcome.startswith(("L1", "Regularized")):
        raise InputError(
            f"Model {name!r} was not fitted by maximum likelihood, so its likelihood "
            "and its number of parameters cannot be set against another's."
        )
    if getattr(model, "endog", None) is None:
        raise InputError(f"Model {name!r} no longer holds its data. Fit it again.")
    with np.errstate(all="ignore"):
        if "WLS" in kinds:
            read = _linear(name, result, scores)
        elif "GLM" in kinds:
            read = _generalised(name, result, scores)
        elif hasattr(model, "loglikeobs"):
            read = _general(name, result, kinds, scores)
        else:
            raise InputError(
                f"Model {name!r} ({type(model).__name__}) has no log-likelihood for "
                f"each row. {USE_ARRAYS}"
            )
    if read.influence is not None and len(read.influence) != read.parameters:
        read = replace(read, influence=None)
    report = getattr(result, "mle_retvals", None) or {}
    if not (report.get("converged", True) and getattr(result, "converged", True)):
        return replace(read, converged=False)
    return read


def _linear(name: str, result: Any, scores: bool) -> FittedModel:
    model = result.model
    residual = np.asarray(model.wendog - model.wexog @ np.asarray(result.params))
    n, variance = len(residual), float(np.mean(residual**2))
    if variance <= 1e-28 * np.mean(model.wendog**2):
        raise InputError(
            f"Model {name!r} fits every row exactly, so its likelihood is infinite. "
            "Leave it out."
        )
    squares = residual**2 / variance
    rows = -(np.log(2 * np.pi * variance / model.weights) + squares) / 2
    influence = None
    if scores:
        design = model.wexog.T
        slopes = whiten(design * residual / variance, design @ design.T / variance)
        influence = np.vstack([slopes, (squares - 1) / np.sqrt(2 * n)])
    count = round(n - result.df_resid) + 1
    law = ("Gaussian", "identity")
    return FittedModel(result, rows, count, "densities", law, variance, None, influence)


def _generalised(name: str, result: Any, scores: bool) -> FittedModel:
    model, family = result.model, result.model.family
    kind, mean = type(family).__name__, np.asarray(result.mu)
    weights = np.asarray(model.freq_weights, dtype=float)
    if getattr(family, "eql", False) or (kind not in DISPERSED and result.scale != 1):
        raise InputError(
            f"Model {name!r} has a quasi-likelihood, which cannot be set against a "
            "likelihood. For counts that vary too much, fit a negative binomial."
        )

    def at(log_scale: float) -> Floats:
        scale = np.exp(log_scale)
        return np.asarray(
            family.loglike_obs(model.endog, mean, model.var_weights, scale)
        )

    log_scale = float(np.log(result.scale))
    free = kind in DISPERSED and not isinstance(model.scaletype, float)
    if free:
        from scipy.optimize import minimize_scalar

        # statsmodels reports Pearson's dispersion, which is not the maximum.
        start = (log_scale - 0.2, log_scale)
        log_scale = minimize_scalar(lambda s: -at(s) @ weights, start, tol=1e-9).x
    rows, scale, influence = at(log_scale), float(np.exp(log_scale)), None
    if scores:
        influence = _glm_influence(model, mean, scale, weights)
        if free:
            # At the maximum the dispersion is orthogonal to the coefficients.
            step = 1e-3
            up, down = at(log_scale + step), at(log_scale - step)
            bend = np.array([[(2 * rows - up - down) @ weights]])
            influence = np.vstack([influence, whiten((up - down)[None] / 2, bend)])
    measure = "densities" if kind in DISPERSED else "probabilities"
    if kind == "Tweedie" and (model.endog == 0).any():
        measure = "a mix of probabilities and densities"
    fixed = (getattr(family, "alpha", ""), getattr(family, "var_power", ""))
    link = f"{type(family.link).__name__.lower()}"
    if link == "power":
        link += str(family.link.power)
    return FittedModel(
        result,
        rows,
        round(weights.sum() - result.df_resid) + free,
        measure,
        (f"{kind}{fixed[0]}{fixed[1]}", link),
        scale,
        None if (weights == 1).all() else weights,
        influence,
        alpha_given=kind == "NegativeBinomial",
    )


def _glm_influence(model: Any, mean: Floats, scale: float, weights: Floats) -> Floats:
    """statsmodels' own derivatives are NaN where a frequency weight is zero."""
    family, design = model.family, model.exog.T
    slope = family.link.deriv(mean)
    variance = family.variance(mean)
    precision = model.var_weights * model.n_trials / (scale * variance * slope**2)
    residual = model.endog - mean
    turn = family.variance.deriv(mean) / variance + family.link.deriv2(mean) / slope
    bend = weights * precision * (1 + residual * turn)
    return whiten(design * (precision * slope * residual), design * bend @ design.T)


def _general(name: str, result: Any, kinds: set[str], scores: bool) -> FittedModel:
    model, params = result.model, np.asarray(result.params)
    if "MLEModel" in kinds:
        rows, count = np.array(result.llf_obs, dtype=float), int(result.df_model)
        rows[: result.loglikelihood_burn] = np.nan
        rows[np.isnan(model.endog).all(axis=1)] = np.nan
        scores = False
    else:
        rows = np.asarray(model.loglikeobs(params), dtype=float)
        rows = rows.sum(axis=1) if rows.ndim == 2 else rows
        count = params.size - getattr(result, "k_constr", 0)
    total = np.nansum(rows)
    if not abs(total - result.llf) <= 1e-6 * (1 + abs(total)):
        raise InputError(
            f"The rows of model {name!r} do not add up to its log-likelihood "
            f"({result.llf:.6g}). Check that its fit converged. {USE_ARRAYS}"
        )
    influence = None
    if scores:
        flat = params.ravel(order="F")
        slopes, information = model.score_obs(flat).T, -model.hessian(flat)
        influence = whiten(slopes, information)
    measure = "densities" if kinds & DENSITIES else None
    if kinds & {"DiscreteModel", "OrderedModel"}:
        measure = "probabilities"
    kind = type(model).__name__
    law = LAWS.get(kind)
    if kind in ("NegativeBinomial", "NegativeBinomialP", "GeneralizedPoisson"):
        form = getattr(model, "loglike_method", getattr(model, "parameterization", ""))
        law = ("Geometric" if form == "geometric" else f"{kind} {form}", "log")
    return FittedModel(result, rows, count, measure, law, influence=influence)


def check_same_rows(models: dict[str, FittedModel]) -> None:
    """Refuse likelihoods that do not describe the same observations."""
    (first, one), *others = models.items()
    for name, other in others:
        if cause := _difference(one, other):
            raise InputError(
                f"Models {first!r} and {name!r} were fitted to different rows: {cause} "
                "Fit all models to one table, with incomplete rows removed beforehand."
            )
        ours, theirs = (np.ravel(m.result.model.endog) for m in (one, other))
        trials = [getattr(m.result.model, "n_trials", 1) for m in (one, other)]
        same = np.array_equal(ours, theirs, equal_nan=True)
        if not same or np.any(trials[0] != trials[1]):
            raise InputError(
                f"Models {first!r} and {name!r} have different responses, or different "
                "rows. If one models a transform such as log(y), add the log of its "
                f"derivative to each row's log-likelihood. {USE_ARRAYS}"
            )
    measures = {m.measure: name for name, m in models.items() if m.measure}
    if len(measures) > 1:
        (one_kind, first), (other_kind, name) = list(measures.items())[:2]
        raise InputError(
            f"The likelihood of {first!r} is made of {one_kind}, and that of {name!r} "
            f"of {other_kind}. Their ranking would depend on the unit of the response. "
            "Compare models of one kind."
        )


def _difference(one: FittedModel, other: FittedModel) -> str:
    used = [np.count_nonzero(~np.isnan(m.rows)) for m in (one, other)]
    if used[0] != used[1] or len(one.rows) != len(other.rows):
        return f"{used[0]:,} and {used[1]:,} of them."
    ours, theirs = (m.result.model.data for m in (one, other))
    dropped = [list(getattr(data, "missing_row_idx", ())) for data in (ours, theirs)]
    if ours.row_labels is not None and theirs.row_labels is not None:
        if not ours.row_labels.equals(theirs.row_labels):
            return "their row labels differ, or are in another order."
    elif all(dropped) and dropped[0] != dropped[1]:
        return "they dropped different rows as incomplete."
    weights = [1.0 if m.weights is None else m.weights for m in (one, other)]
    return "their frequency weights differ." if np.any(weights[0] != weights[1]) else ""
