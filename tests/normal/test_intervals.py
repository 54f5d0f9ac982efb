import numpy as np
import pytest
from engine.draws import joint_draws
from normal import oracle
from normal.oracle import random_table, with_intercept
from numpy.testing import assert_allclose
from scipy import stats

import shrinkset as ss
from shrinkset.laws.normal import quantiles

ANY_SE = ["calibrated", "hierarchical", "direct", "morris", "mse", "robust"]
BOOTSTRAPS = ["bootstrap", "carlin-gelfand", "carlin-gelfand-conditional"]
EQUAL_SE = ["naive", "corrected", "conditional"]


@pytest.mark.parametrize("m", [5, 8, 20, 60, 300])
@pytest.mark.parametrize("tau", [0.01, 0.5, 10])
def test_posterior_limits_match_brute_force(m, tau):
    rng = np.random.default_rng([m, int(100 * tau)])
    y, se, covariates = random_table(rng, m, 1, tau, se_ratio=rng.choice([1, 5, 100]))
    flat, level = rng.random() < 0.3, rng.choice([0.5, 0.95, 0.999])
    name = "hierarchical" if flat else "calibrated"
    result = ss.shrink(
        y, se, covariates=covariates, interval=name, level=level, prior="normal"
    )
    weight, mean, sd = oracle.posterior(y, se, with_intercept(covariates), flat)
    for i in {0, se.argmin(), se.argmax(), np.abs(y - result.prior_mean).argmax()}:
        for q, limit in (
            ((1 - level) / 2, result.lower),
            ((1 + level) / 2, result.upper),
        ):
            exact = oracle.quantile(weight, mean[:, i], sd[:, i], q)
            assert abs(limit[i] - exact) < 1e-3 * se[i]
    above = weight @ stats.norm.sf(3, mean, sd)
    assert_allclose(result.probability_above(3), above, atol=1e-3)
    assert_allclose(result.probability_below(3), 1 - above, atol=1e-3)


@pytest.mark.parametrize("m", [6, 15, 60])
@pytest.mark.parametrize("outlier", [3, 5, 7, 9])
def test_limits_of_a_noisy_outlier_are_within_a_fiftieth_of_their_length(m, outlier):
    y, se, none = random_table(np.random.default_rng([m, outlier]), m, tau=0.3)
    i = se.argmax()
    y[i] = 3 + outlier * se[i]
    result = ss.shrink(y, se, prior="normal")
    weight, mean, sd = oracle.posterior(y, se, with_intercept(none))
    exact = [oracle.quantile(weight, mean[:, i], sd[:, i], q) for q in (0.025, 0.975)]
    assert_allclose([result.lower[i], result.upper[i]], exact, atol=np.ptp(exact) / 50)


def test_mixture_quantiles_of_awkward_mixtures():
    rng = np.random.default_rng(0)
    weight = rng.dirichlet([0.3] * 4, 60).T
    mean, sd = 5 * rng.normal(size=(4, 60)), 10 ** rng.uniform(-3, 1, (4, 60))
    levels = [0.001, 0.3, 0.975]
    found, _ = quantiles(weight, mean, sd**2, levels)
    for q, x in zip(levels, found, strict=True):
        assert_allclose((weight * stats.norm.cdf(x, mean, sd)).sum(0), q, rtol=1e-3)


@pytest.mark.parametrize("name", ANY_SE + BOOTSTRAPS + EQUAL_SE)
def test_shift_scale_and_order(name):
    rng = np.random.default_rng(5)
    y, se, x = random_table(rng, 14, 1, se_ratio=1 if name in EQUAL_SE else 10)
    y[3] = np.nan
    options = {"interval": name, "draws": 50}
    base, order = ss.shrink(y, se, covariates=x, **options), rng.permutation(14)
    moved = ss.shrink(
        1e-6 * y[order] + 3e-3,
        1e-6 * se[order],
        covariates=9 + 1e7 * x[order],
        **options,
    )
    assert np.isfinite(base._units).all()
    for field in ("estimate", "lower", "upper"):
        back = (getattr(moved, field) - 3e-3) / 1e-6
        assert_allclose(back, getattr(base, field)[order], atol=1e-6)


