"""Each closed form against quadrature."""

import numpy as np
import pytest
from engine.cases import CASES, fitted
from engine.quadrature import assert_same_law, summarise
from numpy.testing import assert_allclose
from scipy import stats
from scipy.optimize import minimize
from scipy.special import expit, logit, ndtr

import shrinkset as ss

CLOSED = "normal", "beta", "gamma", "amounts", "normal means", "overdispersed", "secant"


@pytest.mark.parametrize("name", CLOSED)
def test_a_fitted_unit_matches_quadrature_under_the_prior_of_the_others(name):
    """Bayes' rule in two steps, which tests each closed form's own posterior."""
    function, (value, size), given, prior = CASES[name]
    analysis = fitted(name)._analysis
    for unit in (1, 2, 3):
        others = np.where(np.arange(len(value)) == unit, np.nan, value)
        own = np.array([unit])
        before = function(others, size, **given, **prior)._analysis.law().take(own)
        ends = before.quantiles(ndtr([-5, 0, 5]).tolist())
        centre, sd = ends[1], analysis.units.sd[unit]
        grid = centre + sd * np.sinh(
            np.linspace(*np.arcsinh((ends[::2] - centre) / sd), 20_001)
        )
        logs = before.logpdf(grid)
        logs += analysis.task.evidence.likelihood.take(own).loglik(grid)
        exact = summarise(grid[:, 0], logs[:, 0])
        assert_same_law(analysis.law().take(own), grid[:, 0], *exact, 0.05)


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
    # The coefficient is fitted by moments, so it is the logit of the mean proportion.
    average = weight @ expit(best[0] + best[1] * z) / weight.sum()
    assert_allclose(result.coefficients, logit(average), atol=0.03)
    assert result.prior_variance**0.5 == pytest.approx(best[1], rel=0.1)
    mean = expit(best[0] + best[1] * z) @ joint(*best) / joint(*best).sum(axis=0)
    assert np.max(abs(result.estimate - mean) / result.sd) < 0.1
