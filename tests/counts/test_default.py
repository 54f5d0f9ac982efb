"""The default prior of proportions and rates: trend, shape, ends and dispersion."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import shrinkset as ss
from shrinkset.shrinkage.model import cells

BOTH = pytest.mark.parametrize("call", [ss.shrink_proportions, ss.shrink_rates])


def sizes(rng, shape, least, most):
    return np.rint(np.exp(rng.uniform(np.log(least), np.log(most), shape)))


def falling(shape, seed=0):
    rng = np.random.default_rng(seed)
    n = sizes(rng, shape, 20, 2000)
    truth = 0.08 * (n / 20) ** -0.2 * rng.lognormal(0, 0.15, shape)
    return rng.binomial(n.astype(int), truth).astype(float), n, truth


def awkward(m, seed=0):
    """A trend, a few units far out, and some that never have an event."""
    rng, (_, n, truth) = np.random.default_rng([seed, 1]), falling(m, seed)
    truth *= rng.choice([0, 1, 4], m, p=[0.1, 0.85, 0.05])
    return rng.binomial(n.astype(int), truth).astype(float), n


def held(result, truth):
    return (result.lower <= truth.ravel()) & (truth.ravel() <= result.upper)


def each_row(call, count, size, **keywords):
    by = np.arange(len(size)).repeat(size.shape[1])
    return call(count.ravel(), size.ravel(), by=by, n_jobs=1, **keywords)


def answers(result):
    return np.array([result.estimate, result.lower, result.upper])


@BOTH
def test_each_third_covers_when_values_follow_size(call):
    count, n, truth = falling((15, 200))
    third = np.searchsorted([93, 431], n.ravel())
    for prior, covers in (("auto", True), ("conjugate", False)):
        inside = held(each_row(call, count, n, prior=prior), truth)
        assert (min(inside[third == k].mean() for k in range(3)) > 0.92) == covers
    assert "Smaller units tend to have higher" in " ".join(call(count[0], n[0]).notes)


def test_a_known_prior_mean_takes_no_trend():
    count, n, _ = falling(200)
    assert_allclose(ss.shrink_proportions(count, n, prior_mean=0.05).prior_mean, 0.05)


@BOTH
def test_a_few_units_far_out_are_covered(call):
    rng = np.random.default_rng(1)
    n, truth = rng.integers(30, 401, (15, 500)), rng.normal(0.05, 0.005, (15, 500))
    truth[:, :10] = 0.15
    inside = held(each_row(call, rng.binomial(n, truth), n), truth).reshape(n.shape)
    assert inside[:, :10].mean() > 0.75 and inside.mean() > 0.95


def test_true_shares_of_exactly_0_and_1_are_covered():
    rng = np.random.default_rng(2)
    n, truth = rng.integers(8, 60, 600), np.clip(rng.normal(0.5, 0.4, 600), 0, 1)
    count = rng.binomial(n, truth)
    result = ss.shrink_proportions(count, n)
    assert held(result, truth)[(truth == 0) | (truth == 1)].all()
    assert (result.lower[count > 0] > 0).all() and (result.upper[count < n] < 1).all()
    none = result.probability_above(0)[count == 0]
    assert none.max() < 0.9


@BOTH
def test_it_costs_little_where_the_conjugate_prior_is_right(call):
    rng = np.random.default_rng(3)
    n, truth = sizes(rng, (40, 100), 10, 100), rng.beta(5, 45, (40, 100))
    draw = (
        rng.poisson
        if call is ss.shrink_rates
        else lambda m: rng.binomial(n.astype(int), m / n)
    )
    count = draw(n * truth)
    own, plain = (each_row(call, count, n, prior=p) for p in ("auto", "conjugate"))
    errors = [np.mean((r.estimate - truth.ravel()) ** 2) for r in (own, plain)]
    assert errors[0] < 1.03 * errors[1]
    assert np.mean(own.upper - own.lower) < 1.07 * np.mean(plain.upper - plain.lower)


@pytest.mark.parametrize(
    "named", [{"estimator": "adjusted"}, {"interval": "score"}, {"prior_strength": 9}]
)
def test_a_named_method_keeps_the_conjugate_prior(named):
    count, n = awkward(80)
    own = ss.shrink_rates(count, n, **named)
    assert_allclose(
        answers(own), answers(ss.shrink_rates(count, n, prior="conjugate", **named))
    )
    assert abs(own.estimate / ss.shrink_rates(count, n).estimate - 1).max() > 0.05


@BOTH
def test_a_saved_prior_keeps_the_trend(call):
    count, n, _ = falling(400)
    result = call(count, n)
    again = call(count, n, prior=result.export_prior())
    assert np.quantile(abs(answers(again) - answers(result)) / result.sd, 0.99) < 0.15


@BOTH
@pytest.mark.parametrize("m", [10, 44, 200])
def test_an_all_but_empty_unit_moves_nothing(call, m):
    count, n = awkward(m, m)
    before, after = call(count, n), call(np.append(count, 0), np.append(n, 1e-3))
    assert (abs(answers(after)[:, :m] - answers(before)) < 0.05 * before.sd).all()


@BOTH
def test_order_groups_and_empty_rows_change_nothing(call):
    (count, n), other = awkward(120), falling(30, 1)[:2]
    alone, order = call(count, n), np.random.default_rng(5).permutation(120)
    columns = (np.r_[a[order], 0, b] for a, b in zip((count, n), other, strict=True))
    grouped = call(*columns, by=np.arange(151) > 120, n_jobs=1)
    assert_allclose(answers(grouped)[:, :120], answers(alone)[:, order], 1e-4, 1e-9)
    assert_allclose(answers(grouped)[:, 120], answers(alone.predict())[:, 0], 1e-4)


def test_units_of_exposure_and_swapped_outcomes_change_nothing():
    count, n = awkward(150)
    rates = answers(ss.shrink_rates(count, n))
    assert_allclose(
        answers(ss.shrink_rates(count, n * 1e6, per=1e6)), rates, 1e-4, 1e-9
    )
    hits, misses = ss.shrink_proportions(count, n), ss.shrink_proportions(n - count, n)
    assert (abs(1 - answers(misses)[[0, 2, 1]] - answers(hits)) < 0.02 * hits.sd).all()


@BOTH
def test_condensing_a_long_table_changes_little(call, monkeypatch):
    count, n = awkward(6000)
    n += np.random.default_rng(6).random(6000)
    quick = answers(call(count, n))
    monkeypatch.setattr(cells, "CELLS_FROM", np.inf)
    full = call(count, n)
    assert np.quantile(abs(quick - answers(full)) / full.sd, 0.99) < 0.15


@pytest.mark.parametrize("units", [15_000, 40_000])
@pytest.mark.parametrize("reach", [0.02, 0.15])
def test_condensing_nearly_equal_sizes_fakes_no_trend(units, reach, monkeypatch):
    rng = np.random.default_rng(0)
    exposure = rng.uniform(1 - reach, 1 + reach, units)
    events = rng.poisson(3 * exposure)
    quick = answers(ss.shrink_rates(events, exposure))
    monkeypatch.setattr(cells, "CELLS_FROM", np.inf)
    full = ss.shrink_rates(events, exposure)
    assert (abs(quick - answers(full)) < 0.03 * full.sd).all()


def clustered(kind, rng, units=300, rows=6):
    unit, size = np.arange(units).repeat(rows), rng.integers(5, 60, units * rows)
    truth = rng.beta(6, 24, units)
    if kind == "rows differ":
        own = rng.beta(10 * truth[unit], 10 * (1 - truth[unit]))
        return ss.shrink_proportions, rng.binomial(size, own), size, unit, truth
    if kind == "clusters":
        return (
            ss.shrink_rates,
            4 * rng.poisson(size * truth[unit] / 4),
            size,
            unit,
            truth,
        )
    own = truth[unit] * (rng.gamma(2, 0.5, len(unit)) if kind == "frailty" else 1)
    return ss.shrink_rates, rng.poisson(size * own), size, unit, truth


@pytest.mark.parametrize("kind", ["rows differ", "clusters", "frailty"])
def test_rows_that_vary_more_than_the_law_allows_are_covered(kind):
    call, count, size, unit, truth = clustered(kind, np.random.default_rng(7), 1000)
    result = call(count, size, unit=unit)
    assert 0.93 < held(result, truth).mean() < 0.98
    assert held(call(count, size, unit=unit, prior="conjugate"), truth).mean() < 0.85
    assert "Rows within a unit vary" in " ".join(result.notes)
    # A new unit's one row cannot show the dispersion, which the saved prior brings.
    first = call(count[::6], size[::6], prior=result.export_prior())
    assert held(first, truth).mean() > 0.92


def test_rows_that_follow_the_law_are_as_good_as_their_totals():
    rng = np.random.default_rng(8)
    _, count, size, unit, truth = clustered("poisson", rng)
    pooled = ss.shrink_rates(count, size, unit=unit)
    totals = ss.shrink_rates(np.bincount(unit, count), np.bincount(unit, size))
    assert_allclose(pooled.sd, totals.sd, rtol=0.08)
    hits = rng.random(len(unit)) < truth[unit]
    totals = ss.shrink_proportions(np.bincount(unit, hits), np.bincount(unit))
    assert_allclose(answers(ss.shrink_proportions(hits, unit=unit)), answers(totals))


@BOTH
def test_effective_counts_may_be_fractional(call):
    count, n = awkward(60)
    whole, near = call(count, n), call(count * 1.0001, n * 1.0001)
    assert (abs(answers(near) - answers(whole)) < 0.01 * whole.sd).all()
    small = call(count / 37.3, n / 37.3)
    assert "effective counts" in " ".join(small.notes)
    table = small.columns()
    assert (
        np.diff([table[f"raw{k}"] for k in ("_lower", "", "_upper")], axis=0) >= 0
    ).all()
    assert (small.lower <= small.estimate).all() and (small.sd > 0).all()


def test_the_direct_interval_of_a_fractional_count_is_garwoods():
    count = np.array([0.3, 0, 2.5, 7.1, 4])
    result = ss.shrink_rates(count, np.full(5, 2.0))
    assert_allclose(
        result.columns()["raw_lower"][[0, 2]],
        stats.gamma.ppf(0.025, [0.3, 2.5]) / 2,
        1e-5,
    )


@BOTH
def test_shares_in_place_of_counts_are_refused(call):
    with pytest.raises(ss.InputError, match="not shares or rates"):
        call([0.2, 0.45, 0.1, 0.3, 0], [50, 20, 30, 10, 9])
    with pytest.raises(ss.InputError, match=r"row 2.*whole number"):
        call([1, 0.5, 0, 1], unit=[1, 1, 2, 2])