@pytest.mark.parametrize("name", ANY_SE + BOOTSTRAPS + EQUAL_SE)
def test_each_group_equals_its_own_fit(name):
    rng = np.random.default_rng(6)
    y, se, x = random_table(rng, 60, 1, se_ratio=1 if name in EQUAL_SE else 10)
    by = rng.permutation(np.repeat(["a", "b", "c"], [15, 20, 25]))
    options = {"interval": name, "draws": 30}
    together = ss.shrink(y, se, covariates=x, by=by, **options)
    for label in "abc":
        own = by == label
        alone = ss.shrink(y[own], se[own], covariates=x[own], **options)
        assert_allclose(np.array(together._units)[:, own], alone._units, atol=1e-8)
        assert_allclose(
            together[label].predict([[1]]).upper, alone.predict([[1]]).upper
        )


@pytest.mark.parametrize("estimator", ["reml", "ml", "fay-herriot", "prasad-rao"])
def test_mse_estimate_is_nearly_unbiased(estimator):
    rng, m, tables = np.random.default_rng(7), 30, 3000
    se = np.linspace(0.6, 1.2, m)
    truth = rng.normal(size=(tables, m))
    y = truth + se * rng.normal(size=truth.shape)
    result = ss.shrink(
        y.ravel(),
        np.tile(se, tables),
        by=np.repeat(range(tables), m),
        estimator=estimator,
        interval="mse",
        n_jobs=1,
    )
    gap = (result.sd**2 - (result.estimate - truth.ravel()) ** 2).reshape(tables, m)
    assert abs(gap.mean()) < 3 * gap.mean(axis=1).std() / np.sqrt(tables)


def test_laird_louis_matches_a_loop_of_refits():
    rng = np.random.default_rng(8)
    y = 1.5 * rng.normal(size=10)
    result = ss.shrink(y, 1, interval="bootstrap", estimator="truncated", draws=40_000)
    drawn = y.mean() + np.sqrt(1 + result.prior_variance) * rng.normal(
        size=(40_000, 10)
    )
    B = 7 / np.maximum(10 * drawn.var(axis=1), 9)
    mean = y[0] - B * (y[0] - drawn.mean(axis=1))
    below = stats.norm.cdf(result.upper[0], mean, np.sqrt(1 - B))
    assert abs(below.mean() - 0.975) < 4 * np.sqrt(2) * below.std() / 200


@pytest.mark.parametrize("conditional", [False, True])
def test_carlin_gelfand_covers_under_the_fitted_prior(conditional):
    rng, n = np.random.default_rng(9), 20_000
    y = 1.6 * rng.normal(size=10)
    name = "carlin-gelfand" + "-conditional" * conditional
    result = ss.shrink(y, 1, interval=name, estimator="truncated", draws=n)
    fitted = result.shrinkage[0]
    multiple = (result.upper[0] - result.estimate[0]) / np.sqrt(1 - fitted)
    drawn = y.mean() + rng.normal(size=(n, 10)) / np.sqrt(fitted)
    if conditional:
        drawn[:, 0] = y[0]
    B, own = 7 / np.maximum(10 * drawn.var(axis=1), 9), drawn[:, 0]
    limit = own - B * (own - drawn.mean(axis=1)) + multiple * np.sqrt(1 - B)
    below = stats.norm.cdf(limit, own - fitted * (own - y.mean()), np.sqrt(1 - fitted))
    assert abs(below.mean() - 0.975) < 4 * np.sqrt(2) * below.std() / np.sqrt(n)


def test_draws_follow_the_posterior():
    y, se, x = random_table(np.random.default_rng(10), 12, 1)
    result = ss.shrink(y, se, covariates=x, prior="normal")
    draws = joint_draws(result, 40_000)
    assert_allclose((draws < result.lower).mean(axis=0), 0.025, atol=4 * 0.00078)
