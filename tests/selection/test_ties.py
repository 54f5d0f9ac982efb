"""No answer flips on the last bit where a probability ties with a step."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import shrinkset as ss
from shrinkset.laws.families.axes import Raw
from shrinkset.selection.fitting.sample import Sample
from shrinkset.selection.ranges.tail import draw_tails

NUDGES = 1 + np.finfo(float).eps * np.array([-4, 0, 4])


@pytest.mark.parametrize("base", ["lognormal", "gamma", "negative_binomial"])
@pytest.mark.parametrize("n", [20, 50, 200])
def test_the_median_is_zero_where_half_of_the_values_are(base, n):
    x = np.random.default_rng(n).gamma(3, 3, n)
    x = np.r_[np.zeros(n), np.ceil(x) if base == "negative_binomial" else x]
    name = f"zero_inflated_{base}"
    result = ss.fit(x, families=name)
    assert_array_equal(result.quantile(0.5 * NUDGES).best, 0)
    assert_array_equal(result[name].distribution.ppf(0.5 * NUDGES), 0)
    assert result.quantile(0.500001).best > 0


def test_a_law_from_scipy_keeps_its_quantiles_on_their_steps():
    x, law = np.arange(5.0), stats.binom(4, 0.3)
    result = ss.fit(x, families=[law])
    for nudge in NUDGES:
        assert_array_equal(result.quantile(law.cdf(x[:-1]) * nudge).best, x[:-1])


@pytest.mark.parametrize("n", [10, 70, 1000])
def test_knots_and_thresholds_are_the_order_statistics_that_reach_a_share(n):
    x = np.arange(1.0, n + 1)
    data = Sample.of(np.array([x, x])).view(Raw).start_data
    for nudge in NUDGES:
        assert_array_equal(data.at(np.array([x, x]) / n * nudge), [x, x])


@pytest.mark.parametrize("share", [0.1, 0.3, 0.7])
def test_a_tail_starts_at_the_same_value_when_rows_count_for_less(share):
    x = np.sort(np.random.default_rng(0).lognormal(size=18)).repeat(2)
    first, *others = (
        draw_tails(x, np.full(36, share * nudge / 2), None, np.inf, np.array([0.4]))
        for nudge in NUDGES
    )
    assert_allclose([tail.scale for tail in others], [first.scale] * 2, rtol=1e-6)


def test_a_range_for_rows_in_time_order_does_not_flip_on_a_rank():
    noise = np.random.default_rng(0).normal(size=205)
    x = np.convolve(noise, np.ones(5), "valid")
    ranges = ss.fit(x, block_length=10).quantile(0.5 * NUDGES)
    assert_allclose(ranges.lower, ranges.lower[0], rtol=1e-9)
    assert_allclose(ranges.upper, ranges.upper[0], rtol=1e-9)


def test_a_simulated_p_value_of_exactly_one_less_the_level_rejects():
    x = np.random.default_rng(0).lognormal(0, 1.5, 300)
    result = ss.fit(x, families=["lognormal", "weibull"])
    for level in 0.9 * NUDGES:
        test = result.test("weibull", "lognormal", method="cox", draws=19, level=level)
        assert test.p_value == 0.1
        assert test.preferred == "lognormal"
