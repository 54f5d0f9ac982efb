"""Named estimators, intervals and families give the answers of release 0.2.0.

The defaults may change, and are judged by the scorecard. So are the ranges of fits.
Run as a script, this file records the answers of whichever source is imported.
"""

import json
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import shrinkset as ss

RECORD = Path(__file__).with_name("released_answers.json")
ESTIMATORS = "reml ml fay-herriot paule-mandel prasad-rao dersimonian-laird"
INTERVALS = "hierarchical direct robust mse morris"
BOOTSTRAPS = "bootstrap carlin-gelfand carlin-gelfand-conditional"
DRAWS = 400
# In SDs: the stated accuracy for estimates and for counts, and a bootstrap's noise.
EXACT, OF_COUNTS, SIMULATED = 0.002, 0.035, 4 / DRAWS**0.5
CONTINUOUS = """normal laplace cauchy logistic student_t gumbel gev lognormal gamma
weibull exponential loglogistic inverse_gaussian lomax rayleigh generalised_gamma
gompertz generalised_pareto burr pareto pearson3 log_pearson3 generalised_logistic
shifted_weibull frechet skew_normal johnson_su"""


def spread_out(count, prime):
    """Uniform values that rest on no library's random stream."""
    return np.arange(1, count + 1) * np.sqrt(prime) % 1


U, V, W = (spread_out(24, prime) for prime in (2, 3, 5))
N = np.ceil(5 + 50 * V)
UNITS = {
    "y": W + 1.8 * stats.norm.ppf(U),
    "se": 0.5 + V,
    "x": W,
    "n": N,
    "count": stats.binom.ppf(U, N, 0.15 + 0.3 * spread_out(24, 7)),
    "group": np.arange(24) % 4,
}
unequal = partial(ss.shrink, "y", "se", covariates="x", data=UNITS)
equal = partial(ss.shrink, UNITS["y"], np.ones(24))
nested = partial(ss.shrink, "y", "se", effects=["group"], interval="naive", data=UNITS)
rows = partial(ss.shrink_means, UNITS["y"] + np.arange(24) % 6, unit=np.arange(24) % 6)
proportions = partial(ss.shrink_proportions, "count", "n", data=UNITS)
rates = partial(ss.shrink_rates, "count", "n", covariates="x", data=UNITS)
SHRINKING = [
    ("unequal", unequal, "estimator", ESTIMATORS, EXACT),
    ("unequal", unequal, "interval", INTERVALS, EXACT),
    ("unequal", partial(unequal, draws=DRAWS), "interval", BOOTSTRAPS, SIMULATED),
    ("equal", equal, "estimator", "james-stein positive-part truncated", EXACT),
    ("equal", equal, "interval", "naive corrected conditional", EXACT),
    ("nested", nested, "estimator", "reml ml", EXACT),
    ("rows", rows, "estimator", "reml ml", EXACT),
    ("proportions", proportions, "estimator", "ml moments", OF_COUNTS),
    ("proportions", proportions, "interval", "score naive direct", EXACT),
    ("rates", rates, "estimator", "ml moments", OF_COUNTS),
    ("rates", rates, "interval", "score naive direct", EXACT),
    ("rates", partial(rates, draws=DRAWS), "interval", "bootstrap", SIMULATED),
]

SHARES, ENDS = spread_out(60, 2), 2 + 8 * spread_out(60, 3)
X = stats.fisk.ppf(SHARES, 2.5, scale=3)
FITTING = [
    ("exact", {"x": X}, CONTINUOUS),
    (
        "censored",
        {"x": np.minimum(X, ENDS), "event": X <= ENDS},
        "weibull lognormal gamma",
    ),
    ("intervals", {"x": np.floor(X), "upper": np.floor(X) + 1}, "weibull normal"),
    ("truncated", {"x": X[X > 2], "truncation": 2}, "lognormal generalised_pareto"),
    ("shares", {"x": SHARES**2}, "beta"),
    (
        "counts",
        {"x": stats.nbinom.ppf(SHARES, 3, 0.4)},
        "poisson negative_binomial geometric",
    ),
    ("trials", {"x": stats.betabinom.ppf(SHARES, 12, 9, 9)}, "binomial beta_binomial"),
]


def shrunk(call, accuracy, **named):
    """Every sixth unit's estimate and limits, and how far each may move."""
    result = call(**named)
    answers = np.array([result.estimate, result.lower, result.upper])[:, ::6]
    sd = (answers[2] - answers[1]) / 4
    return answers.ravel(), np.tile(accuracy * sd, 3)


def fitted(data, family):
    """The maximum, and the fitted law's quantiles. A flat peak lets these move more."""
    result = ss.fit(**data, families=family, rounding=0)
    quantiles = result[family].distribution.ppf([0.1, 0.5, 0.9])
    return np.r_[result[family].loglik, quantiles], np.r_[1e-4, 2e-3 * abs(quantiles)]


CASES = {
    f"{name}, {keyword}={choice}": partial(shrunk, call, accuracy, **{keyword: choice})
    for name, call, keyword, choices, accuracy in SHRINKING
    for choice in choices.split()
} | {
    f"{name}, families={family}": partial(fitted, data, family)
    for name, data, families in FITTING
    for family in families.split()
}


@pytest.mark.parametrize("case", CASES)
def test_the_answer_is_the_released_one(case):
    answers, allowed = CASES[case]()
    released = json.loads(RECORD.read_text())[case]
    assert np.all(np.abs(answers - released) <= allowed), (answers, released)


if __name__ == "__main__":
    lines = (f'"{k}": {call()[0].round(7).tolist()}' for k, call in CASES.items())
    RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n")
