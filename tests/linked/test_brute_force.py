"""Against dense covariance matrices, with the variances on a grid or maximised."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import expit, ndtr, softmax

import shrinkset as ss
from shrinkset.shrinkage.linked import fit
from shrinkset.shrinkage.linked.variances import SLIGHT_SHARE
from shrinkset.shrinkage.sampling import Sampler

# A ring of seven with a chord, a pair, and an island.
PAIRS = [(i, (i + 1) % 7) for i in range(7)] + [(0, 3), (7, 8)]
PART = np.array([0] * 7 + [1, 1, 2])


def spatial_covariance():
    graph = np.zeros((10, 10))
    graph[tuple(np.transpose(PAIRS))] = 1
    graph += graph.T
    precision = np.diag(graph.sum(axis=1) + 1 / np.bincount(PART)[PART]) - graph
    covariance = np.linalg.inv(precision)
    return covariance / (covariance.diagonal().mean() - covariance.mean())


def time_covariance(unit, time, lasting, drift, trend, correlation):
    same, gap = unit[:, None] == unit, abs(time[:, None] - time)
    walk = 1 + np.minimum(time[:, None], time)
    return same * (lasting + drift * correlation**gap) + trend * walk


def condition(prior, y, se):
    """The restricted log-likelihood and the posterior, under a flat common mean."""
    seen = ~np.isnan(y)
    inverse = np.linalg.inv(prior[..., seen, :][..., seen] + np.diag(se[seen] ** 2))
    information = inverse.sum(axis=(-1, -2))
    level = inverse.sum(axis=-1) @ y[seen] / information
    left, gain = y[seen] - level[..., None], prior[..., seen] @ inverse
    loglik = np.linalg.slogdet(inverse)[1] - np.log(information)
    loglik -= np.vecdot(left, np.matvec(inverse, left))
    pull = 1 - gain.sum(axis=-1)
    covariance = prior - gain @ prior[..., seen, :]
    covariance += pull[..., None] * pull[..., None, :] / information[..., None, None]
    return loglik / 2, level[..., None] + np.matvec(gain, left), covariance


def gaussian(result):
    """The fit in which every effect is normal, which the default starts from."""
    return result._components("to test").structured.rows_fit


def hyperprior(result, between, trend=None):
    """The log prior for limits, and the further factor for estimates.

    Its two scales are rough figures of the data, and are taken from the fit.
    """
    mode = gaussian(result).spread.mode
    scales = np.array([mode.hyperprior.noise, mode.hyperprior.taper[0]])
    (noise, taper), (own, other) = scales * mode.working.scale**2, between.T
    whole = own + other + noise
    prior = own * np.sqrt(other / whole) / (1 + (own + other) / taper) ** 2
    sparing = 1 / whole / (SLIGHT_SHARE + other / whole)
    if trend is not None:
        prior *= np.sqrt(trend / (trend + noise)) / (1 + trend / taper) ** 2
        sparing /= SLIGHT_SHARE + trend / whole
        prior, sparing = (
            prior * np.sqrt(other / whole),
            sparing / np.sqrt(other / whole),
        )
    return np.log(prior), np.log(sparing)


def assert_same_posterior(result, logs, sparing, mean, covariance):
    weight, sd = softmax(logs), np.sqrt(covariance.diagonal(0, 1, 2))
    units, exact = gaussian(result).units(), softmax(logs + sparing) @ mean
    assert_allclose((units.estimate - exact) / units.sd, 0, atol=0.03)
    for limit, tail in (units.lower, 0.025), (units.upper, 0.975):
        assert_allclose(weight @ ndtr((limit - mean) / sd), tail, atol=0.003)
    inside = ndtr((result.upper - mean) / sd) - ndtr((result.lower - mean) / sd)
    assert_near(result, exact, weight @ inside)


def assert_near(result, exact, held):
    """The default fits the units' own spread again, so it is only near the exact."""
    assert np.sqrt(np.mean(((result.estimate - exact) / result.sd) ** 2)) < 0.25
    assert held.mean() == pytest.approx(0.95, abs=0.02) and held.min() > 0.9


@pytest.fixture
def areas():
    rng = np.random.default_rng(3)
    prior, se = spatial_covariance() + 0.3 * np.eye(10), rng.uniform(0.3, 1, 10)
    y = rng.multivariate_normal(np.zeros(10), prior) + se * rng.normal(size=10)
    y[5] = np.nan
    return y, se


@pytest.fixture
def panel():
    """Eight units in five uneven periods with gaps, then each one's next period."""
    rng = np.random.default_rng(1)
    unit, time = np.repeat(np.arange(8), 5), np.tile([0.0, 1, 2, 4, 5], 8)
    kept = np.delete(np.arange(40), [2, 9, 10, 23])
    unit, time = np.append(unit[kept], range(8)), np.append(time[kept], [6] * 8)
    prior, se = time_covariance(unit, time, 1, 1, 0.3, 0.6), rng.uniform(0.2, 0.6, 44)
    y = rng.multivariate_normal(np.zeros(44), prior) + se * rng.normal(size=44)
    y[36:] = np.nan
    return y, se, unit, time


