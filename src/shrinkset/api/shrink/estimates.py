"""`shrink`: noisy estimates with standard errors."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from shrinkset.api.shrink.applying import choose_prior, gather_units
from shrinkset.api.shrink.groups import ShrinkGroups
from shrinkset.api.shrink.job import ShrinkJob
from shrinkset.api.shrink.methods import choose_method
from shrinkset.api.shrink.observed import on_model_scale
from shrinkset.api.shrink.read_estimates import EstimatesReader
from shrinkset.api.shrink.result import ShrinkResult
from shrinkset.api.shrink.saved import SavedPrior
from shrinkset.arrays import Seed
from shrinkset.errors import InputError
from shrinkset.options import check_bounds, check_choice, check_level, fix_seed
from shrinkset.shrinkage.method import DRAWS
from shrinkset.shrinkage.priors.shapes import PRIORS


def shrink(
    estimate: Any,
    se: Any = None,
    *,
    variance: Any = None,
    lower: Any = None,
    upper: Any = None,
    margin: Any = None,
    input_level: float | None = None,
    bounds: tuple[float | None, float | None] | None = None,
    log: bool = False,
    data: Any = None,
    id: Any = None,
    covariates: Any = None,
    categorical: Any = None,
    prior: str | SavedPrior = "auto",
    estimator: str | None = None,
    interval: str = "calibrated",
    level: float = 0.95,
    prior_mean: Any = None,
    prior_variance: float | None = None,
    d: float | None = None,
    zero_se: str | None = None,
    draws: int = DRAWS,
    by: Any = None,
    n_jobs: int | None = None,
    scheduler: Any = None,
    rng: Seed = None,
) -> ShrinkResult | ShrinkGroups:
    """Shrink noisy estimates toward what similar units show, with intervals.

    Parameters
    ----------
    estimate, se : array_like or column name
        One unbiased estimate and its standard error for each unit. A unit with
        either one missing, or an infinite `se`, gets the prior's prediction.
    variance, lower, upper, margin : array_like or column name, optional
        In place of `se`: its square, confidence limits, or a margin of error.
    input_level : float, optional
        The level of the limits (0.95 by default) or of the margin (no default).
    bounds : (low, high), optional
        What true values cannot pass, such as (0, 1). Either end may be None.
    log : bool, default False
        Shrink ratios on the log scale and report them back. `se`, `sd`, the
        coefficients and τ² are then those of the logarithm.
    data : table, dict of columns or path, optional
        Where columns given by name are found.
    id : array_like or column name, optional
        Names the units in tables, plots and messages.
    covariates, categorical : names or array, optional
        What the prior mean depends on, and which of these are categories.
        The intercept is added.
    prior : str or SavedPrior, default "auto"
        The shape of the true values' distribution. "auto" averages over the
        shapes that the data allow; it becomes "normal" if `estimator`,
        `prior_variance` or another `interval` is given. A prior from
        `export_prior` or `load_prior` is applied as it is, even to one unit.
    estimator : str, optional
        For τ², the variance between units: "adjusted" unless the interval is
        defined with another. Also "reml", "ml", "fay-herriot" ("paule-mandel"),
        "prasad-rao", "dersimonian-laird" and, for equal standard errors,
        "james-stein", "positive-part" and "truncated".
    interval : str, default "calibrated"
        Also "hierarchical", "morris", "mse", "naive", "bootstrap",
        "carlin-gelfand", "carlin-gelfand-conditional", "robust", "direct" and,
        for equal standard errors, "corrected" and "conditional".
    level : float, default 0.95
        The coverage that the intervals aim at.
    prior_mean : number, array_like or column name, optional
    prior_variance : float, optional
        The prior's mean and τ², where they are known.
    d : float, optional
        The constant of the "truncated" estimator; the default is p + 2.
    zero_se : {"missing", "known"}, optional
        What standard errors of zero mean. One alone is taken as known.
    draws : int, default 1000
        Refits for the bootstrap intervals.
    by : array_like or column names, optional
        Repeat the job for each group, on `n_jobs` cores or a Dask `scheduler`.
    rng : int or Generator, optional
        For random methods, which by default give the same answer on every run.

    Returns
    -------
    ShrinkResult, or ShrinkGroups with `by`
        Both have `estimate`, `lower`, `upper`, `sd`, `shrinkage` and
        `prior_mean` in input order.

    Raises
    ------
    InputError
        For a negative standard error, several of zero, an infinite estimate, or
        keywords that do not go together.

    Notes
    -----
    With normal true values, the default interval covered at least `level` for
    every unit in quadrature and simulation, from five units up. That is numerical
    evidence, not a theorem. It assumes independent errors and correct `se`.

    Coverage is an average over true values and data. It is not promised for one
    fixed true value, and it is lower for units picked for being extreme.
    """
    level = check_level(level)
    seed = fix_seed(rng)
    method = choose_method(
        estimator,
        interval,
        level,
        seed,
        d=d,
        draws=draws,
        prior_variance=prior_variance,
    )
    named = (estimator, prior_variance, method.interval) != (None, None, "calibrated")
    if zero_se is not None:
        zero_se = check_choice("zero_se", zero_se, ("missing", "known"))
    reader = EstimatesReader(_input_level(input_level, margin), bool(log), zero_se)
    prior, saved = choose_prior(prior, PRIORS, named)
    if named and prior not in ("auto", "normal"):
        raise InputError(
            f"The {prior} prior has its own estimator and interval. Leave out "
            'estimator, interval and prior_variance, or use prior="normal".'
        )
    if not named:
        method = replace(method, prior=prior, learnt=saved.learnt if saved else None)

    spread = {
        "se": se,
        "variance": variance,
        "lower": lower,
        "upper": upper,
        "margin": margin,
    }
    given = [role for role, value in spread.items() if value is not None]
    if given not in (["se"], ["variance"], ["margin"], ["lower", "upper"]):
        raise InputError(
            "Say how noisy each estimate is in exactly one way: se, variance, "
            f"margin, or both lower and upper. "
            f"Given: {', '.join(given) or 'none of them'}."
        )
    numbers = {"estimate": estimate, **spread, "prior_mean": prior_mean}
    inputs = gather_units(
        saved, reader, data, numbers, covariates, categorical, labels={"by": by}, id=id
    )
    limits = saved.bounds if saved else None
    if (ends := check_bounds(bounds)) is not None:
        limits = on_model_scale(ends[0], reader), on_model_scale(ends[1], reader)
    if limits is not None:
        reader, method = replace(reader, bounds=limits), replace(method, bounds=limits)
    job = ShrinkJob(reader, method, saved.basis if saved else None)
    return job.run(inputs, n_jobs, scheduler)


def _input_level(level: float | None, margin: Any) -> float:
    if level is None and margin is not None:
        raise InputError(
            "A margin of error needs its level. Give input_level (--input-level): 0.9 "
            "for the US Census Bureau's margins, and 0.95 for most polls."
        )
    return check_level(0.95 if level is None else level, "input_level")
