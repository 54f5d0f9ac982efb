"""Ranges, sets and tests of fit, where the true law is known."""

from functools import cache

import numpy as np
from scipy import stats

import shrinkset as ss

from .rows import LEVEL, Column, Row, covering, grid

# Most lie close to a nested rival, and far enough from 0 for positive families to run.
TRUTHS = {
    "normal": stats.norm(10, 2),
    "laplace": stats.laplace(20, 1),
    "cauchy": stats.cauchy(100, 1),
    "logistic": stats.logistic(20, 1),
    "student_t": stats.t(6, 20, 1),
    "gumbel": stats.gumbel_r(5, 1),
    "gev": stats.genextreme(-0.1, 5, 1),
    "lognormal": stats.lognorm(0.5, scale=3),
    "gamma": stats.gamma(1.3, scale=2),
    "weibull": stats.weibull_min(1.8, scale=2),
    "exponential": stats.expon(scale=2),
    "loglogistic": stats.fisk(4, scale=2),
    "inverse_gaussian": stats.invgauss(0.5, scale=4),
    "lomax": stats.lomax(6, scale=5),
    "rayleigh": stats.rayleigh(scale=2),
    "poisson": stats.poisson(4),
    "negative_binomial": stats.nbinom(10, 10 / 14),
    "geometric": stats.geom(0.3, loc=-1),
}
COUNTS = ["poisson", "negative_binomial", "geometric"]
CONTINUOUS = [name for name in TRUTHS if name not in COUNTS]


def holds(answer, truth):
    return np.all((answer.lower <= truth) & (truth <= answer.upper))


def contains(result, law):
    """Counts that were taken for measurements can hold no law of counts."""
    try:
        return result.contains(law, level=LEVEL)
    except ss.InputError:
        return False


def high_quantile(rng, name, n, way, q=0.99):
    """Censoring hides 30% of the values at random, and truncation the lowest fifth."""
    law, discrete, given = TRUTHS[name], name in COUNTS, {}
    hidden = law.cdf(law.ppf(0.2) - discrete) if way == "truncated" else 0
    x, truth = law.ppf(rng.uniform(hidden, 1, n)), law.ppf(hidden + q * (1 - hidden))
    if way == "truncated":
        given = {"truncation": law.ppf(0.2)}
    elif way == "censored":
        stop = law.ppf(rng.random(n) ** (3 / 7)) + discrete
        given = {"event": x < stop, "families": "counts" if discrete else None}
        x = np.minimum(x, stop)
    elif way == "named":
        given = {"families": COUNTS if discrete else CONTINUOUS}
    result = ss.fit(x, **given)
    answer = result.quantile(q)
    found = {
        "coverage": holds(answer, truth),
        "width": (answer.upper - answer.lower) / (truth - law.median()),
        "set": name in result.confidence_set,
    }
    return found | ({"contains": contains(result, law)} if way == "exact" else {})


def quantile_row(name, way, sizes, draws, truths=TRUTHS, long_only=False):
    columns = {
        "0.99 quantile": covering(np.mean, "coverage"),
        "Width": Column(np.median, "width"),
        "Family in the set": covering(np.mean, "set"),
        "Law in the set": covering(np.mean, "contains"),
    }
    cells = grid(high_quantile, truths, sizes, [way])
    return Row("true family", name, cells, columns, draws, long_only)


ASKED = {
    "normal": stats.norm(-1, 2),
    "gumbel": stats.gumbel_r(-1, 2),
    "logistic": stats.logistic(-1, 2),
    "lognormal": stats.lognorm(0.8),
    "gamma": stats.gamma(2),
    "weibull": stats.weibull_min(1.5),
    "loglogistic": stats.fisk(4),
    "negative_binomial": stats.nbinom(3, 0.4),
}


@cache
def true_answers(name):
    """Each question's method, argument and answer."""
    law = ASKED[name]
    values = law.ppf((np.arange(100_000) + 0.5) / 100_000)
    high, limit = law.ppf([0.9, 0.75])
    return {
        "Probability": ("probability_above", high, law.sf(high)),
        "Mean": ("mean", None, law.mean()),
        "Limited mean": ("mean", limit, np.minimum(values, limit).mean()),
        "Tail mean": ("tail_mean", 0.9, values[90_000:].mean()),
        "Return level": ("return_level", 100, law.ppf(0.99)),
    }