def test_neighbours_integrate_over_the_variances(areas):
    y, se = areas
    result = ss.shrink(y, se, id=np.arange(10), neighbours=PAIRS, prior="normal")
    logs = np.linspace(-16, 7, 70)
    grid = np.exp(list(itertools.product(logs, logs)))
    prior = np.tensordot(grid, [np.eye(10), spatial_covariance()], 1)
    loglik, mean, covariance = condition(prior, y, se)
    before, sparing = hyperprior(result, grid)
    assert_same_posterior(result, loglik + before, sparing, mean, covariance)

    weight = softmax(loglik + before)
    sampler = Sampler.of(gaussian(result).law(), gaussian(result).sharing())
    draws = sampler.stratified(20_000, np.random.default_rng(0))
    apart = mean - weight @ mean
    whole = np.tensordot(weight, covariance, 1) + (apart.T * weight) @ apart
    scale = np.sqrt(whole.diagonal())
    assert_allclose(np.corrcoef(draws.T), whole / np.outer(scale, scale), atol=0.06)


def test_time_integrates_over_the_variances(panel):
    y, se, unit, time = (values[:36] for values in panel)
    result = ss.shrink(y, se, id=unit, time=2000 + 3 * time, prior="normal")
    axes = np.linspace(-6, 3, 10), np.linspace(-2.5, 3, 11), np.linspace(-9, 3, 9)
    grid = np.array(list(itertools.product(*axes, np.linspace(-5, 5, 11))))
    variances, chance = np.exp(grid[:, :3]), expit(grid[:, 3])
    prior = time_covariance(unit, time, *np.c_[variances, chance].T[..., None, None])
    loglik, mean, covariance = condition(prior, y, se)
    before, sparing = hyperprior(result, variances[:, :2], variances[:, 2])
    logs = loglik + before + np.log(chance * (1 - chance))
    assert_same_posterior(result, logs, sparing, mean, covariance)


@pytest.mark.parametrize(("groups", "most"), [(80, 100), (800, 3)])
def test_well_known_variances_need_few_nodes(groups, most, monkeypatch):
    rng, group = np.random.default_rng(0), np.arange(groups).repeat(5)
    se = rng.uniform(0.2, 0.6, len(group))
    y = rng.normal(rng.normal(size=groups)[group], np.hypot(se, 1))
    few = ss.shrink(y, se, effects=[group])
    assert len(few._analysis.solution.shared.average.weight) <= most
    monkeypatch.setattr(fit, "count_nodes", lambda *_: 200)
    many = ss.shrink(y, se, effects=[group])
    for name in "estimate", "lower", "upper":
        gap = getattr(few, name) - getattr(many, name)
        assert_allclose(gap / many.sd, 0, atol=0.005)


def test_time_by_reml_with_changes_and_forecasts(panel):
    y, se, unit, time = panel

    def at(theta):
        prior = time_covariance(unit, time, *np.exp(theta[:3]), expit(theta[3]))
        return condition(prior, y, se)

    best = minimize(lambda theta: -at(theta)[0], np.zeros(4), tol=1e-9).x
    _, mean, covariance = at(best)
    result = ss.shrink(
        y[:36],
        se[:36],
        id=unit[:36],
        time=time[:36],
        estimator="reml",
        interval="naive",
    )
    assert_allclose(list(result.variances.values()), np.exp(best[:3]), atol=1e-3)
    ahead = result.forecast()
    assert_allclose(np.append(result.estimate, ahead.estimate), mean, atol=1e-3)
    sd = np.sqrt(covariance.diagonal())
    assert_allclose(np.append(result.sd, ahead.sd), sd, atol=1e-3)

    steps = np.diff(np.eye(44)[:36], axis=0)[np.diff(unit[:36]) == 0]
    change, sd = steps @ mean, np.sqrt((steps @ covariance @ steps.T).diagonal())
    found = result.changes()
    assert_allclose(found.change, change, atol=1e-3)
    assert_allclose(found.upper, change + 1.959964 * sd, atol=1e-3)
    assert_allclose(found.probability_rose, ndtr(change / sd), atol=1e-3)


def test_counts_with_neighbours_match_importance_sampling():
    events = np.array([0, 2, 7, 12, 5, 1, 3, 20, 9, 4])
    exposure = np.array([2.0, 4, 5, 6, 4, 3, 7, 12, 5, 6])
    result = ss.shrink_rates(
        events, exposure, id=np.arange(10), neighbours=PAIRS, prior="normal"
    )
    rng, logs = np.random.default_rng(0), np.linspace(-9, 3, 14)
    grid = np.exp(list(itertools.product(logs, logs)))
    (chance, sparing), rough = (
        hyperprior(result, grid),
        np.log((events + 0.5) / exposure),
    )
    draws, weights = [], []
    for (a, b), before in zip(grid, chance, strict=True):
        prior = a * np.eye(10) + b * spatial_covariance() + 100
        spread = np.linalg.inv(np.linalg.inv(prior) + np.diag(events + 0.5))
        root = 1.2 * np.linalg.cholesky(spread)
        z = rng.standard_t(8, (3000, 10))
        t = spread @ ((events + 0.5) * rough) + z @ root.T
        weight = t @ events - np.exp(t) @ exposure + before
        weight -= (
            np.vecdot(t @ np.linalg.inv(prior), t) + np.linalg.slogdet(prior)[1]
        ) / 2
        weight += np.log(root.diagonal()).sum() + 4.5 * np.log1p(z * z / 8).sum(axis=1)
        draws.append(np.exp(t))
        weights.append(weight)
    rates, weight = np.vstack(draws), softmax(np.hstack(weights))
    for_estimates = softmax(np.hstack(weights) + sparing.repeat(3000))
    units, exact = gaussian(result).units(), for_estimates @ rates
    assert_allclose((units.estimate - exact) / units.sd, 0, atol=0.1)
    assert_allclose(weight @ (rates < units.lower), 0.025, atol=0.01)
    assert_allclose(weight @ (rates > units.upper), 0.025, atol=0.01)
    inside = (result.lower < rates) & (rates < result.upper)
    assert_near(result, exact, weight @ inside)
