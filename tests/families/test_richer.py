"""The richer rivals against closed forms, SciPy and a general optimiser."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, optimize, stats

import shrinkset as ss
from shrinkset.selection import defaults

N = 300


def two_humps(rng, n=N):
    return np.where(rng.random(n) < 0.35, rng.normal(10, 1, n), rng.normal(17, 2, n))


def dry_days(rng, n=N):
    return rng.gamma(2, 3, n) * (rng.random(n) < 0.6)


def long_tail(rng, n=N):
    x = rng.normal(20, 3, n)
    return np.where(x > 23, 23 + 3 * rng.pareto(2.5, n), x)


def some_never_fail(rng, n=N):
    life = np.where(rng.random(n) < 0.4, np.inf, 2 * rng.weibull(1.8, n))
    watched = rng.uniform(2, 12, n)
    return np.minimum(life, watched), life < watched


def test_a_mass_at_zero_leaves_the_fit_to_the_other_values():
    x = dry_days(np.random.default_rng(0))
    fit, rest = (
        ss.fit(x, families="zero_inflated_gamma")["zero_inflated_gamma"],
        x[x > 0],
    )
    shape, _, scale = stats.gamma.fit(rest, floc=0)
    share = np.mean(x == 0)
    assert list(fit.params.values()) == pytest.approx([shape, scale, share], rel=1e-6)
    zeros = np.sum(x == 0) * np.log(share / rest.min())
    others = np.log((1 - share) * stats.gamma.pdf(rest, shape, scale=scale)).sum()
    assert fit.loglik == pytest.approx(zeros + others)
    law = fit.distribution
    assert law.cdf([-1e-9, 0]) == pytest.approx([0, share])
    assert law.ppf(share / 2) == 0 < law.ppf(share + 1e-6)
    assert law.mean() == pytest.approx(x.mean())


def laws_by_hand(name, p):
    """The density, or probability, and the chance of a larger value."""
    if name == "normal_mixture":
        first, second = stats.norm(*p[:2]), stats.norm(*p[3:])
        return (
            lambda x: p[2] * first.pdf(x) + (1 - p[2]) * second.pdf(x),
            lambda x: p[2] * first.sf(x) + (1 - p[2]) * second.sf(x),
        )
    if name == "cured_weibull":
        law = stats.weibull_min(p[0], scale=p[1])
        return lambda x: (1 - p[2]) * law.pdf(x), lambda x: 1 - (1 - p[2]) * law.cdf(x)
    if name == "zero_inflated_poisson":
        return (
            lambda x: p[1] * (x == 0) + (1 - p[1]) * stats.poisson.pmf(x, p[0]),
            lambda x: p[1] * (x < 0) + (1 - p[1]) * stats.poisson.sf(x, p[0]),
        )
    body, tail = stats.norm(*p[:2]), stats.genpareto(p[4], p[2], p[3])
    return (
        lambda x: np.where(x > p[2], body.sf(p[2]) * tail.pdf(x), body.pdf(x)),
        lambda x: body.sf(np.minimum(x, p[2])) * tail.sf(x),
    )


@pytest.mark.parametrize(
    ("name", "draw", "limit"),
    [
        ("normal_mixture", two_humps, 9),
        ("cured_weibull", lambda rng: some_never_fail(rng)[0], 0.3),
        ("zero_inflated_poisson", lambda r: r.poisson(4 * (r.random(N) < 0.7)), 0),
        ("normal_pareto_tail", long_tail, 15),
    ],
)
def test_the_maximum_under_censoring_truncation_and_weights(name, draw, limit):
    rng = np.random.default_rng(1)
    x = draw(rng)
    x = x[x >= limit]
    event = (rng.random(len(x)) < 0.9) & ((x < 4) | (name != "cured_weibull"))
    weights, whole = rng.integers(1, 4, len(x)), "poisson" in name
    fit = ss.fit(x, event=event, truncation=limit, weights=weights, families=name)[name]
    found = np.array(list(fit.params.values()))
    free = np.array([key != "threshold" for key in fit.params])

    def loglik(values):
        p = found.copy()
        p[free] = values
        density, above = laws_by_hand(name, p)
        each = np.where(event, density(x), above(x - whole)) / above(limit - whole)
        return weights @ np.log(each)

    assert fit.loglik == pytest.approx(loglik(found[free]), rel=1e-10)
    for slope in optimize.approx_fprime(found[free], loglik, 1e-8):
        assert abs(slope) < 1e-2
    assert_allclose(fit.distribution.sf(x), laws_by_hand(name, found)[1](x), rtol=1e-9)


@pytest.mark.parametrize(
    ("name", "draw"),
    [
        ("spline", two_humps),
        ("spline", lambda rng: two_humps(rng) - 14),
        ("gamma_mixture", two_humps),
        ("normal_pareto_tail", long_tail),
    ],
)
def test_distributions_behave_like_scipy_s(name, draw):
    x = draw(np.random.default_rng(2))
    result = ss.fit(x, families=name)
    law = pickle.loads(pickle.dumps(result[name].distribution))
    assert law.logpdf(x).sum() == pytest.approx(result[name].loglik)
    grid = law.ppf(stats.norm.cdf(np.linspace(-6.5, 6.5, 6001)))
    density = law.pdf(grid)
    assert_allclose(
        integrate.cumulative_trapezoid(density, grid), law.cdf(grid[1:]), atol=1e-3
    )
    assert law.mean() == pytest.approx(np.trapezoid(grid * density, grid), abs=0.02)
    assert law.isf(0.1) == pytest.approx(law.ppf(0.9))
    assert stats.kstest(law.rvs(2000, random_state=0), law.cdf).pvalue > 0.01
    assert result.contains(law, level=0.95)


def test_a_mean_that_does_not_exist_is_infinite():
    rng = np.random.default_rng(3)
    x, event = some_never_fail(rng)
    law = ss.fit(x, event=event, families="cured_weibull")["cured_weibull"].distribution
    assert law.mean() == law.ppf(0.9) == np.inf
    assert law.sf(1e9) == pytest.approx(0.4, abs=0.07)
    name = "gamma_pareto_tail"
    assert ss.fit(rng.pareto(0.5, N), families=name)[name].distribution.mean() == np.inf


@pytest.mark.parametrize("seed", range(6))
def test_no_component_collapses(seed):
    x = np.random.default_rng(seed).normal(size=40)
    x[:3] = x[0] + np.array([0, 0, 1e-7])
    result = ss.fit(x, families=["normal", "normal_mixture"])
    fit = result["normal_mixture"]
    assert min(fit.params["scale_1"], fit.params["scale_2"]) > 0.01
    assert -1e-8 < fit.loglik - result["normal"].loglik < 10


@pytest.mark.parametrize(
    ("draw", "wanted"),
    [
        (two_humps, "mixture"),
        (dry_days, "zero_inflated"),
        (lambda rng: rng.poisson(5 * (rng.random(N) < 0.7)), "zero_inflated_poisson"),
        (lambda rng: np.where(rng.random(N) < 0.4, 40, rng.gamma(9, 4, N)), "heaped"),
        (lambda rng: rng.integers(2, size=N), "categorical"),
        (lambda rng: rng.normal(6 * rng.integers(4, size=N)), "spline"),
    ],
)
def test_defaults_find_a_rival_whatever_the_unit_and_order(draw, wanted):
    rng = np.random.default_rng(4)
    x = draw(rng)
    result = ss.fit(x)
    assert wanted in result.best and result.any_fits
    assert any("richer rivals" in note for note in result.notes)
    if (x % 1).any():
        other = ss.fit(1e6 * rng.permutation(x))
        assert other.best == result.best
        assert other.threshold + np.log(1e6) == pytest.approx(result.threshold)
    for kind in result.plot_kinds:
        assert result.plot(kind).axes


def test_defaults_find_a_share_that_never_fails():
    x, event = some_never_fail(np.random.default_rng(5))
    result = ss.fit(x, event=event)
    assert result.best.startswith("cured") and result.any_fits


def test_a_shortlist_on_a_sketch_keeps_the_best_rival(monkeypatch):
    x = abs(two_humps(np.random.default_rng(10), 1000) - 7)
    whole = ss.fit(x)
    monkeypatch.setattr(defaults, "SHORTLIST_BINS", 200)
    short = ss.fit(x)
    assert (short.best, short.threshold) == (whole.best, whole.threshold)
    assert len(short) < len(whole)


def test_named_families_get_no_rivals():
    x = two_humps(np.random.default_rng(6))
    assert set(ss.fit(x, families=["normal", "gamma"])) == {"normal", "gamma"}
    assert "normal_mixture" in ss.fit(x, families="continuous")


@pytest.mark.parametrize("families", [None, ["normal_mixture", "zero_inflated_spline"]])
def test_each_group_gets_the_answer_it_would_get_alone(families):
    rng = np.random.default_rng(7)
    parts = [two_humps(rng, 120), dry_days(rng, 90), rng.gamma(3, size=70)]
    by = np.repeat([0, 1, 2], [120, 90, 70])
    groups = ss.fit(np.concatenate(parts), by=by, families=families, n_jobs=1)
    for label, x in enumerate(parts):
        alone = ss.fit(x, families=families)
        assert list(groups[label]) == list(alone)
        assert groups[label].p_values == pytest.approx(alone.p_values, abs=1e-4)


@pytest.mark.parametrize("penalty", ["cv", "eic"])
def test_penalties_that_refit_are_near_the_number_of_parameters(penalty):
    x = dry_days(np.random.default_rng(8))
    options = {"draws": 40} if penalty == "eic" else {}
    names = ["zero_inflated_gamma", "zero_inflated_spline"]
    result = ss.fit(x, families=names, penalty=penalty, **options)
    for name in names:
        assert 0.3 < result[name].penalty / len(result[name].params) < 3


def test_a_mass_at_zero_is_tested_as_a_boundary():
    x = np.random.default_rng(9).poisson(2, N)
    x[:12] = 0
    names = ["poisson", "zero_inflated_poisson"]
    result = ss.fit(x, families=names)
    ratio = 2 * (result[names[1]].loglik - result[names[0]].loglik)
    assert result.test(*names).p_value == pytest.approx(stats.chi2.sf(ratio, 1) / 2)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("normal_mixture_9", "2 to 5 components"),
        ("poisson_pareto_tail", "plain continuous"),
        ("zero_inflated_gama", "Did you mean 'gamma'"),
        ("cured_norm(0,1)", "no distribution"),
        ("normal_pareto_tail", "No threshold"),
        ("heaped_gamma", "No value stands out"),
        ("cured_cured_weibull", "twice"),
    ],
)
def test_bad_names_and_too_few_values(name, message):
    with pytest.raises(ss.InputError, match=message):
        ss.fit(np.arange(1, 13) ** 1.5, families=name)
