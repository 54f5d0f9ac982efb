import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import linprog
from scipy.special import ndtr

import shrinkset as ss
from shrinkset.shrinkage.classical.intervals.robust import critical_value, half_lengths
from shrinkset.shrinkage.classical.normal.estimators import robust_moments


def test_critical_values_match_ebci(read_shared):
    table = read_shared("reference/shrinkage/robust_critical_values.csv")
    for alpha in np.unique(table["alpha"]):
        rows = table["alpha"] == alpha
        found = critical_value(table["m2"][rows], table["kappa"][rows], 1 - alpha)
        assert_allclose(found, table["critical_value"][rows], rtol=0, atol=1e-4)


@pytest.mark.parametrize("level", [0.6, 0.8, 0.99])
@pytest.mark.parametrize(("m2", "kurtosis"), [(0.3, 2.5), (3, 7), (40, 1.2), (8, 200)])
def test_worst_distribution_by_linear_programming_misses_at_the_level(
    m2, kurtosis, level
):
    chi = critical_value(m2, kurtosis, level)
    bias = np.linspace(0, chi + 8, 1500)
    worst = linprog(
        -(ndtr(bias - chi) + ndtr(-bias - chi)),
        A_ub=[bias**4],
        b_ub=[kurtosis * m2**2],
        A_eq=[bias**0, bias**2],
        b_eq=[1, m2],
    )
    assert -worst.fun == pytest.approx(1 - level, abs=3e-5)


@pytest.mark.parametrize("level", [0.5, 0.95, 0.999])
def test_interpolated_lengths_match_exact_ones(level):
    variance = np.exp(np.random.default_rng(0).uniform(-15, 15, (4, 150)))
    second, kurtosis = np.array([1, 0.01, 30, 2]), np.array([1, 3, 50, np.inf])
    m2 = variance / second[:, None]
    exact = critical_value(m2, kurtosis[:, None], level) * np.sqrt(variance) / (1 + m2)
    assert_allclose(half_lengths(variance, second, kurtosis, level), exact, rtol=1e-4)


def test_known_and_unobserved_units_get_the_limits():
    variance = np.array([[0, np.inf]])
    lengths = half_lengths(variance, np.array([4.0]), np.array([np.inf]), 0.95)
    assert_allclose(lengths[0], [0, 2 / np.sqrt(0.05)], rtol=1e-5)  # Chebyshev


def test_moments_recover_those_of_the_effects():
    rng = np.random.default_rng(1)
    variance = rng.uniform(0.2, 1, (1, 400_000))
    residual = rng.laplace(size=variance.shape) + rng.normal(0, np.sqrt(variance))
    second, kurtosis = robust_moments(residual, variance, 1 / (2 + variance))
    assert second == pytest.approx(2, rel=0.02)
    assert kurtosis == pytest.approx(6, rel=0.06)


def test_robust_interval_covers_effects_that_defeat_the_normal_prior():
    rng = np.random.default_rng(2)
    truth = rng.choice([-1.0, 0, 1], 100_000, p=[0.05, 0.9, 0.05])
    y, se = truth + rng.normal(size=len(truth)), np.ones(len(truth))

    def coverage(**options):
        result = ss.shrink(y, se, **options)
        return np.mean((result.lower <= truth) & (truth <= result.upper))

    assert coverage(prior="normal") < 0.93
    assert coverage(interval="robust") > 0.95
