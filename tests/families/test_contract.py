"""What every family must satisfy. Registering a family enrols it here."""

from dataclasses import replace
from itertools import product

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from shrinkset.api.fit.candidates import choose_families
from shrinkset.laws.families import FAMILIES, USUAL
from shrinkset.numerics.stirling import stirling, stirling_slopes
from shrinkset.selection.fitting.maxima import fit_family
from shrinkset.selection.fitting.sample import Sample

LEVELS = np.array([1e-9, 1e-3, 0.1, 0.37, 0.5, 0.8, 0.99, 1 - 1e-7])


RICHER = [
    "zero_inflated_negative_binomial",
    "zero_inflated_gamma",
    "zero_inflated_logistic",
    "zero_inflated_spline",
    "cured_weibull",
    "cured_geometric",
    "heaped_lognormal",
    "heaped_negative_binomial",
    "normal_mixture",
    "gamma_mixture_3",
    "poisson_mixture",
    "lognormal_pareto_tail",
    "spline",
    "log_spline",
    "categorical",
]
# On the usual values these have no maximum, or have it at a limit.
OWN_VALUES = {
    **dict.fromkeys(
        ("pearson3", "shifted_weibull", "skew_normal"), lambda rng: rng.gamma(5, 8, 60)
    ),
    "johnson_su": lambda rng: 20 * np.sinh(0.2 + rng.normal(size=60)),
    "beta": lambda rng: rng.beta(2, 5, 60),
    "binomial": lambda rng: rng.binomial(30, 0.6, 60),
    "beta_binomial": lambda rng: rng.binomial(30, rng.beta(9, 6, 60)),
}


def sample_for(family):
    rng = np.random.default_rng(3)
    if family.discrete:
        x = rng.negative_binomial(1.5, 0.2, 60).astype(float)
    else:
        x = 40 * rng.lognormal(0, 1.1, 60)
    if family.name in OWN_VALUES:
        x = OWN_VALUES[family.name](rng).astype(float)
    if family.name.startswith("zero"):
        x[:15] = 0
    if family.name.startswith("heaped"):
        x[:12], x[12:26] = 8, 20
    if family.name.startswith("cured"):
        x[:20] = end = 2 * x.max()
        return Sample.of(x[None], np.where(x < end, x, np.inf)[None])
    if family.name == "gamma_mixture_3":
        x = rng.gamma(9, np.repeat([1, 5, 30], 20))
    return Sample.of(x[None])


@pytest.fixture(params=[*FAMILIES, *RICHER], scope="module")
def fits(request):
    beside = ["poisson"] * (request.param == "categorical")
    family = choose_families([request.param, *beside], lambda: False)[request.param]
    return fit_family(family, sample_for(family))


def assert_derivatives(fits, theta, tolerance):
    _, gradient, hessian = fits.objective(theta)
    # One over the number of trials lives on a finer scale than other coordinates.
    sizes = np.full(theta.size, 1e-5)
    sizes[-1] /= 20 if "trials" in fits.family.parameters else 1
    for j, step in enumerate(np.diag(sizes)):
        (high, high_slope, _), (low, low_slope, _) = (
            fits.objective(theta + sign * step) for sign in (1, -1)
        )
        span = 2 * sizes[j]
        assert_allclose(gradient[:, j], (high - low) / span, rtol=1e-6, atol=1e-7)
        bend = (high_slope - low_slope) / span
        assert_allclose(hessian[:, j], bend, rtol=tolerance, atol=tolerance)


def inside(fits, theta):
    """A member close by that still holds the values."""
    if fits.family.name in USUAL or fits.family.rich:
        return theta + 0.03
    steps = 0.03 * fits.family.unit(theta)
    moves = (steps * signs for signs in product((1, -1), repeat=theta.size))
    return next(theta + m for m in moves if np.isfinite(fits.mean_loglik(theta + m)))


def test_derivatives_are_those_of_the_log_density(fits):
    theta = inside(fits, fits.theta)
    assert_allclose(fits.objective(theta)[0], fits.mean_loglik(theta), rtol=1e-13)
    assert_derivatives(fits, theta, 1e-6)


def test_derivatives_under_censoring_and_truncation(fits):
    x = fits.sample.x
    upper = np.choose(
        np.arange(60) % 3, [x, x + 0.1 if fits.family.name == "beta" else x + 3, np.inf]
    )
    sample = Sample.of(x, upper, low=np.floor(x - abs(x) / 2))
    cut = fit_family(fits.family, sample)
    assert_derivatives(cut, inside(cut, cut.locate(fits.distribution())), 1e-5)


