"""Each shortcut against the exact path."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from priors.effects import simulate
from scipy.special import logsumexp
from scipy.stats import logistic, norm
from shrinkset.shrinkage.engines.mixtures import fitting, importance, lookup, points
from shrinkset.shrinkage.engines.mixtures.trend import regress
from shrinkset.shrinkage.priors.shapes import NORMAL, SHAPES, flexible

import shrinkset as ss
from shrinkset.laws.normal import NormalMixture


def loglik(shape, theta, data):
    log_weight, offset, variance = (v[:, None] for v in shape.components(theta[2:]))
    scale = np.exp(theta[1] * data.imprecision)
    sd = np.sqrt(variance * scale**2 + data.noise)
    logs = log_weight + norm.logpdf(data.value, theta[0] + offset * scale, sd)
    return logsumexp(logs, axis=0) @ data.tally


def exact_points(effects, m):
    _, y, se = simulate(effects, m)
    return points.Points(y, se**2, np.log(se), np.ones(m))


@pytest.mark.parametrize("shape", [*SHAPES, flexible(3)], ids=lambda shape: shape.name)
def test_likelihood_and_gradient(shape):
    data = exact_points("skewed", 50)
    theta = np.random.default_rng(0).normal(0, 0.5, 2 + len(shape.beliefs))
    batch = points.stack([data])
    parts, _ = fitting._nudged([shape], [0, 1], theta[None])
    value, gradient, _ = fitting._scores(theta[None], parts, batch)
    assert np.exp(shape.components(theta[2:]).log_weight).sum() == pytest.approx(1)
    assert value == pytest.approx(loglik(shape, theta, data))
    near = importance._loglik_near(shape, theta[None] + 0.3, batch)
    assert near(theta[None, None])[0] == pytest.approx(value)
    rises = [
        loglik(shape, theta + step, data) - loglik(shape, theta - step, data)
        for step in 1e-5 * np.eye(len(theta))
    ]
    assert_allclose(gradient[0], np.array(rises) / 2e-5, atol=1e-3)


def test_importance_sampling_matches_quadrature():
    data = exact_points("normal", 40)
    freedom = np.array([[1.0, fitting.PINNED]])
    tables = fitting.PointBatch(points.stack([data]), np.zeros(1), freedom)
    (modes,) = fitting.climb([fitting.Search.alone(NORMAL, [[0, 0, 0]])], tables)
    (cloud,) = importance.explore(modes, tables)

    mean, log_variance = np.meshgrid(np.arange(-2, 2, 0.04), np.arange(-7, 3, 0.1))
    sd = np.sqrt(np.exp(log_variance)[..., None] + data.noise)
    logs = norm.logpdf(data.value, mean[..., None], sd).sum(axis=-1)
    x = log_variance - np.log(4)
    logs += logistic.logpdf(mean) + np.log(2 * logistic.cdf(x) * logistic.pdf(x))
    assert cloud.log_evidence == pytest.approx(
        logsumexp(logs) + np.log(0.004), abs=0.05
    )
    weight = np.exp(logs - logsumexp(logs))
    expected = (weight * mean).sum(), 0, (weight * log_variance).sum()
    assert_allclose(cloud.weight @ cloud.theta, expected, atol=0.05)


@pytest.mark.parametrize("effects", ["spike-and-slab", "two-humped", "heavy-tailed"])
def test_condensed_likelihood_is_within_1e_4_for_each_unit(effects):
    data = exact_points(effects, 60_000)
    few = points.condense(data, points.find_core(*data[:2]))
    assert len(few.value) < 1500
    assert few.tally.sum() == 60_000
    for mode in ss.shrink(
        data.value, np.sqrt(data.noise)
    )._analysis.solution.verdict.modes:
        exact = loglik(mode.shape, mode.theta, data)
        assert loglik(mode.shape, mode.theta, few) == pytest.approx(exact, abs=6)


@pytest.mark.parametrize("effects", ["spike-and-slab", "two-humped", "spread"])
def test_lookup_is_within_a_fiftieth_of_an_sd(effects, monkeypatch):
    _, y, se = simulate(effects, 100_000)
    x = np.random.default_rng(0).normal(size=(len(y), 3))
    model = ss.shrink(y, se, covariates=x)._analysis.solution
    fast = model.units()
    monkeypatch.setattr(lookup, "EXACT_UP_TO", np.inf)
    exact = model.units()
    errors = np.abs(np.array(fast[:4]) - exact[:4]) / exact.sd
    assert errors.max() < 0.02
    assert np.mean(errors[0] > 1e-9) > 0.25, "too few units were interpolated"


@pytest.mark.parametrize("side", [1, -1])
def test_many_new_units_get_what_a_saved_prior_gives_few(side):
    _, y, se = simulate("skewed", 43_000)
    x = np.random.default_rng(0).normal(size=len(y))
    y = side * (y + x)
    prior = ss.shrink(y[:3000], se[:3000], covariates=x[:3000]).export_prior()

    def applied(rows):
        found = ss.shrink(y[rows], se[rows], covariates=x[rows], prior=prior)
        names = "estimate", "lower", "upper", "prior_mean", "sd"
        return np.array([getattr(found, name)[:2000] for name in names])

    fast, exact = applied(slice(3000, None)), applied(slice(3000, 5000))
    errors = np.abs(fast - exact) / exact[-1]
    assert errors.max() < 0.02
    assert np.mean(errors[0] > 1e-9) > 0.25, "too few units were interpolated"


def test_single_precision_keeps_the_digits_of_both_tails():
    rng = np.random.default_rng(0)
    weight = rng.dirichlet(np.full(6, 0.3), 300).T
    sd = rng.lognormal(0, 2, weight.shape)
    law = NormalMixture.of(weight, 1e6 + rng.normal(0, 3, weight.shape), sd**2)
    chances = np.array([1e-9, 0.025, 0.4, 0.975, 1 - 1e-9])
    x, tail = law.quantiles(chances.tolist()), np.minimum(chances, 1 - chances)[:, None]
    assert (np.abs(law.cdf(x) - chances[:, None]) < 1e-3 * tail).all()
    assert (np.abs(law.rough_cdf(x) - law.cdf(x)) < 1e-4 * tail).all()


def test_a_point_far_from_every_component_still_weighs_the_draws():
    data = exact_points("normal", 50)
    data.value[0] = 40
    theta = np.random.default_rng(0).normal(0, 0.01, (5, 3))
    near = importance._loglik_near(NORMAL, np.zeros((1, 3)), points.stack([data]))
    exact = [loglik(NORMAL, own, data) for own in theta]
    assert_allclose(near(theta[None])[0], exact, atol=1e-3)


def test_damping_reaches_the_same_height_on_a_ridge():
    data = points.stack([exact_points("skewed", 2000)])
    tables = fitting.PointBatch(data, np.zeros(1), np.array([[1.0, 0.6]]))
    search = fitting.Search.alone(flexible(3), [[0, 0, -1, -1, 0, 0, -1, 1, 2]])
    ((plain,),), ((damped,),) = (
        fitting.climb([search], tables, ridges=ridges) for ridges in (False, True)
    )
    assert damped.loglik == pytest.approx(plain.loglik, abs=0.3)
    assert np.linalg.eigvalsh(damped.curvature).min() > 0


def test_left_out_residuals_are_those_of_refitting_without_the_unit():
    rng = np.random.default_rng(0)
    x = np.vstack([np.ones(400), rng.normal(size=(20, 400))])
    y, weight = rng.normal(size=400), rng.uniform(0.5, 2, 400)
    trend = regress(x, np.empty(0), y, np.zeros(21), y * weight, weight)
    slopes = x[1:] - (x[1:] @ weight / weight.sum())[:, None]
    y = y - y @ weight / weight.sum()
    for i in range(5):
        others = slopes * weight * (np.arange(400) != i)
        covariance = np.linalg.inv(others @ slopes.T)
        own = slopes[:, i]
        assert trend.left_out[i] == pytest.approx(y[i] - own @ covariance @ others @ y)
        assert trend.slope_error[i] == pytest.approx(own @ covariance @ own)
