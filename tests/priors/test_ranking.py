import numpy as np
import pytest
from engine.draws import joint_draws
from numpy.testing import assert_allclose, assert_array_equal
from priors.effects import at_least, simulate
from scipy.stats import norm

import shrinkset as ss


def counts(m):
    rng = np.random.default_rng(m)
    trials = rng.integers(5, 25, m)
    return rng.binomial(trials, rng.beta(2, 8, m)), trials


def test_independent_normal_posteriors_match_closed_forms():
    _, y, se = simulate("normal", 12)
    result = ss.shrink(y, se, prior_mean=0, prior_variance=1)
    ranks, mean, sd = result.ranks(top=1), result.estimate, result.sd
    beaten = norm.cdf((mean - mean[:, None]) / np.hypot(sd, sd[:, None]))
    assert_allclose(ranks.expected_rank, 0.5 + beaten.sum(axis=1), atol=0.04)
    grid = np.linspace(-6, 6, 2001)[:, None]
    below = norm.logcdf(grid, mean, sd)
    best = norm.pdf(grid, mean, sd) * np.exp(below.sum(axis=1, keepdims=True) - below)
    assert_allclose(ranks.in_top, np.trapezoid(best, grid, axis=0), atol=0.005)


@pytest.mark.parametrize("kind", ["spike-and-slab", "counts"])
@pytest.mark.parametrize("lowest", [False, True])
def test_ranks_match_joint_draws(kind, lowest):
    if kind == "counts":
        result = ss.shrink_proportions(*counts(200))
    else:
        result = ss.shrink(*simulate(kind, 200)[1:])
    ranks = result.ranks(top=10, lowest=lowest)
    draws = joint_draws(result, 5000)
    drawn = 1 + (draws if lowest else -draws).argsort(axis=1).argsort(axis=1)
    assert_allclose(ranks.expected_rank, drawn.mean(axis=0), atol=3.5)
    assert_allclose(ranks.in_top, (drawn <= 10).mean(axis=0), atol=0.03)
    assert ranks.in_top.sum() == pytest.approx(10)
    assert ranks.expected_rank.sum() == pytest.approx(200 * 201 / 2)
    inside = (ranks.rank_lower <= drawn) & (drawn <= ranks.rank_upper)
    assert inside.mean() == pytest.approx(0.955, abs=0.01)


def test_limits_cover_the_true_ranks_of_many_units():
    truth, y, se = simulate("two-humped", 30_000)
    ranks, true = ss.shrink(y, se).ranks(), 1 + (-truth).argsort().argsort()
    inside = (ranks.rank_lower <= true) & (true <= ranks.rank_upper)
    assert inside.mean() == pytest.approx(0.95, abs=0.008)


def test_ranks_follow_row_order_units_and_sign():
    _, y, se = simulate("skewed", 300)
    order = np.random.default_rng(0).permutation(300)
    base = ss.shrink(y, se).ranks(top=5).columns()
    moved = ss.shrink(3 - 10 * y[order], 10 * se[order]).ranks(top=5, lowest=True)
    for name, values in moved.columns().items():
        assert_allclose(values, base[name][order], atol=1e-3)


def test_equal_units_get_equal_ranks():
    successes, trials = counts(300)
    ranks = ss.shrink_proportions(successes, trials).ranks(top=20)
    _, first, twin = np.unique(successes * 100 + trials, True, True)
    for values in ranks.columns().values():
        assert_array_equal(values, values[first][twin])


def test_known_values_and_the_whole_field():
    result = ss.shrink([0, 1, 2, 3, 50.0], [1, 1, 1, 1, 0])
    ranks = result.ranks(top=1)
    assert_allclose(ranks.in_top, [0, 0, 0, 0, 1], atol=1e-9)
    assert ranks.expected_rank[-1] == ranks.rank_upper[-1] == 1
    assert_array_equal(result.ranks(top=5).in_top, 1)


@pytest.mark.parametrize("top", [0, 9, 2.5, True])
def test_bad_top_is_refused(top):
    with pytest.raises(ss.InputError, match="whole number from 1"):
        ss.shrink(*simulate("normal", 8)[1:]).ranks(top=top)


@pytest.mark.parametrize("prior", ["auto", "normal"])
@pytest.mark.parametrize("side", ["above", "below"])
def test_false_discovery_rate_holds_with_a_spike_on_the_threshold(prior, side):
    truth, y, se = simulate("spike-and-slab", 30_000)
    found = ss.shrink(y, se, prior=prior).discoveries(0, fdr=0.1, side=side)
    right = (truth if side == "above" else -truth)[found.selected] > 0
    assert at_least(right, 0.9)
    assert len(right) > 400


def test_false_discovery_rate_holds_with_few_units():
    shares = []
    for seed in range(120):
        truth, y, se = simulate("spike-and-slab", 20, seed)
        chosen = ss.shrink(y, se).discoveries(0).selected
        shares.append(np.sum(truth[chosen] <= 0) / max(chosen.sum(), 1))
    assert np.mean(shares) <= 0.05


def test_a_spike_on_the_threshold_is_on_neither_side():
    truth, y, se = simulate("spike-and-slab", 5000)
    result = ss.shrink(y, se)
    assert result.probability_above(0).mean() == pytest.approx(0.05, abs=0.015)
    assert result.probability_below(0).mean() == pytest.approx(0.05, abs=0.015)
    assert result.probability_above(-1).mean() == pytest.approx(
        np.mean(truth > -1), 0.01
    )


def test_discoveries_away_from_any_spike_lose_little():
    truth, y, se = simulate("two-humped", 10_000)
    result = ss.shrink(y, se)
    found = result.discoveries(0)
    assert np.mean(truth[found.selected] <= 0) == pytest.approx(0.05, abs=0.01)
    assert_array_equal(found.selected, found.q_value <= 0.05)
    assert_allclose(found.probability, result.probability_above(0), atol=0.01)


def test_discoveries_among_counts():
    rng = np.random.default_rng(0)
    exposure = rng.uniform(10, 100, 10_000)
    rate = np.where(rng.random(10_000) < 0.8, 1, rng.gamma(4, 0.3, 10_000))
    found = ss.shrink_rates(rng.poisson(rate * exposure), exposure).discoveries(1)
    assert at_least(rate[found.selected] > 1, 0.95)
    assert found.selected.sum() > 500


def test_a_category_on_the_threshold_is_not_listed_with_one_far_above_it():
    truth, y, se = simulate("spike-and-slab", 20_000)
    kind = np.arange(len(y)) % 20 == 0
    found = ss.shrink(y + 9 * kind, se, covariates=kind[:, None] * 1.0).discoveries(0)
    assert at_least((truth + 9 * kind)[found.selected] > 0, 0.95)
    assert found.selected[kind].mean() > 0.98


def test_limits_of_ranks_do_not_flip_on_the_last_bit_of_the_level():
    _, y, se = simulate("normal", 300)
    below, above = (
        ss.shrink(y, se, prior="normal", level=0.875 + nudge).ranks()
        for nudge in (-4e-16, 4e-16)
    )
    assert_array_equal(below.rank_lower, above.rank_lower)
    assert_array_equal(below.rank_upper, above.rank_upper)
