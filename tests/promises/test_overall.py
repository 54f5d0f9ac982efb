"""The interval of a new unit, and the test of small-study effects."""

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import minimize_scalar

import shrinkset as ss


def studies(seed, count, trend=0.0):
    rng = np.random.default_rng(seed)
    se = rng.uniform(0.2, 1, count)
    return rng.normal(2 + trend * se, np.hypot(0.7, se)), se


@pytest.mark.parametrize("keywords", [{}, {"estimator": "reml"}])
def test_a_new_unit_has_the_interval_of_higgins_among_many(keywords):
    y, se = studies(0, 400)
    textbook = ss.shrink(y, se, estimator="reml")
    sd = np.sqrt(textbook.prior_variance + textbook.overall.se**2)
    limits = stats.t.interval(0.95, 398, textbook.overall.estimate, sd)
    found = ss.shrink(y, se, **keywords).overall
    assert (found.new_lower, found.new_upper) == pytest.approx(limits, abs=0.2 * sd)


def test_among_few_a_new_unit_is_covered_and_no_trend_is_found():
    found = [ss.shrink(*studies(seed, 10)).overall for seed in range(60)]
    held = [np.diff(stats.norm.cdf([f.new_lower, f.new_upper], 2, 0.7)) for f in found]
    assert np.mean(held) > 0.95 - 2 * stats.sem(np.ravel(held))
    assert stats.kstest([f.trend_p for f in found], "uniform").pvalue > 0.01


def test_a_new_unit_has_a_new_group_too():
    rng, group = np.random.default_rng(0), np.arange(400) // 4
    truth = rng.normal(0, 2, 100)[group] + rng.normal(size=400)
    found = ss.shrink(rng.normal(truth, 0.5), 0.5, effects=group).overall
    limits = stats.norm.interval(0.95, truth.mean(), truth.std())
    assert (found.new_lower, found.new_upper) == pytest.approx(limits, abs=0.4)


@pytest.mark.parametrize("trend", [0, 0.7, 1.5])
def test_the_trend_is_that_of_a_random_effects_regression(trend):
    y, se = studies(1, 60, trend)
    x = np.c_[np.ones(60), se]

    def regression(variance):
        weight = 1 / (se**2 + variance)
        information = x.T * weight @ x
        line = np.linalg.solve(information, x.T * weight @ y)
        deviance = weight @ (y - x @ line) ** 2 - np.log(weight).sum()
        t = line[1] / np.sqrt(np.linalg.inv(information)[1, 1])
        return deviance + np.linalg.slogdet(information)[1], t

    t = regression(minimize_scalar(lambda v: regression(v)[0], bounds=(0, 5)).x)[1]
    found = stats.t.isf(ss.shrink(y, se).overall.trend_p / 2, 58)
    assert found == pytest.approx(abs(t), rel=0.1, abs=0.05)


def test_equal_errors_have_no_trend_and_six_values_unpack():
    found = ss.shrink(studies(0, 10)[0], 0.5).overall
    assert found.trend_p is None and len(found) == 6
