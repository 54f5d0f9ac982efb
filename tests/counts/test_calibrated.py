"""The default interval against brute force, and its coverage."""

import numpy as np
import pytest
from counts.designs import Cell, measure
from counts.laws import LAWS
from numpy.testing import assert_allclose
from scipy import special, stats

import shrinkset as ss


def grid_posterior(kind, count, size, logs=(-7, 13)):
    """Weights on a grid in the link and the log concentration, and each unit's law."""
    pooled = (count.sum() + 0.5) / (size.sum() + (kind == "proportions"))
    rates = kind == "rates"
    centre = np.log(pooled) if rates else special.logit(pooled)
    link = centre + 0.3 * np.sinh(np.linspace(-3.5, 3.5, 40))[:, None, None]
    concentration = np.exp(np.linspace(*logs, 50))[:, None]
    odds = (1 - pooled) / pooled
    capped = size if rates else np.minimum(size, odds)
    expected = capped * np.exp(link)
    prior = np.log(expected / (1 + expected))
    if rates:
        a, b = concentration + 0 * link, concentration * np.exp(-link)
        height = stats.nbinom.logpmf(count, a, b / (b + size)).sum(axis=2)
        prior -= np.log1p(expected / (1 + count.max()))
        law = stats.gamma(a + count, scale=1 / (b + size))
        wide, precision = 1 / 12, size * pooled
    else:
        a, b = concentration * special.expit(link), concentration * special.expit(-link)
        height = stats.betabinom.logpmf(count, size, a, b).sum(axis=2)
        prior -= np.log1p(np.exp(link) / capped)
        law = stats.beta(a + count, b + size - count)
        wide, precision = odds / 4, size
    height += (
        prior.mean(axis=2) / 2 + np.log(np.cosh(np.linspace(-3.5, 3.5, 40)))[:, None]
    )
    c = concentration[:, 0]
    height += np.log((precision / (precision + concentration)).mean(axis=1))
    height += np.log(c) - 2 * np.log(c + wide)
    weight = np.exp(height - height.max())
    return (weight / weight.sum())[..., None], law


@pytest.mark.parametrize(
    ("kind", "file", "count", "size", "tolerance"),
    [
        ("proportions", "rat_tumours", "tumours", "rats", 0.002),
        ("proportions", "baseball", "hits", "at_bats", 0.004),
        ("rates", "lip_cancer", "observed", "expected", 0.002),
        ("rates", "pumps", "failures", "thousand_hours", 0.004),
    ],
)
def test_limits_cut_the_right_tails_of_the_full_posterior(
    read_shared, kind, file, count, size, tolerance
):
    data = read_shared(f"data/{file}.csv")
    result = getattr(ss, f"shrink_{kind}")(count, size, data=data, prior="conjugate")
    weight, law = grid_posterior(kind, data[count], data[size], (-4, 11))
    assert_allclose((weight * law.cdf(result.lower)).sum((0, 1)), 0.025, atol=tolerance)
    assert_allclose((weight * law.sf(result.upper)).sum((0, 1)), 0.025, atol=tolerance)


@pytest.mark.parametrize("kind", ["proportions", "rates"])
def test_rare_events_and_predictions_against_the_full_posterior(kind):
    count = np.array([0.0] * 22 + [1, 1, 1, 1, 2, 2, 3, 6, 0])
    size = np.append(np.tile([150.0, 300, 500], 10), 0)
    result = getattr(ss, f"shrink_{kind}")(count, size, prior="conjugate")
    weight, law = grid_posterior(kind, count[:-1], size[:-1])
    a = law.args[0][..., :1]
    if kind == "rates":
        new = stats.gamma(a, scale=1 / (1 / law.kwds["scale"][..., :1] - 150))
    else:
        new = stats.beta(a, law.args[1][..., :1] - 150)
    for units, own in ((slice(-1), law), (slice(-1, None), new)):
        below = (weight * own.cdf(result.lower[units])).sum((0, 1))
        above = (weight * own.sf(result.upper[units])).sum((0, 1))
        assert_allclose([below, above], 0.025, atol=0.006)


@pytest.mark.parametrize("name", LAWS)
def test_probabilities_agree_with_the_limits(name):
    result = LAWS[name].shrink()
    assert_allclose(result._analysis.law().sf(result.upper), 0.025, atol=2e-4)
    assert_allclose(result._analysis.law().cdf(result.lower), 0.025, atol=2e-4)
    assert (result.probability_above(-1e300) == 1).all()
    assert_allclose(result.probability_above(np.inf), 0, atol=1e-100)


