"""`shrink_proportions`, `shrink_rates` and `shrink_means`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from numbers import Real
from typing import TYPE_CHECKING, Any

from shrinkset.arrays import Seed
from shrinkset.errors import InputError
from shrinkset.options import check_choice, check_level, fix_seed
from shrinkset.shrinkage.conjugate.families.base import Family
from shrinkset.shrinkage.conjugate.families.binomial import Binomial
from shrinkset.shrinkage.conjugate.families.gamma import Gamma
from shrinkset.shrinkage.conjugate.families.hyperbolic_secant import HyperbolicSecant
from shrinkset.shrinkage.conjugate.families.negative_binomial import NegativeBinomial
from shrinkset.shrinkage.conjugate.families.poisson import Poisson, Rates
from shrinkset.shrinkage.conjugate.job import ConjugateJob
from shrinkset.shrinkage.conjugate.method import ESTIMATORS, INTERVALS, Method
from shrinkset.shrinkage.conjugate.observe import LARGEST, SMALLEST, Reading
from shrinkset.shrinkage.conjugate.pooling import pool_units
from shrinkset.shrinkage.job import Job
from shrinkset.shrinkage.normal.method import DRAWS, choose_method
from shrinkset.shrinkage.result import Settings
from shrinkset.tables.columns import Inputs
from shrinkset.tables.gather import gather

if TYPE_CHECKING:
    from shrinkset.shrinkage.groups import ShrinkGroups
    from shrinkset.shrinkage.result import ShrinkResult

PLAIN: dict[str, Family] = {"poisson": Poisson(), "binomial": Binomial()}
SHAPED: dict[str, Callable[[float], Family]] = {
    "gamma": Gamma,
    "negative_binomial": NegativeBinomial,
    "hyperbolic_secant": HyperbolicSecant,
}
FAMILIES = ("normal", *PLAIN, *SHAPED)
SMALLEST_SHAPE, LARGEST_SHAPE = 1e-3, 1e9


def shrink_proportions(
    successes: Any,
    trials: Any = None,
    *,
    per: float = 1,
    unit: Any = None,
    data: Any = None,
    id: Any = None,
    covariates: Any = None,
    categorical: Any = None,
    prior: str = "auto",
    estimator: str | None = None,
    interval: str = "calibrated",
    level: float = 0.95,
    prior_mean: Any = None,
    prior_strength: float | None = None,
    draws: int = DRAWS,
    by: Any = None,
    n_jobs: int | None = None,
    scheduler: Any = None,
    rng: Seed = None,
) -> ShrinkResult | ShrinkGroups:
    """Shrink proportions toward what similar units show, under a beta prior.

    Parameters
    ----------
    successes, trials : array_like or column name
        Whole numbers. Without `trials`, each row is one trial. A unit with either
        one missing, or no trials, gets the prior's prediction.
    per : float, default 1
        Report results per this many trials: 100 gives percentages. `prior_mean`
        and thresholds are on the same scale; the coefficients are not.
    unit : array_like or column name, optional
        Pool the rows that have the same label. The result then has one row for
        each unit, in order of first appearance.
    data : table, dict of columns or path, optional
        Where columns given by name are found.
    id : array_like or column name, optional
        Names the units in tables, plots and messages.
    covariates, categorical : names or array, optional
        What the logit of the prior mean depends on, and which of these are
        categories. The intercept is added.
    prior : {"auto", "conjugate"}
        Both mean the conjugate prior.
    estimator : {"adjusted", "ml", "moments"}, default "adjusted"
        For the prior. Only "adjusted" never finds that units do not differ at all.
    interval : {"calibrated", "score", "naive", "bootstrap", "direct"}
        The default allows for the estimation of the prior.
    level : float, default 0.95
        The coverage that the intervals aim at.
    prior_mean : number, array_like or column name, optional
    prior_strength : float, optional
        The prior's mean, and its weight in trials (a + b), where they are known.
    draws : int, default 1000
        Refits for the bootstrap interval.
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
        For a negative or fractional count, or more successes than trials.

    Notes
    -----
    Limits lie between 0 and 1 and never coincide. If the counts say nothing of
    the prior (all are zero, or each unit has one trial), units keep Wilson's
    interval, with a warning.

    With true values from a beta distribution, the default 95% interval covered at
    least 0.945 in simulations from eight units up. That is an average over units
    and data: it is not promised for one fixed true value.
    """
    method = _choose_method(
        prior, estimator, interval, level, prior_strength, draws, rng
    )
    per = _positive("per", per)
    reading = Reading("proportions", "successes", "trials", False, Binomial(), per)
    numbers = {"successes": successes, "trials": trials, "prior_mean": prior_mean}
    inputs = _inputs(reading, data, numbers, covariates, categorical, unit, by, id)
    return _job(reading, method, inputs).run(inputs, n_jobs, scheduler)


def shrink_rates(
    events: Any,
    exposure: Any = None,
    *,
    per: float = 1,
    unit: Any = None,
    data: Any = None,
    id: Any = None,
    covariates: Any = None,
    categorical: Any = None,
    prior: str = "auto",
    estimator: str | None = None,
    interval: str = "calibrated",
    level: float = 0.95,
    prior_mean: Any = None,
    prior_strength: float | None = None,
    draws: int = DRAWS,
    by: Any = None,
    n_jobs: int | None = None,
    scheduler: Any = None,
    rng: Seed = None,
) -> ShrinkResult | ShrinkGroups:
    """Shrink event rates toward what similar units show, under a gamma prior.

    Parameters
    ----------
    events, exposure : array_like or column name
        Whole counts, and the time, population or expected count behind each, in
        any unit of measure. Without `exposure`, it is 1 for each row.
    per : float, default 1
        Report rates per this much exposure, such as 100_000. `prior_mean` and
        thresholds are on the same scale; the coefficients are not.
    covariates, categorical : names or array, optional
        What the logarithm of the prior mean depends on. All units share the
        prior's shape, as in negative binomial regression.
    prior_strength : float, optional
        That shape, where it is known. The result reports it under this name too.

    The other keywords, and the result, are those of `shrink_proportions`.

    Raises
    ------
    InputError
        For a negative or fractional count, or events with no exposure.

    Notes
    -----
    If every count is zero, units keep the exact Poisson interval, with a warning.

    With true rates from a gamma distribution, the default 95% interval covered at
    least 0.945 in simulations from eight units up. That is an average over units
    and data: it is not promised for one fixed true rate.
    """
    method = _choose_method(
        prior, estimator, interval, level, prior_strength, draws, rng
    )
    reading = Reading(
        "rates", "events", "exposure", False, Rates(), _positive("per", per)
    )
    numbers = {"events": events, "exposure": exposure, "prior_mean": prior_mean}
    inputs = _inputs(reading, data, numbers, covariates, categorical, unit, by, id)
    return _job(reading, method, inputs).run(inputs, n_jobs, scheduler)


def shrink_means(
    mean: Any,
    n: Any = None,
    *,
    family: str,
    shape: float | None = None,
    variance: float | None = None,
    unit: Any = None,
    data: Any = None,
    id: Any = None,
    covariates: Any = None,
    categorical: Any = None,
    prior: str = "auto",
    estimator: str | None = None,
    interval: str = "calibrated",
    level: float = 0.95,
    prior_mean: Any = None,
    prior_strength: float | None = None,
    draws: int = DRAWS,
    by: Any = None,
    n_jobs: int | None = None,
    scheduler: Any = None,
    rng: Seed = None,
) -> ShrinkResult | ShrinkGroups:
    """Shrink means from an exponential family with quadratic variance [1]_.

    Parameters
    ----------
    mean, n : array_like or column name
        Each unit's mean, and the number of observations in it. Without `n`, each
        row is one observation; `unit` then pools them.
    family : str
        The law of one observation with mean μ, and its variance: "normal"
        (`variance`), "poisson" (μ), "binomial" (μ - μ²), "gamma" (μ²/r),
        "negative_binomial" (μ + μ²/r) or "hyperbolic_secant" (r + μ²/r).
    shape : float, optional
        r, for the last three. It is taken as known, like `variance`.
    prior_strength : float, optional
        The prior's weight in observations, where it is known. All units share it,
        with or without covariates. It must exceed 1/r.

    The other keywords, and the result, are those of `shrink_proportions`.

    Raises
    ------
    InputError
        For a mean outside the family's range or, for counts, one that is no whole
        count divided by `n`, even allowing for its rounding.

    Notes
    -----
    With true values from the conjugate prior, the default 95% interval covered at
    least 0.945 in simulations from eight units up. That is an average over units
    and data, and rests on the right `shape` or `variance`.

    References
    ----------
    .. [1] Morris (1983). Natural exponential families with quadratic variance
       functions: statistical theory. Annals of Statistics 11(2), 515-529.
    """
    method = _choose_method(
        prior, estimator, interval, level, prior_strength, draws, rng
    )
    reading = Reading(
        "means", "mean", "n", True, _choose_family(family, shape, variance)
    )
    numbers = {"mean": mean, "n": n, "prior_mean": prior_mean}
    inputs = _inputs(reading, data, numbers, covariates, categorical, unit, by, id)
    return _job(reading, method, inputs, variance).run(inputs, n_jobs, scheduler)


def _positive(
    keyword: str, value: object, least: float = SMALLEST, most: float = LARGEST
) -> float:
    if not isinstance(value, Real) or not least <= float(value) <= most:
        raise InputError(
            f"{keyword} is {value!r}, but must be one positive number, "
            f"from {least:g} to {most:g}."
        )
    return float(value)


def _choose_family(name: str, shape: object, variance: object) -> Family | None:
    """None is the normal family."""
    name = check_choice("family", name, FAMILIES)
    needed = "variance" if name == "normal" else "shape" if name in SHAPED else None
    for keyword, value in (("shape", shape), ("variance", variance)):
        if keyword == needed and value is None:
            raise InputError(
                f"The {name} family needs {keyword}, which says how noisy one "
                "observation is. If each unit has a standard error, use shrink."
            )
        if keyword != needed and value is not None:
            raise InputError(f"The {name} family has no {keyword}. Leave it out.")
    if name in SHAPED:
        return SHAPED[name](_positive("shape", shape, SMALLEST_SHAPE, LARGEST_SHAPE))
    return PLAIN.get(name)


def _choose_method(
    prior: str,
    estimator: str | None,
    interval: str,
    level: float,
    prior_strength: float | None,
    draws: int,
    rng: Seed,
) -> Method:
    check_choice("prior for counts and means", prior, ("auto", "conjugate"))
    level, seed = check_level(level), fix_seed(rng)
    if prior_strength is not None:
        prior_strength = _positive("prior_strength", prior_strength)
    return Method(
        check_choice("estimator", estimator or "adjusted", ESTIMATORS),
        check_choice("interval", interval, INTERVALS),
        level,
        seed,
        choose_method(None, "bootstrap", level, seed, draws=draws).draws,
        prior_strength,
    )


def _job(
    reading: Reading, method: Method, inputs: Inputs, variance: float | None = None
) -> Job[Any]:
    reading = replace(reading, passed=not reading.faulty_rows(inputs).any())
    settings = Settings(method.level, method.seed, method.estimator, method.interval)
    if (family := reading.family) is None:
        from shrinkset.shrinkage.conjugate.normal import normal_job

        return normal_job(settings, reading, method, _positive("variance", variance))
    if method.concentration is not None and method.concentration <= family.weakest:
        raise InputError(
            f"prior_strength is {method.concentration:g}, but must exceed 1 / shape = "
            f"{family.weakest:g} for the prior to have a variance."
        )
    return ConjugateJob(settings, family, reading, method)


def _inputs(
    reading: Reading,
    data: Any,
    numbers: dict[str, Any],
    covariates: Any,
    categorical: Any,
    unit: Any,
    by: Any,
    id: Any,
) -> Inputs:
    inputs = gather(
        data,
        numbers,
        covariates=covariates,
        categorical=categorical,
        labels={"by": by, "unit": unit},
        id=id,
    )
    pooled = "unit" in inputs.labels and inputs.rows.count
    return pool_units(inputs, reading) if pooled else inputs
