"""Each family against numerical integration of its textbook formulas."""

import mpmath
import numpy as np
import pytest
from counts.laws import LAWS, N, R
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import shrinkset as ss
from shrinkset.laws.conjugate.binomial import Proportions
from shrinkset.laws.conjugate.gamma import GammaMeans
from shrinkset.laws.conjugate.hyperbolic_secant import HyperbolicSecant
from shrinkset.laws.conjugate.negative_binomial import NegativeBinomialMeans
from shrinkset.laws.conjugate.poisson import PoissonMeans, Rates
from shrinkset.numerics.quantiles import (
    log_gamma_quantile,
    logit_beta_quantile,
)

Z = stats.norm.ppf(0.975)
every_law = pytest.mark.parametrize("law", LAWS.values(), ids=LAWS)
every_family = pytest.mark.parametrize(
    "family",
    [
        Proportions(),
        PoissonMeans(),
        Rates(),
        GammaMeans(R),
        NegativeBinomialMeans(R),
        HyperbolicSecant(R),
    ],
    ids=repr,
)


@every_law
def test_likelihood_and_posterior_agree_with_integration(law):
    strength, some = 5.0, slice(3)
    means, sizes = np.array(law.mean)[some], N[some]
    result = law.shrink(
        means, sizes, prior_mean=law.prior_mean, prior_strength=strength
    )
    loglik = 0
    for i, (mean, n) in enumerate(zip(means, sizes, strict=True)):

        def joint(mu, mean=mean, n=n):
            prior = law.prior(mu, law.prior_mean, strength)
            return np.exp(law.likelihood(mean, n, mu) + prior)

        mass = law.integral(joint)
        loglik += np.log(mass)
        centre = law.integral(lambda mu: mu * joint(mu)) / mass
        variance = law.integral(lambda mu, c=centre: (mu - c) ** 2 * joint(mu)) / mass
        assert_allclose(
            [result.estimate[i], result.sd[i] ** 2], [centre, variance], 1e-7
        )
        below = [
            law.integral(joint, x) / mass
            for x in (result.lower[i], result.upper[i], 0.7)
        ]
        assert_allclose(
            below, [0.025, 0.975, result.probability_below(0.7)[i]], atol=1e-6
        )
    assert_allclose(result.loglik, loglik, rtol=1e-9)


@every_law
def test_ml_is_the_maximum_of_the_likelihood(law):
    result = law.shrink(estimator="ml")

    def loss(theta):
        return -law.shrink(prior_mean=theta[0], prior_strength=theta[1]).loglik

    found = np.array([result.prior_mean[0], result.prior_strength])
    assert_allclose(-loss(found), result.loglik, rtol=1e-10)
    for step in 1e-3 * np.eye(2):
        up, down = (loss(found * (1 + s)) + result.loglik for s in (step, -step))
        assert min(up, down) > 0
        assert_allclose(up, down, rtol=0.01)


@every_law
def test_moments_set_pearsons_statistic_to_its_degrees_of_freedom(law):
    x = np.array([0.0, 1, 0, 1, 1, 0, 0, 1])
    result = law.shrink(estimator="moments", covariates=x[:, None])
    m, strength = result.prior_mean, result.prior_strength
    a2 = (law.variance(2.0) - 2 * law.variance(1.0) + law.variance(0.0)) / 2
    variance = (strength + N) * law.variance(m) / (N * (strength - a2))
    pull = (law.mean - m) / variance
    assert_allclose(pull @ (law.mean - m), len(N) - 2, rtol=1e-6)
    assert_allclose([pull[x == 0].sum(), pull[x == 1].sum()], 0, atol=1e-5)


@every_law
def test_score_limits_solve_their_equation(law):
    result = law.shrink(interval="score")
    for limit in (result.lower, result.upper):
        solved = (limit > law.low) & np.isfinite(limit)
        assert solved.sum() >= 7
        mu, centre = limit[solved], result.estimate[solved]
        assert_allclose(N[solved] * (centre - mu) ** 2, Z * Z * law.variance(mu), 1e-10)
    assert (result.lower < result.estimate).all() and (
        result.estimate < result.upper
    ).all()


@pytest.mark.parametrize("name", ["gamma", "negative_binomial"])
def test_score_interval_is_unbounded_for_small_samples(name):
    n = np.array([1.0, 2, 2, 5, 8, 3, 9, 4])
    result = LAWS[name].shrink([1, 3, 2, 6, 1, 4, 2, 2], n, interval="score")
    assert (np.isinf(result.upper) == (n <= Z * Z / R)).all()
    assert (result.lower > 0).all()


