"""Sizes and errors that span orders of magnitude, and units that say little."""

import numpy as np
import pytest

import shrinkset as ss


def covered(result, truth):
    return (result.lower <= truth) & (truth <= result.upper)


def squared_error(estimate, truth):
    return np.mean((estimate - truth) ** 2)


def dispersed_rows(rng):
    unit = np.arange(50).repeat(rng.integers(1, 12, 50))
    truth = rng.lognormal(0, 0.5, 50)
    counts = rng.poisson(truth[unit] * rng.gamma(0.3, 1 / 0.3, len(unit)))
    return ss.shrink_rates(counts, unit=unit), truth


def rare_events(rng):
    trials = np.ceil(rng.lognormal(3, 2.5, 2000)).astype(int)
    truth = rng.gamma(2, 3e-6, 2000)
    return ss.shrink_proportions(rng.binomial(trials, truth), trials), truth


def tiny_exposures(rng):
    exposure, truth = rng.lognormal(1, 3, 400), rng.lognormal(0, 0.5, 400)
    return ss.shrink_rates(rng.poisson(exposure * truth), exposure), truth


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("table", [dispersed_rows, rare_events, tiny_exposures])
def test_a_unit_that_says_little_stays_among_the_others(table, seed):
    result, truth = table(np.random.default_rng(seed))
    assert np.abs(result.estimate).max() < 10 * np.abs(truth).max()


@pytest.mark.parametrize("seed", range(3))
def test_a_huge_estimated_error_is_all_but_ignored(seed):
    rng, se = np.random.default_rng(seed), np.logspace(-5, 5, 20)
    result = ss.shrink(rng.normal(rng.normal(size=20), se), se, n=10)
    assert np.abs(result.estimate).max() < 0.01 * se.max()


def test_errors_in_proportion_to_skewed_values_keep_both_ends_covered():
    rng = np.random.default_rng([0, 400])
    truth = np.sort(rng.lognormal(5, 2, 400))
    y = truth * rng.normal(1, 0.15, 400)
    held = covered(ss.shrink(y, 0.15 * y), truth)
    assert min(held[:80].mean(), held[-80:].mean()) > 0.8


def grouped(seed, groups):
    rng, group = np.random.default_rng(seed), np.arange(groups).repeat(5)
    truth, se = rng.normal(size=groups)[group], rng.lognormal(-0.5, 0.7, len(group))
    return rng, truth, se, {"effects": "group", "data": {"group": group}}


def test_a_grouping_does_not_make_exact_errors_look_noisy():
    errors = []
    for seed in range(8):
        rng, truth, se, model = grouped(seed, 60)
        y = rng.normal(truth, se)
        both = ss.shrink(y, se, **model), ss.shrink(y, se, df=np.inf, **model)
        errors.append([squared_error(result.estimate, truth) for result in both])
    default, told = np.transpose(errors)
    # Chance alone raises the suspicion in a few tables.
    assert np.sum(default > 1.1 * told) <= 2


@pytest.mark.parametrize("seed", [3, 4, 5])
def test_known_rows_leave_other_groups_their_doubt(seed):
    rng, truth, se, model = grouped(seed, 100)
    se[rng.random(500) < 0.1] = 0
    result = ss.shrink(rng.normal(truth, se), se, zero_se="known", df=np.inf, **model)
    # A group's five units err together, and about 60 groups have no known row.
    doubtful = (se.reshape(-1, 5) > 0).all(axis=1).repeat(5)
    assert covered(result, truth)[doubtful].mean() > 0.95 - 3 * 0.028