def questions(rng, name, named=False, covariates=False, censored=False, n=30):
    """Covariates are a number and a pair of arms. At 1 and 1, the law is as listed."""
    law, data = ASKED[name], {"z": rng.normal(size=n), "arm": np.arange(n) % 2}
    shift = (0.4 * (data["z"] - 1) + 0.3 * (data["arm"] - 1)) * covariates
    if name in COUNTS:
        drawn = rng.negative_binomial(3, 3 / (3 + 4.5 * np.exp(shift)), (3, n))
    else:
        drawn = law.rvs((3, n), random_state=rng)
        drawn = drawn + 2 * shift if law.support()[0] < 0 else drawn * np.exp(shift)
    x, given, at = drawn[0], {"families": name if named else None}, {}
    if censored:
        given["event"] = x <= (end := drawn[1:].max(axis=0))
        # A censored count is a least value.
        x = np.minimum(x, end + (name in COUNTS))
    if covariates:
        given, at = given | {"covariates": list(data)}, {"at": {"z": 1.0, "arm": 1}}
    result = ss.fit(x, data=data, **given)
    found = {
        question: holds(getattr(result, method)(argument, **at), truth)
        for question, (method, argument, truth) in true_answers(name).items()
    }
    return found | (
        {} if named else {"Family in the set": name in result.confidence_set}
    )


def question_row(name, draws, long_only=False, **keywords):
    titles = "Probability", "Mean", "Limited mean", "Tail mean", "Return level"
    columns = {own: covering(np.mean, own) for own in (*titles, "Family in the set")}
    return Row(
        "questions", name, grid(questions, ASKED, **keywords), columns, draws, long_only
    )


def few_failures(rng, name, expected, named=False, n=1_500):
    """Units of 24 ages, of which so many are expected to have failed."""
    law, ages = ASKED[name], rng.integers(1, 25, n) / 24
    limits = law.ppf(np.geomspace(1e-3, 0.2, 50))
    counts = law.cdf(limits[:, None] * ages).sum(axis=1)
    ages *= np.interp(expected, counts, limits)
    while not 3 <= ((lives := law.rvs(n, random_state=rng)) <= ages).sum() <= 20:
        pass
    families = name if named else None
    result = ss.fit(np.minimum(lives, ages), event=lives <= ages, families=families)
    levels = [expected / n / 2, 0.1, 0.5]
    answer, truth = result.quantile(levels), law.ppf(levels)
    inside = (answer.lower <= truth) & (truth <= answer.upper)
    # The chance that a unit of middle age fails by twice the greatest age.
    now, later = ages.max() / 2, 2 * ages.max()
    chance = result.probability_below(later, given=now)
    found = {"given": holds(chance, 1 - law.sf(later) / law.sf(now))}
    return found | dict(
        zip(["within", "beyond 0.1", "beyond 0.5"], inside, strict=True)
    )


def failure_row(expected, named=False):
    columns = {
        "Within the data": covering(np.mean, "within"),
        "0.1 quantile": covering(np.mean, "beyond 0.1"),
        "Median": covering(np.mean, "beyond 0.5"),
        "Chance, given an age": covering(np.mean, "given"),
    }
    cells = grid(few_failures, ["weibull", "lognormal"], [expected], named=named)
    title = f"{expected} expected" + ", the true family named" * named
    return Row("few failures", title, cells, columns, 40 if named else 10)


ROWS = [
    quantile_row("30 values", "exact", [30], 12),
    quantile_row("200 values", "exact", [200], 7),
    quantile_row("2,000 values", "exact", [2_000], 4),
    quantile_row("30 or 200, censored", "censored", [30, 200], 3),
    quantile_row("30 or 200, truncated", "truncated", [30, 200], 3),
    quantile_row("30 Cauchy values", "exact", [30], 400, ["cauchy"]),
    quantile_row(
        "30 Cauchy values, truncated", "truncated", [30], 40, ["cauchy"], long_only=True
    ),
    quantile_row("30, with the plain families named", "named", [30], 7),
    question_row("The true family named", 14, named=True),
    question_row(
        "Named, covariates, censored", 6, named=True, covariates=True, censored=True
    ),
    question_row("Default families, censored", 4, censored=True),
    question_row("Default families, covariates", 5, covariates=True),
    question_row(
        "Default, covariates, censored",
        3,
        long_only=True,
        covariates=True,
        censored=True,
    ),
    *(failure_row(count, named) for named in (False, True) for count in (5, 15)),
]
