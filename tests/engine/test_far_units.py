"""A unit far from all the others gets about the interval of its own data."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import shrinkset as ss


def hospitals(m):
    rng = np.random.default_rng(m)
    trials = rng.integers(50, 500, m)
    return rng.binomial(trials, rng.beta(200, 800, m)), trials


@pytest.mark.parametrize("m", [20, 300])
@pytest.mark.parametrize("saved", [False, True])
@pytest.mark.parametrize(("hits", "trials"), [(0, 1000), (100, 100), (20, 20)])
def test_a_lone_count_at_an_end_is_not_taken_as_certain(m, saved, hits, trials):
    others = hospitals(m)
    if saved:
        prior = ss.shrink_proportions(*others).export_prior()
        result = ss.shrink_proportions([hits], [trials], prior=prior)
    else:
        result = ss.shrink_proportions(np.r_[hits, others[0]], np.r_[trials, others[1]])
    assert result.upper[0] - result.lower[0] > stats.beta.ppf(0.95, 0.5, trials + 0.5)


@pytest.mark.parametrize("m", [20, 300])
def test_a_saved_prior_leaves_a_far_rate_alone(m):
    rng = np.random.default_rng(0)
    exposure = rng.uniform(1, 30, m)
    old = ss.shrink_rates(rng.poisson(exposure * rng.gamma(2, 0.2, m)), exposure)
    new = ss.shrink_rates([1, 10_000], [1, 1], prior=old.export_prior())
    assert_allclose([new.lower[1], new.upper[1]], stats.gamma.interval(0.95, 1e4), 1e-3)
    assert new.estimate[0] < 0.8
    assert new.probability_above(10_000)[1] == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize("count", [10, 12_000])
@pytest.mark.parametrize("prior", ["auto", "normal"])
def test_a_saved_prior_leaves_a_far_estimate_alone(prior, count):
    rng = np.random.default_rng(0)
    old = ss.shrink(rng.normal(0, 1.5, 300), 1.0, prior=prior)
    y = np.r_[-1e6, rng.normal(0, 1.5, count)]
    new = ss.shrink(y, 1.0, prior=old.export_prior())
    assert_allclose([new.lower[0], new.upper[0]], -1e6 + np.r_[-1.96, 1.96], 0, 0.01)
    assert np.median(new.shrinkage) > 0.3


def test_a_saved_prior_lets_go_smoothly():
    old = ss.shrink(np.random.default_rng(0).normal(0, 1.5, 300), 1.0, prior="normal")
    # With too few ordinary units beside them, the prior would not be used at all.
    y = np.append(np.linspace(0, 10, 1001), np.zeros(1000))
    steps = np.diff(ss.shrink(y, 1.0, prior=old.export_prior()).estimate[:1001])
    assert 0 < steps.min() < steps.max() < 0.06


@pytest.mark.parametrize("wild", [-1e18, 1e30])
def test_an_estimate_beyond_the_digits_of_its_error_keeps_its_value(wild):
    rng = np.random.default_rng(0)
    se = rng.lognormal(0, 0.5, 150)
    result = ss.shrink(np.r_[wild, rng.normal(0, np.hypot(1, se[1:]))], se, n=6)
    assert_allclose([result.lower[0], result.estimate[0], result.upper[0]], wild, 1e-12)
