import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from normal.oracle import at, random_table, with_intercept
from numpy.testing import assert_allclose
from scipy import stats

import shrinkset as ss
from shrinkset.shrinkage.classical.normal import marginal as likelihood


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(
    seed=st.integers(0, 2**32),
    m=st.integers(6, 25),
    k=st.integers(0, 2),
    tau=st.sampled_from([0, 0.1, 1, 30]),
    se_ratio=st.sampled_from([1, 10, 300]),
    outlier=st.sampled_from([0, 4, 8]),
)
def test_no_grid_beats_the_likelihood_estimators(seed, m, k, tau, se_ratio, outlier):
    y, se, covariates = random_table(np.random.default_rng(seed), m, k, tau, se_ratio)
    # A noisy unit far out makes a second mode.
    y[se.argmax()] += outlier * se.max()
    x, grid = with_intercept(covariates), np.append(0, np.geomspace(1e-7, 1e6, 3000))
    dense = at(grid, y, se, x)
    for name in ("ml", "reml"):
        tau2 = ss.shrink(y, se, covariates=covariates, estimator=name).prior_variance
        assert at(np.array([tau2]), y, se, x)[name] >= dense[name].max() - 1e-9
    mode = ss.shrink(y, se, covariates=covariates, prior="normal").prior_variance
    found = at(np.array([mode]), y, se, x)
    best = (dense["reml"][1:] + np.log(dense["prior"][1:])).max()
    assert found["reml"] + np.log(found["prior"]) >= best - 1e-9


@pytest.mark.parametrize("k", [0, 2, 12])
def test_loglik_and_coefficient_errors(k):
    y, se, covariates = random_table(np.random.default_rng(k), 40, k)
    covariates = covariates * 50 + 2000
    result = ss.shrink(y, se, covariates=covariates, estimator="reml")
    exact = at(np.array([result.prior_variance]), y, se, with_intercept(covariates))
    assert_allclose(result.loglik, exact["ml"][0])
    assert_allclose(result.estimate, exact["mean"][0])
    assert_allclose(result.coefficient_se**2, np.diag(exact["covariance"][0]))


@pytest.mark.parametrize("spread", [0.3, 3])
@pytest.mark.parametrize("p", [0, 1])
def test_equal_variance_rules(spread, p):
    m, D = 12, 4.0
    y = spread * 2 * np.random.default_rng(1).normal(size=m)
    r = y - p * y.mean()
    ratio = D / (r @ r)
    for options, B in [
        ({"estimator": "james-stein"}, (m - p - 2) * ratio),
        ({"estimator": "positive-part"}, min((m - p - 2) * ratio, 1)),
        ({"estimator": "truncated", "d": 4}, min((m - 4) * ratio, (m - 4) / (m - p))),
        ({"estimator": "ml"}, min(m * ratio, 1)),
        ({"estimator": "reml"}, min((m - p) * ratio, 1)),
    ]:
        result = ss.shrink(y, 2, prior_mean=None if p else 0, **options)
        assert_allclose(result.estimate, y - B * r, atol=1e-12)
        assert_allclose(result.shrinkage, B)


def test_variance_limits_are_chi_square_limits_for_equal_variances():
    y = 3 * np.random.default_rng(2).normal(size=20)
    limits = y.var() * 20 / stats.chi2.ppf([0.95, 0.05], 19) - 1
    result = ss.shrink(y, 1, estimator="reml", level=0.9)
    assert_allclose(result.prior_variance_interval, limits)


def test_known_prior_gives_the_conjugate_answer():
    result = ss.shrink([4.0, np.nan], [2, 1], prior_mean=1, prior_variance=12)
    assert_allclose(result.estimate, [3.25, 1])
    assert_allclose(result.upper, stats.norm.ppf(0.975, [3.25, 1], np.sqrt([3, 12])))


def test_known_variance_allows_for_the_estimated_mean():
    y, se, covariates = random_table(np.random.default_rng(3), 4, 1)
    result = ss.shrink(y, se, covariates=covariates, prior_variance=2)
    exact = at(np.array([2.0]), y, se, with_intercept(covariates))
    assert_allclose(result.estimate, exact["mean"][0])
    assert_allclose(result.sd**2, exact["variance"][0])


@pytest.mark.parametrize("tau", [0.02, 1])
def test_pooling_a_large_table_agrees_with_the_exact_path(monkeypatch, tau):
    m = likelihood.POOL_FROM + 1
    y, se, covariates = random_table(np.random.default_rng(4), m, 2, tau)
    y[::97] = np.nan
    pooled = ss.shrink(y, se, covariates=covariates, prior="normal")
    _ = pooled._units
    monkeypatch.setattr(likelihood, "POOL_FROM", 10 * m)
    exact = ss.shrink(y, se, covariates=covariates, prior="normal")
    assert pooled.prior_variance != exact.prior_variance
    for field in ("estimate", "lower", "upper"):
        gap = (getattr(pooled, field) - getattr(exact, field)) / exact.sd
        assert np.abs(gap).max() < 1e-3


@pytest.mark.parametrize("smallest", [0, 1e-5, 1e-4, 1e-2])
@pytest.mark.parametrize("seed", range(4))
def test_dersimonian_laird_beside_a_very_precise_unit(smallest, seed):
    y, se, covariates = random_table(np.random.default_rng(seed), 15, 2, tau=3)
    se[0] = smallest
    # In contrasts that remove the regression, no weight is large.
    contrasts = np.linalg.svd(with_intercept(covariates)).U[:, 3:]
    precision = np.linalg.inv(contrasts.T * se**2 @ contrasts)
    exact = (y @ contrasts @ precision @ contrasts.T @ y - 12) / precision.trace()
    result = ss.shrink(y, se, covariates=covariates, estimator="dersimonian-laird")
    assert_allclose(result.prior_variance, exact, rtol=1e-5)
