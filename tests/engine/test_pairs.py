"""Each closed form against quadrature, and quadrature against brute force."""

import numpy as np
import pytest
from engine.cases import CASES, fitted
from numpy.testing import assert_allclose
from scipy import stats
from scipy.optimize import minimize
from scipy.special import expit

import shrinkset as ss
from shrinkset.laws.normal import NormalMixture
from shrinkset.shrinkage.classical.conjugate import modes
from shrinkset.shrinkage.likelihoods.base import Likelihood
from shrinkset.shrinkage.likelihoods.normal import NormalErrors

CLOSED = (
    "normal",
    "skewed",
    "known mean",
    "beta",
    "gamma",
    "amounts",
    "normal means",
    "overdispersed",
    "secant",
)
Q = (0.025, 0.5, 0.975)


def assert_same_law(law, oracle, within):
    sd = np.sqrt(oracle.variance())
    assert np.max(abs(law.quantiles(Q) - oracle.quantiles(Q)) / sd) < within
    assert np.max(abs(law.mean() - oracle.mean()) / sd) < within
    assert_allclose(np.sqrt(law.variance()), sd, rtol=within)


@pytest.mark.parametrize("name", CLOSED)
def test_closed_forms_match_quadrature(name):
    analysis = fitted(name)._analysis
    likelihood, design = analysis.task.evidence.take(np.arange(1, 13))
    prior = analysis.solution.prior().law(design, likelihood)
    closed, oracle = likelihood.update(prior), Likelihood.update(likelihood, prior)
    assert type(closed) is type(prior) is not type(oracle)
    assert_same_law(closed, oracle, 0.015)


@pytest.mark.parametrize("name", ["normal", "beta", "gamma", "amounts", "secant"])
def test_a_fitted_unit_matches_quadrature_under_the_prior_of_the_others(name):
    """Bayes' rule in two steps, which tests each engine's own posterior."""
    function, (value, size), given, prior = CASES[name]
    analysis = fitted(name)._analysis
    for unit in (1, 2, 3):
        others = np.where(np.arange(len(value)) == unit, np.nan, value)
        before = function(others, size, **given, **prior)._analysis.solution.law()
        own = np.array([unit])
        oracle = Likelihood.update(
            analysis.task.evidence.likelihood.take(own), before.take(own)
        )
        assert_same_law(analysis.solution.law().take(own), oracle, 0.05)


def test_quadrature_finds_spikes_far_tails_and_precise_units():
    y, se = np.array([0.5, 2.5, 40, 1, 3]), np.array([1, 1, 1, 1e-6, 1e4])
    weight, variance = np.array([[0.9], [0.1]]), np.array([[1e-8], [9]]) + 0 * y
    prior, data = NormalMixture.of(weight, 0 * y, variance), NormalErrors(y, se)
    assert_same_law(Likelihood.update(data, prior), data.update(prior), 0.02)


def test_counts_take_a_normal_prior_on_their_logits():
    rng = np.random.default_rng(0)
    trials = rng.integers(3, 60, 500)
    hits = rng.binomial(trials, expit(rng.normal(-2.5, 0.8, 500)))
    result = ss.shrink_proportions(hits, trials, prior="normal")
    z, weight = np.polynomial.hermite_e.hermegauss(60)

    def joint(mean, sd):
        return weight[:, None] * stats.binom.pmf(
            hits, trials, expit(mean + sd * z)[:, None]
        )

    best = minimize(lambda t: -np.log(joint(*t).sum(axis=0)).sum(), [-2.5, 0.8]).x
    assert_allclose([*result.coefficients, result.prior_variance**0.5], best, atol=0.03)
    mean = expit(best[0] + best[1] * z) @ joint(*best) / joint(*best).sum(axis=0)
    assert np.max(abs(result.estimate - mean) / result.sd) < 0.1


def test_a_pilot_finds_the_peak_that_a_full_search_does(monkeypatch):
    rng = np.random.default_rng(0)
    size = np.exp(rng.uniform(0, 9, 6000))
    events = rng.poisson(size * np.where(size < 50, rng.gamma(0.5, 2, 6000), 1))
    quick = ss.shrink_rates(events, size, estimator="ml").loglik
    monkeypatch.setattr(modes, "PILOT_UNITS", 10**9)
    assert quick == pytest.approx(ss.shrink_rates(events, size, estimator="ml").loglik)
