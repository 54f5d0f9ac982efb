"""What two fitted regressions say about each other: nesting, and Cox's test."""

import warnings
from typing import Any

import numpy as np
from scipy.special import ndtr

from shrinkset.arrays import Floats
from shrinkset.errors import InputError
from shrinkset.progress import progress
from shrinkset.selection.fitting.regression import Regression, read_regression
from shrinkset.selection.tests.pairwise import CoxSide, cox_from_draws

COX_DRAWS = 199


def nested_at_boundary(smaller: Regression, larger: Regression) -> bool | None:
    """Whether `smaller` is at the edge of `larger` or inside it; None if neither."""
    if smaller.law is None or larger.law is None:
        return None
    law, wider = smaller.law, larger.law[0]
    boundary = law == ("Poisson", "log") and wider.startswith("NegativeBinomial")
    # A GLM's negative binomial has its alpha fixed, and so cannot reach the Poisson.
    boundary = boundary and not hasattr(larger.result.model, "scaletype")
    inside = law == ("Poisson", "log") and wider.startswith("GeneralizedPoisson")
    if not (law == larger.law or boundary or inside):
        return None
    small, large = smaller.result.model, larger.result.model
    if np.any(_precision(small) != _precision(large)):
        return None
    needed = np.column_stack([small.exog, _offset(small) - _offset(large)])
    left = _residual(large.exog, needed)
    spanned = np.linalg.norm(left, axis=0) <= 1e-8 * np.linalg.norm(needed, axis=0)
    return boundary if spanned.all() else None


def _precision(model: Any) -> Any:
    return getattr(model, "var_weights", getattr(model, "weights", 1.0))


def _offset(model: Any) -> Floats:
    # statsmodels keeps the logarithm of the exposure.
    parts = (getattr(model, name, None) for name in ("offset", "exposure"))
    return sum((p for p in parts if p is not None), np.zeros(len(model.exog)))


def _residual(design: Floats, target: Floats) -> Floats:
    size = np.linalg.norm(design, axis=0)
    design = design / np.where(size > 0, size, 1.0)
    return np.asarray(target - design @ np.linalg.lstsq(design, target)[0])


def cox_side(
    null: Regression, other: Regression, draws: int | None, seed: int
) -> CoxSide:
    """Analytic for two linear models, unless `draws` asks for the bootstrap."""
    models = null.result.model, other.result.model
    linear = all(hasattr(m, "wexog") and not hasattr(m, "scaletype") for m in models)
    if linear and draws is None and np.all(np.equal(*map(_precision, models))):
        return _linear_cox(null, other)
    for read in (null, other):
        several_trials = np.any(getattr(read.result.model, "n_trials", 1) != 1)
        constrained = getattr(read.result, "k_constr", 0)
        if (
            read.law is None
            or read.weights is not None
            or several_trials
            or constrained
        ):
            raise InputError(
                "Cox's test can refit linear, generalised linear, binary and count "
                "models with one observation in each row and no constraints. "
                "Use method 'vuong'."
            )
    rng = np.random.default_rng(seed)
    centre = _estimates(null)
    draws = draws or max(COX_DRAWS, 5 * len(centre))
    ratios, shifts = np.full(draws, np.nan), np.zeros((draws, len(centre)))
    with progress("Refitting", draws) as advance:
        for b in range(draws):
            response = _simulate(null, rng)
            ours, theirs = _refit(null, response), _refit(other, response)
            if ours and theirs:
                ratios[b] = ours.loglik - theirs.loglik
                shifts[b] = _estimates(ours) - centre
            advance(1)
    return cox_from_draws(null.loglik - other.loglik, ratios, shifts)


def _estimates(read: Regression) -> Floats:
    return np.append(np.asarray(read.result.params), np.log(read.scale))


def _linear_cox(null: Regression, other: Regression) -> CoxSide:
    """Pesaran (1974, Review of Economic Studies 41, 153-171)."""
    model = null.result.model
    missed = _residual(
        other.result.model.wexog, model.wexog @ np.asarray(null.result.params)
    )
    expected = null.scale + np.mean(missed**2)
    estimate = len(missed) / 2 * np.log(other.scale / expected)
    error = np.sqrt(null.scale) * np.linalg.norm(_residual(model.wexog, missed))
    side = CoxSide(float(estimate), float(error / expected), np.nan)
    return CoxSide(side.estimate, side.std_error, float(2 * ndtr(-abs(side.z))))


def _simulate(read: Regression, rng: np.random.Generator) -> Floats:
    result, model = read.result, read.result.model
    if hasattr(model, "scaletype"):
        mean = np.asarray(result.mu)
        law = model.family.get_distribution(mean, read.scale, model.var_weights)
    elif hasattr(model, "wexog"):
        mean = model.exog @ np.asarray(result.params)
        return np.asarray(rng.normal(mean, np.sqrt(read.scale / model.weights)))
    else:
        law = result.get_distribution()
    return np.asarray(law.rvs(random_state=rng), dtype=float)


def _refit(read: Regression, response: Floats) -> Regression | None:
    """The same model fitted to another response, if it can be."""
    model = read.result.model
    options: dict[str, Any] = {"start_params": np.asarray(read.result.params)}
    if hasattr(model, "scaletype"):
        options["scale"] = model.scaletype
    elif hasattr(model, "wexog"):
        options = {}
    else:
        options |= {"disp": 0, "maxiter": 200}
    with warnings.catch_warnings(action="ignore"):
        try:
            again = type(model)(response, model.exog, **model._get_init_kwds())
            return read_regression("", again.fit(**options), scores=False)
        except (ValueError, np.linalg.LinAlgError):
            return None
