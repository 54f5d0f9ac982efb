"""Tables at the edge of what doubles, and the solvers, can do."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import shrinkset as ss
from shrinkset.shrinkage.classical.conjugate import modes, moments

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def assert_usable(units, high=np.inf):
    assert np.isfinite([units.estimate, units.lower, units.upper, units.sd]).all()
    assert ((units.lower >= 0) & (units.lower < units.upper)).all()
    assert (units.upper <= high).all()


def test_a_proportion_whose_prior_mean_rounds_to_one():
    rng = np.random.default_rng(1)
    x = np.append(rng.normal(size=40), np.linspace(25, 40, 60))
    trials = rng.integers(1, 30_000, 100)
    hits = rng.binomial(trials, special.expit(2 * x + 0.3 * rng.normal(size=100)))
    closed = ss.shrink_proportions(hits, trials, covariates=x, prior="conjugate")
    assert_usable(closed, 1)
    result = ss.shrink_proportions(hits, trials, covariates=x)
    assert np.isfinite([result.estimate, result.sd]).all()
    # Limits may meet only where the true value itself rounds to 1.
    assert ((result.lower < result.upper) | (result.lower == 1) & (x > 20)).all()
    assert (result.lower >= 0).all() and (result.upper <= 1).all()
    for own in closed, result:
        assert not np.isnan(own.probability_above(0.5)).any()


@pytest.mark.parametrize(
    "call",
    [
        ss.shrink_proportions,
        ss.shrink_rates,
        lambda y, n, **more: ss.shrink_means(y / n, n, family="gamma", shape=2, **more),
    ],
)
def test_predictions_far_outside_the_covariates(call):
    x, count = np.arange(8.0), np.array([1.0, 3, 2, 9, 12, 30, 28, 60])
    assert_usable(call(count, np.full(8, 90), covariates=x).predict([-1e4, 1e4]))


def test_a_line_that_passes_between_two_close_rows_separates_them_all():
    table, x = ([0, 0, 0, 2, 2], [2] * 5), np.array([-1, -0.5, 0, 0.001, 1])
    result = ss.shrink_proportions(*table, covariates=x, prior="conjugate")
    assert any("single out 5 units" in note for note in result.notes)
    assert_usable(result, 1)
    assert_usable(ss.shrink_proportions(*table, covariates=x), 1)


def test_the_default_names_a_category_with_no_events():
    count, kind = [3, 9, 1, 6, 4, 0, 0], [0, 0, 0, 0, 0, 1, 1]
    result = ss.shrink_proportions(count, [20] * 7, covariates=kind)
    assert any("single out 2 units" in note for note in result.notes)
    assert_usable(result, 1)


def test_moments_solve_their_equations_under_a_link_that_is_not_canonical():
    rng = np.random.default_rng(3)
    x = rng.normal(size=(100, 3)) ** 3
    y = np.exp(np.clip(x @ [2, -1, 1] + 2 * rng.standard_t(4, 100), -12, 12))
    result = ss.shrink_means(
        y, np.full(100, 40), family="gamma", shape=2, covariates=x, estimator="moments"
    )
    # With equal sizes they are the score equations of a gamma regression.
    design = np.column_stack([np.ones(100), x])
    assert_allclose(design.T @ (y / result.prior_mean - 1), 0, atol=1e-6)
    assert not result.notes


@pytest.mark.parametrize("estimator", ["adjusted", "ml", "moments"])
def test_a_search_that_is_cut_short_says_so(estimator, monkeypatch):
    def notes():
        count, size = [0, 6, 2, 4, 7, 3, 1, 17], [14, 10, 13, 25, 18, 12, 26, 40]
        return ss.shrink_proportions(
            count, size, estimator=estimator, interval="score"
        ).notes

    assert not notes()
    monkeypatch.setattr(modes, "maximise", partial(modes.maximise, iterations=1))
    monkeypatch.setattr(moments, "MAX_ROUNDS", 1)
    assert "did not converge" in notes()[0]


def test_many_small_counts_against_scipy():
    rng = np.random.default_rng(2)
    exposure = rng.lognormal(size=3000)
    events = rng.poisson(exposure * rng.gamma(0.5, 2, 3000))
    result = ss.shrink_rates(events, exposure, estimator="ml")

    def loss(theta):
        shape, rate = np.exp(theta)
        return -stats.nbinom.logpmf(events, shape, rate / (rate + exposure)).sum()

    best = optimize.minimize(loss, [0, 0])
    assert_allclose(result.loglik, -best.fun, rtol=1e-10)
    assert_allclose(result.prior_strength, np.exp(best.x[0]), rtol=1e-5)


@pytest.mark.parametrize("call", [ss.shrink_proportions, ss.shrink_rates])
@pytest.mark.parametrize("known", [True, False])
def test_ranks_where_true_values_span_many_orders_of_magnitude(call, known):
    rng = np.random.default_rng(4)
    size = np.ceil(rng.lognormal(6, 1, 200))
    count = rng.binomial(size.astype(int), rng.beta(0.05, 25, 200))
    rates = call is ss.shrink_rates
    mean = np.full(200, 0.002)
    mean[0] = mean[0] if known else np.nan
    result = call(count, size, prior_mean=mean, prior_strength=0.05 if rates else 25)
    a, b = 0.05 + count, 25 + size
    if not known:
        # The row outside the model has Jeffreys' prior.
        a[0], b[0] = count[0] + 0.5, size[0] + 0.5
    draws = rng.gamma(a, 1 / b, (5000, 200))
    if not rates:
        draws = rng.beta(a, b - count, (5000, 200))
    wanted = stats.rankdata(-draws, axis=1).mean(axis=0)
    assert_allclose(result.ranks().expected_rank, wanted, atol=5)