def test_bootstrap_agrees_with_a_loop_over_refits():
    rng = np.random.default_rng(6)
    size = rng.integers(20, 80, 25)
    count = rng.binomial(size, rng.beta(6, 14, 25))
    result = ss.shrink_proportions(count, size, estimator="ml", interval="bootstrap")
    m, strength = result.prior_mean[0], result.prior_strength
    again = rng.binomial(size, rng.beta(m * strength, (1 - m) * strength, (600, 25)))
    refits = ss.shrink_proportions(
        again.ravel(), np.tile(size, 600), by=np.arange(600).repeat(25), estimator="ml"
    )
    m = refits.prior_mean[::25, None]
    strength = np.array([[min(r.prior_strength, 1e7)] for r in refits.values()])
    law = stats.beta(m * strength + count, (1 - m) * strength + size - count)
    assert_allclose(law.cdf(result.lower).mean(axis=0), 0.025, atol=0.012)
    assert_allclose(law.sf(result.upper).mean(axis=0), 0.025, atol=0.012)


@pytest.mark.parametrize(
    "cell",
    [
        ("binomial", "small", "widely", 8),
        ("binomial", "rare", "widely", 30),
        ("poisson, as rates", "rare, covariates", "some", 30),
        ("poisson", "covariates", "widely", 8),
        ("negative binomial", "unequal", "some", 8),
        ("gamma", "small", "widely", 8),
        ("hyperbolic secant", "covariates", "hardly", 30),
        ("normal", "unequal", "widely", 8),
    ],
    ids=str,
)
def test_a_slice_of_the_coverage_benchmark(cell):
    assert measure(Cell(*cell), 4000).met


def test_the_benchmark_fails_the_plug_in():
    cell = Cell("binomial", "equal", "some", 8)
    assert not measure(cell, 2000, estimator="ml", interval="naive").met


@pytest.mark.parametrize("call", [ss.shrink_proportions, ss.shrink_rates])
def test_coverage_with_hardly_more_events_than_coefficients(call):
    rng, tables, m = np.random.default_rng(7), 120, 40
    size, x = rng.integers(100, 400, tables * m), rng.normal(size=(tables * m, 6))
    truth = rng.gamma(20, 6e-4 * np.exp(0.4 * x[:, 0]) / 20)
    count = rng.binomial(size, truth)
    count[::m] = np.maximum(count[::m], count.reshape(tables, m).sum(axis=1) == 0)
    result = call(count, size, covariates=x, by=np.arange(tables).repeat(m))
    assert np.mean((result.lower <= truth) & (truth <= result.upper)) > 0.945


@pytest.mark.parametrize("spread", [0, 2, 1e3])
def test_a_billion_trials_give_the_normal_models_answer(spread):
    rng, trials = np.random.default_rng(11), 10**9
    se = np.sqrt(0.3 * 0.7 / trials)
    hits = rng.binomial(trials, 0.3 + spread * se * rng.normal(size=20))
    share = hits / trials
    normal = ss.shrink(share, np.sqrt(share * (1 - share) / trials), prior="normal")
    ours = ss.shrink_proportions(hits, trials, prior="conjugate")
    assert_allclose(ours.estimate, normal.estimate, atol=1e-3 * se, rtol=0)
    assert_allclose(ours._units[1:3], normal._units[1:3], atol=0.01 * se, rtol=0)


@pytest.mark.parametrize("m", [60, 6000])
@pytest.mark.parametrize("share_large", [0.1, 0.7])
def test_the_default_finds_the_higher_of_two_far_peaks(m, share_large):
    rng = np.random.default_rng(12)
    large = rng.random(m) < share_large
    exposure = np.where(large, 1e7, 10.0)
    events = rng.poisson(exposure * np.where(large, 1, rng.gamma(3, 1 / 3, m)))

    def loglik(shape):
        return stats.nbinom.logpmf(events, shape, shape / (shape + exposure)).sum()

    best = max(np.geomspace(1, 1e9, 60), key=lambda s: loglik(s) - np.log(s))
    assert (best > 1e4) == (share_large > 0.5)
    assert 0.3 < ss.shrink_rates(events, exposure).prior_strength / best < 3