def test_functions_agree_with_scipy(fits):
    law, x = fits.distribution(), np.r_[-1, fits.sample.x[0]]
    logpdf = law.logpmf if fits.family.discrete else law.logpdf
    assert_allclose(fits.law().log_likelihood(x), logpdf(x), rtol=1e-10)
    assert_allclose(fits.law().cdf(x), law.cdf(x), rtol=1e-9, atol=1e-15)
    assert_allclose(fits.law().sf(x), law.sf(x), rtol=1e-9, atol=1e-15)
    # Where a level ties with a step, SciPy lets rounding choose the side.
    just_below = LEVELS - 1e-12 * LEVELS * (1 - LEVELS)
    assert_allclose(fits.law().quantile(LEVELS), law.ppf(just_below), rtol=1e-6)
    assert_allclose(
        fits.locate(law), fits.theta, atol=1e-9 if fits.family.rich else 1e-12
    )


def test_a_quantile_on_a_step_does_not_flip_on_the_last_bit(fits):
    law = fits.law()
    x = law.quantile(np.array([0.05, 0.2, 0.35, 0.5]))
    reached, atoms = law.cdf(x), law.mass(x) > 0
    for nudge in (1 - 1e-15, 1, 1 + 1e-15):
        assert_allclose(law.quantile(reached * nudge), x, rtol=1e-6)
        assert (law.quantile(reached * nudge) == x)[atoms].all()
    assert (law.quantile(reached + 1e-6) > x).all()


def test_draws_follow_the_distribution_function(fits):
    draws = fits.law().draw(np.random.default_rng(0), 20_000)[:, 0]
    cuts = fits.law().quantile(np.array([0.1, 0.5, 0.9]))
    shares = (draws[:, None] <= cuts).mean(axis=0)
    assert_allclose(shares, fits.law().cdf(cuts), atol=4 * 0.5 / np.sqrt(20_000))


def test_a_nested_family_is_located_in_the_larger_one(fits):
    for name in fits.family.nests:
        simpler = fit_family(fits.family.simpler(name), fits.sample)
        if fits.law().mass(0.0) > simpler.law().mass(0.0) == 0 or np.isnan(
            simpler.loglik
        ):
            continue  # No density gives exact zeros a probability.
        if simpler.at_limit and fits.family.name == "beta_binomial":
            continue  # It is then the Poisson law, which is two steps away.
        theta = fits.locate(simpler.distribution())
        if (
            fits.family.nests[name]
            and fits.family.far is not None
            and not fits.family.limit
        ):
            # This limit lies at infinity, and a member far out stands in for it.
            assert_allclose(fits.pointwise(theta=theta), simpler.pointwise(), atol=1e-4)
            continue
        assert_allclose(fits.pointwise(theta=theta), simpler.pointwise(), rtol=1e-11)
        assert_allclose(
            replace(fits, theta=theta).law().quantile(LEVELS),
            simpler.law().quantile(LEVELS),
            rtol=1e-6,
        )
    assert fits.locate(stats.uniform()) is None


def test_a_shifted_law_is_no_member_of_a_positive_family():
    fits = fit_family(FAMILIES["gamma"], Sample.of(np.array([[1.0, 2, 4, 7]])))
    assert fits.locate(stats.gamma(2, loc=1)) is None


@pytest.mark.parametrize("name", ["student_t", "gev", "lomax", "negative_binomial"])
@pytest.mark.parametrize("shape", [2e-5, 9e-4, 1.1e-3, 0.0099, 0.0101, 0.0199])
def test_derivatives_hold_close_to_the_simpler_family(name, shape):
    family = FAMILIES[name]
    x = np.random.default_rng(4).poisson(6, 40) + 1.0
    fits = fit_family(family, Sample.of(x[None]))
    theta = fits.theta.copy()
    theta[0, -1] = shape
    assert_derivatives(fits, theta, 2e-5)


@pytest.mark.parametrize("t", [1e-12, 1e-3, 0.0199, 0.0201, 1.0, 300.0])
def test_stirling_remainder_against_high_precision(t):
    def exact(t):
        k = 1 / t
        plain = (k - 0.5) * mpmath.log(k) - k + mpmath.log(2 * mpmath.pi) / 2
        return mpmath.loggamma(k) - plain

    with mpmath.workdps(80):
        wanted = [float(mpmath.diff(exact, mpmath.mpf(t), n)) for n in range(3)]
    at = np.array([t])
    found = np.ravel([stirling(at), *stirling_slopes(at)])
    assert_allclose(found, wanted, rtol=1e-9, atol=1e-8)
    assert_allclose(found[0], wanted[0], rtol=1e-10)


@pytest.mark.parametrize(("shape", "x"), [(0.1, 900.0), (3.0, 5000.0), (1e4, 15e3)])
def test_gamma_tail_beyond_underflow(shape, x):
    fits = fit_family(FAMILIES["gamma"], Sample.of(np.array([[1.0, 2, 4, 7]])))
    wanted = mpmath.log(mpmath.gammainc(shape, x, regularized=True))
    found = (
        replace(fits, theta=fits.locate(stats.gamma(shape)))
        .law()
        .log_between(x, np.inf)
    )
    assert_allclose(found, float(wanted), rtol=1e-12)