@pytest.mark.parametrize(
    "name", ["normal", "gamma", "negative_binomial", "hyperbolic_secant"]
)
def test_direct_limits_are_where_the_likelihood_ratio_is_reached(name):
    law = LAWS[name]
    result, mean = law.shrink(interval="direct"), np.array(law.mean)
    assert (result.lower[mean == 0] == 0).all()
    for limit in (result.lower, result.upper):
        lost = law.likelihood(mean, N, mean) - law.likelihood(mean, N, limit)
        assert_allclose(2 * lost[limit != 0], Z * Z, rtol=1e-8)


def test_direct_limits_of_counts_are_wilsons_and_the_exact_ones():
    count, size = [0, 3, 10, 7], [12, 9, 10, 40]
    result = ss.shrink_proportions(count, size, interval="direct")
    wilson = [
        stats.binomtest(*unit).proportion_ci(method="wilson")
        for unit in zip(count, size, strict=True)
    ]
    assert_allclose(np.transpose([result.lower, result.upper]), wilson, atol=1e-14)
    assert result.lower[0] == 0 and result.upper[2] == 1
    result = ss.shrink_rates(count, size, interval="direct")
    assert_allclose(stats.poisson.cdf(count, result.upper * size), 0.025)
    assert_allclose(
        stats.poisson.sf(np.subtract(count, 1), result.lower * size)[1:], 0.025
    )


@every_family
def test_derivatives_agree_with_differences(family):
    total, size, h = np.array([1.0, 7, 30]), np.array([2.0, 11, 400]), 1e-5

    def at(e, t):
        return family.marginal(
            total, size, np.full(3, e - 0.8), np.full(3, 5.3 * np.exp(t))
        )

    here = at(0, 0)
    by_e = (np.array(at(h, 0)) - at(-h, 0)) / (2 * h)
    by_t = (np.array(at(0, h)) - at(0, -h)) / (2 * h)
    assert_allclose([here.e, here.ee, here.et], by_e[:3], atol=1e-7)
    assert_allclose([here.t, here.et, here.tt], by_t[:3], atol=1e-7)


@every_family
def test_random_draws_have_the_right_laws(family):
    rng, count = np.random.default_rng(1), 4000
    total, strength = np.full(count, 2.0), np.full(count, 5.0)
    means = family.draw_mean(rng, total, strength)
    assert (
        stats.kstest(family.tail(total, strength, means, False), "uniform").pvalue
        > 0.01
    )
    totals = family.draw_total(rng, np.full(10 * count, 0.6), np.full(10 * count, 3.0))
    for values, wanted in (
        (totals, 1.8),
        ((totals - 1.8) ** 2, 3 * family.variance(0.6)),
    ):
        assert abs(values.mean() - wanted) < 4 * stats.sem(values)


def test_hyperbolic_secant_draws_follow_their_density():
    draws = HyperbolicSecant(R).draw_total(
        np.random.default_rng(2), np.full(20_000, 2.0), np.ones(20_000)
    )
    grid = np.linspace(-20, 60, 16_001)
    cdf = np.exp(LAWS["hyperbolic_secant"].likelihood(grid, 1, 2.0)).cumsum() * 0.005
    assert stats.kstest(np.interp(draws, grid, cdf), "uniform").pvalue > 0.01


@pytest.mark.parametrize("strength", [0.8, 40, 1e7])
@pytest.mark.parametrize("mean", [-300.0, 0, 2])
def test_pearson_quantiles_far_from_the_usual(mean, strength):
    family, power = HyperbolicSecant(R), mpmath.mpf(R * strength)
    mode, sd = mpmath.atan(mean / R), 1 / np.sqrt(strength * (R + mean * mean / R))

    def mass(end):
        def density(angle):
            lost = mpmath.log(mpmath.cos(angle) / mpmath.cos(mode))
            return mpmath.exp(strength * mean * (angle - mode) + power * lost)

        knots = [mode + k * sd for k in (-20, -5, 0, 5, 20)]
        inner = [k for k in knots if -np.pi / 2 < k < end]
        return mpmath.quad(density, [-np.pi / 2 + 1e-15, *inner, end])

    whole = mass(np.pi / 2 - 1e-15)
    for q in (0.025, 0.975):
        limit = family.quantile(np.array([mean * strength]), np.array([strength]), q)
        assert_allclose(float(mass(np.arctan(limit[0] / R)) / whole), q, atol=1e-5)


