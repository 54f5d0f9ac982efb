"""Few counts in each unit and a large variance, where normal approximations fail."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import expit, log_expit, logsumexp, softmax

import shrinkset as ss
from shrinkset.shrinkage.linked.fit import find_mode

Z = np.linspace(-6, 6, 1201)
SHRINK = {"binomial": ss.shrink_proportions, "poisson": ss.shrink_rates}


def simulated(family, sd, units=60, length=4, level=-1.0):
    rng = np.random.default_rng(0)
    unit, x = np.arange(units).repeat(length), rng.normal(size=units * length)
    t = level + 0.7 * x + sd * rng.normal(size=units)[unit]
    y = rng.poisson(np.exp(t)) if family == "poisson" else rng.binomial(1, expit(t))
    return {"y": y, "unit": unit, "x": x - x.mean()}


def fitted(family, data, **options):
    options = {"estimator": "ml", "interval": "naive"} | options
    return SHRINK[family]("y", unit="unit", covariates="x", data=data, **options)


def loglik(family, y, t):
    return y * t - np.exp(t) if family == "poisson" else log_expit((2 * y - 1) * t)


def joint(family, data, level, slope, sd, z=Z):
    """Shape (effects, units): the log density of each unit's effect and rows."""
    rows = loglik(family, data["y"], level + slope * data["x"] + sd * z[:, None])
    by_unit = rows.reshape(len(z), data["unit"].max() + 1, -1).sum(axis=2)
    return by_unit - z[:, None] ** 2 / 2


def test_visits_match_glmer(shared):
    # glmer(y ~ visit + (1 | person), family = binomial, nAGQ = 50)
    data = shared / "cases/binary_small_clusters.csv"
    r = ss.shrink_proportions(
        "y", unit="person", covariates="visit", estimator="ml", data=data
    )
    assert r.coefficients[1] == pytest.approx(-0.858, abs=1e-3)
    assert r.variances["person"] ** 0.5 == pytest.approx(4.23, abs=0.01)

    # The priors on the slope and the variance move it by a tenth of its error of 0.104.
    solution = r._analysis.solution
    adjusted = find_mode(*solution.table[:2], "adjusted", True)
    ratio = adjusted.at.coefficients[0, 1] / solution.point.coefficients[1]
    assert ratio * r.coefficients[1] == pytest.approx(-0.858, abs=0.015)


@pytest.mark.parametrize(
    ("family", "sd", "level"),
    [("binomial", 1, -1), ("binomial", 4, -1), ("poisson", 1, -1), ("poisson", 3, -4)],
)
def test_ml_maximises_the_marginal_likelihood(family, sd, level):
    data = simulated(family, sd, level=level)
    best = minimize(
        lambda at: -logsumexp(joint(family, data, *at), axis=0).sum(), [level, 0.7, sd]
    ).x
    r = fitted(family, data)
    assert_allclose(r.coefficients, best[:2], atol=0.01)
    assert r.variances["unit"] ** 0.5 == pytest.approx(best[2], rel=0.004)


def test_nested_effects_nearly_maximise_it():
    data, z = simulated("binomial", 3, units=120, length=3), np.linspace(-5, 5, 31)
    # Groups of four units, loosely by their results, so that both variances count.
    totals = np.bincount(data["unit"], data["y"])
    order = np.argsort(totals + np.random.default_rng(1).normal(0, 1.5, 120))
    data["group"] = (np.argsort(order) // 4)[data["unit"]]

    def deviance(at):
        each = [joint("binomial", data, at[0] + at[3] * g, *at[1:3], z) for g in z]
        groups = logsumexp(each, axis=1)[:, order].reshape(len(z), -1, 4).sum(axis=2)
        return -logsumexp(groups - z[:, None] ** 2 / 2, axis=0).sum()

    r = fitted("binomial", data, effects=["group"])
    found = [*r.coefficients, *np.sqrt(list(r.variances.values()))]
    assert_allclose(found, minimize(deviance, [-1, 0.7, 2, 1], tol=1e-3).x, rtol=0.01)


@pytest.mark.parametrize(
    ("family", "sd", "level"), [("binomial", 4, -1), ("poisson", 2.5, -2)]
)
def test_units_have_their_exact_posteriors(family, sd, level):
    # With so many units, the coefficients are as good as known.
    data = simulated(family, sd, units=1000, level=level)
    r = fitted(family, data)
    (level, slope), sd = r.coefficients, r.variances["unit"] ** 0.5
    mass = softmax(joint(family, data, level, slope, sd), axis=0)
    link = np.exp if family == "poisson" else expit
    value = link(level + slope * data["x"] + sd * Z[:, None]).mean(axis=1)
    few = np.bincount(data["unit"], data["y"]) < 30
    assert_allclose(((r.estimate - value @ mass) / r.sd)[few], 0, atol=0.05)
    reached = (mass.cumsum(axis=0) - mass / 2).T
    for limits, tail in (r.lower, 0.025), (r.upper, 0.975):
        chance = np.array(
            [np.interp(x, value, own) for x, own in zip(limits, reached, strict=True)]
        )
        assert_allclose(chance[few], tail, atol=0.005)


@pytest.mark.parametrize("family", SHRINK)
@pytest.mark.parametrize("crossed", [False, True])
@pytest.mark.parametrize(("sd", "level"), [(1, -5), (8, -12)])
def test_rare_events_and_huge_variances_settle(family, crossed, sd, level):
    data = simulated(family, sd, level=level)
    data["rater"] = np.arange(len(data["y"])) % 7
    options = {"effects": ["rater"]} if crossed else {}
    r = fitted(family, data, interval="calibrated", **options)
    solution = r._analysis.solution
    assert solution.point.mode.converged and solution.spread.mode.converged
    assert (r.lower < r.upper).all() and np.isfinite(r.upper).all()


def test_large_counts_keep_their_dispersion_after_a_named_estimator():
    rng, unit = np.random.default_rng(0), np.arange(2000).repeat(4)
    y = 3 * rng.poisson(1e4 * np.exp(rng.normal(size=2000))[unit])
    data = {"y": y, "unit": unit, "x": rng.normal(size=len(y))}
    r = fitted("poisson", data, interval="calibrated")
    found = r._analysis.solution.spread.mode.working.dispersion
    assert found == pytest.approx(3, abs=0.2)