@pytest.mark.parametrize("q", [1e-4, 0.025, 0.25, 0.975])
def test_beta_quantiles_keep_their_digits_in_vast_samples(q):
    a, b = 10 ** np.random.default_rng(3).uniform(12, 15, (2, 300))
    z = (logit_beta_quantile(a, b, q) - np.log(a / b)) / np.sqrt(1 / a + 1 / b)
    assert_allclose(z, special.ndtri(q), atol=1e-4)


@pytest.mark.parametrize("q", [1e-4, 0.025, 0.25, 0.975])
def test_quantiles_on_the_link_leave_their_tails(q):
    a, b = 10 ** np.random.default_rng(3).uniform(-1.3, 6, (2, 3000))
    assert_allclose(special.gammainc(a, np.exp(log_gamma_quantile(a, q))), q, 1e-5)
    logit = logit_beta_quantile(a, b, q)
    below = special.betainc(a, b, special.expit(logit))
    above = special.betainc(b, a, special.expit(-logit))
    assert_allclose(np.where(logit < 0, below, 1 - above), q, 1e-5)


@pytest.mark.parametrize("mean", [3e-8, 0.3, 1 - 3e-8])
@pytest.mark.parametrize("relative_strength", [1e-6, 0.1])
def test_a_billion_trials_lose_no_accuracy(mean, relative_strength):
    rng = np.random.default_rng(4)
    strength = max(1e9 * relative_strength, 2 / min(mean, 1 - mean))
    trials = rng.integers(10**8, 10**9, 12)
    hits = rng.binomial(trials, rng.beta(strength * mean, strength * (1 - mean), 12))
    result = ss.shrink_proportions(hits, trials, estimator="ml")

    def loglik(logit, log_strength):
        whole, g = mpmath.exp(log_strength), mpmath.loggamma
        a, b = whole / (1 + mpmath.exp(-logit)), whole / (1 + mpmath.exp(logit))
        return sum(
            g(a + y) + g(b + n - y) - g(whole + n) - g(a) - g(b) + g(whole)
            + mpmath.log(mpmath.binomial(n, y))
            for y, n in zip(hits.tolist(), trials.tolist(), strict=True)
        )  # fmt: skip

    with mpmath.workdps(50):
        at = mpmath.mpf(result.coefficients[0]), mpmath.log(result.prior_strength)
        assert_allclose(result.loglik, float(loglik(*at)), atol=1e-9, rtol=0)
        for axis in np.eye(2, dtype=int):
            slope, bend = (mpmath.diff(loglik, at, (k * axis).tolist()) for k in (1, 2))
            assert abs(slope / mpmath.sqrt(-bend)) < 1e-5

    known = ss.shrink_proportions(
        hits, trials, prior_mean=mean, prior_strength=strength
    )
    posterior = stats.beta(
        strength * mean + hits, strength * (1 - mean) + trials - hits
    )
    assert_allclose(posterior.cdf(known.lower), 0.025, atol=1e-6)
    assert_allclose(posterior.cdf(known.upper), 0.975, atol=1e-6)


def test_the_normal_family_is_the_normal_model():
    law = LAWS["normal"]
    ours = law.shrink()
    theirs = ss.shrink(law.mean, np.sqrt(2 / N), prior="normal")
    assert_allclose(ours._units, theirs._units)
    assert_allclose(ours.prior_strength, 2 / theirs.prior_variance)


def test_ml_finds_the_higher_of_two_peaks():
    # Large units that agree, and small ones that do not.
    exposure = np.array([1e5] * 4 + [8.0] * 8)
    peaks = set()
    for scatter in (1.0, 2.0, 3.0, 5.0):
        events = np.rint(exposure * np.exp(scatter * np.r_[[0] * 4, [-0.3, 0.3] * 4]))
        events[:4] += [900, -900, 400, -400]

        def loss(log_mean, shape, events=events):
            share = shape / (shape + exposure * np.exp(log_mean))
            return -stats.nbinom.logpmf(events, shape, share).sum()

        best = min(
            optimize.minimize_scalar(loss, (-0.1, 0.1), args=(shape,)).fun
            for shape in np.geomspace(0.1, 1e7, 40)
        )
        result = ss.shrink_rates(events, exposure, estimator="ml")
        assert result.loglik >= -best - 1e-7
        peaks.add(result.prior_strength > 1000)
    assert peaks == {True, False}
