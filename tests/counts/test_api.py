"""What users give, what they get, and what is refused."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from counts.laws import LAWS, N
from engine.draws import joint_draws
from numpy.testing import assert_allclose

import shrinkset as ss

BOTH = pytest.mark.parametrize("call", [ss.shrink_proportions, ss.shrink_rates])
ESTIMATORS = ("adjusted", "ml", "moments")
COUNT = np.array([0.0, 6, 2, 4, 7, 3, 1, 17, 9, 0])
SIZE = np.array([14.0, 10, 13, 25, 18, 12, 26, 40, 31, 9])
X = np.array([0.3, 1.2, -0.4, 0.1, 0.9, -1.3, -0.8, 0.5, 0.2, -0.1])[:, None]


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("unit", [1e-12, 3600, 1e15])
def test_the_unit_of_exposure_changes_nothing(estimator, unit):
    base, scaled = (
        ss.shrink_rates(COUNT, SIZE * k, covariates=X, estimator=estimator, per=k)
        for k in (1, unit)
    )
    assert_allclose(scaled._units, base._units, rtol=1e-8)
    assert_allclose(scaled.loglik, base.loglik, rtol=1e-10)
    assert_allclose(scaled.probability_above(0.3), base.probability_above(0.3), 1e-7)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_successes_and_failures_are_mirror_images(estimator):
    hits, misses = (
        ss.shrink_proportions(count, SIZE, covariates=X, estimator=estimator)
        for count in (COUNT, SIZE - COUNT)
    )
    assert_allclose(hits.estimate, 1 - misses.estimate, atol=1e-6)
    assert_allclose(hits.lower, 1 - misses.upper, atol=2e-5)


@pytest.mark.parametrize("name", LAWS)
@pytest.mark.parametrize("interval", ["calibrated", "bootstrap"])
def test_row_order_changes_nothing(name, interval):
    law, order = LAWS[name], np.array([3, 7, 0, 5, 1, 6, 2, 4])
    base = law.shrink(interval=interval, draws=30)
    mixed = law.shrink(np.array(law.mean)[order], N[order], interval=interval, draws=30)
    assert_allclose(mixed._units, np.array(base._units)[:, order], rtol=1e-7)


def test_poisson_means_are_rates_without_covariates():
    rates = ss.shrink_rates(COUNT, SIZE, prior="conjugate")
    means = ss.shrink_means(COUNT / SIZE, SIZE, family="poisson")
    assert_allclose(means._units, rates._units)
    assert_allclose(means.prior_strength * means.prior_mean[0], rates.prior_strength)


def test_with_covariates_rates_share_a_shape_and_means_a_strength():
    rates = ss.shrink_rates(COUNT, SIZE, covariates=X, prior="conjugate")
    means = ss.shrink_means(COUNT / SIZE, SIZE, family="poisson", covariates=X)
    shape, strength = rates.prior_strength, means.prior_strength
    assert_allclose(rates.shrinkage, shape / (shape + SIZE * rates.prior_mean))
    assert_allclose(means.shrinkage, strength / (strength + SIZE))


def test_per_scales_the_results_and_the_known_mean():
    base = ss.shrink_proportions(COUNT, SIZE, prior_mean=0.2)
    percent = ss.shrink_proportions(COUNT, SIZE, prior_mean=20, per=100)
    assert_allclose(percent.upper, 100 * base.upper)
    assert_allclose(percent.raw.upper, 100 * base.raw.upper)
    assert_allclose(percent.shrinkage, base.shrinkage)
    assert_allclose(percent.predict().columns()["estimate"], 20)


@BOTH
@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_groups_equal_separate_fits(call, estimator):
    rng = np.random.default_rng(8)
    group = rng.permutation(np.repeat(np.arange(4), [9, 12, 14, 11]))
    size, x = rng.integers(5, 900, len(group)), rng.normal(size=(len(group), 1))
    count = rng.binomial(size, rng.beta(1, 30, len(group))).astype(float)
    count[5] = np.nan
    together = call(count, size, covariates=x, by=group, estimator=estimator)
    for label in range(4):
        own = group == label
        alone = call(count[own], size[own], covariates=x[own], estimator=estimator)
        assert_allclose(np.array(together._units)[:, own], alone._units, rtol=1e-5)
        assert_allclose(together[label].loglik, alone.loglik)
        assert_allclose(
            together.probability_above(0.02)[own], alone.probability_above(0.02), 1e-5
        )
        for name in ("lower", "upper"):
            found, wanted = (
                r.predict([1.0]).columns()[name] for r in (together[label], alone)
            )
            assert_allclose(found, wanted, rtol=1e-5)


def raw_rows():
    rng = np.random.default_rng(10)
    shop = rng.choice(list("qwertyui"), 400)
    return pd.DataFrame(
        {
            "shop": shop,
            "year": rng.choice([2020, 2021], 400),
            "floor": [float(ord(name)) for name in shop],
            "sold": rng.random(400) < [0.1 * (ord(name) % 7 + 1) for name in shop],
            "amount": rng.gamma(2, [ord(name) % 5 + 1 for name in shop]),
        },
        index=np.arange(400)[::-1],
    )


def test_raw_observations_equal_their_summary():
    rows = raw_rows()
    rows.loc[3, "amount"] = np.nan
    shops = rows.groupby("shop", sort=False).agg(
        hits=("sold", "sum"),
        trials=("sold", "size"),
        mean=("amount", "mean"),
        n=("amount", "count"),
        floor=("floor", "first"),
    )
    raw = ss.shrink_proportions("sold", unit="shop", covariates="floor", data=rows)
    summary = ss.shrink_proportions("hits", "trials", covariates="floor", data=shops)
    assert_allclose(raw._units, summary._units)
    assert list(raw.table()["shop"]) == list(shops.index)
    for keywords in (
        {"family": "gamma", "shape": 2},
        {"family": "normal", "variance": 9},
    ):
        raw = ss.shrink_means("amount", unit="shop", data=rows, **keywords)
        summary = ss.shrink_means("mean", "n", data=shops, **keywords)
        assert_allclose(raw._units, summary._units)
        assert "Left out for a missing value: row 397." in raw.notes


def test_units_are_pooled_within_groups_and_a_bad_row_fails_its_group_alone():
    rows = raw_rows().astype({"sold": float})
    both = ss.shrink_rates("sold", unit="shop", by="year", data=rows, per=1000)
    assert len(both.estimate) == 16
    alone = ss.shrink_rates("sold", unit="shop", data=rows[rows.year == 2021], per=1000)
    assert_allclose(both[2021]._units, alone._units, rtol=1e-6)
    position = np.flatnonzero(rows.year == 2020)[50]
    rows.iloc[position, rows.columns.get_loc("sold")] = -1
    with pytest.warns(ss.ShrinksetWarning):
        broken = ss.shrink_rates("sold", unit="shop", by="year", data=rows, per=1000)
    assert f"row {position + 1} " in broken.failed[2020]
    assert_allclose(broken[2021]._units, alone._units, rtol=1e-6)


def test_an_id_names_a_unit_only_if_its_rows_share_it():
    rows = raw_rows()
    rows["receipt"], rows["name"] = range(len(rows)), "No. " + rows.shop.astype(str)
    for id, naming in (("receipt", "shop"), ("name", "name")):
        table = ss.shrink_proportions("sold", unit="shop", id=id, data=rows).table()
        assert list(table[naming]) == list(rows[naming].unique())


def test_a_prior_mean_must_describe_the_whole_unit():
    with pytest.raises(ss.InputError, match=r"'amount', rows? \d+.*same unit"):
        ss.shrink_proportions("sold", unit="shop", prior_mean="amount", data=raw_rows())
    with pytest.raises(ss.InputError, match=r"row 2: the unit is missing"):
        ss.shrink_rates([1, 2, 3], unit=["a", None, "b"])


@BOTH
@pytest.mark.parametrize("interval", ["calibrated", "score", "naive", "direct"])
def test_a_row_without_data_is_a_prediction_and_changes_no_other(call, interval):
    base = call(COUNT, SIZE, covariates=X, interval=interval)
    more = call(
        [*COUNT, np.nan, 0],
        [*SIZE, 5, 0],
        covariates=np.vstack([X, [[0.7], [-2]]]),
        interval=interval,
    )
    assert_allclose(np.array(more._units)[:, :10], base._units, rtol=1e-5)
    predicted = base.predict([0.7, -2]).columns()
    for name in ("estimate", "lower", "upper"):
        assert_allclose(getattr(more, name)[10:], predicted[name], rtol=1e-5)
    assert "predicted" in more.row_notes[11]


@BOTH
@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_category_with_no_events(call, estimator):
    data = {
        "count": [*COUNT, 0, 0, 0, 0],
        "size": [*SIZE, 20, 30, 10, 40],
        "kind": ["a"] * 10 + ["b"] * 4,
    }
    result = call("count", "size", data=data, covariates="kind", estimator=estimator)
    assert (result.estimate[10:] > 1e-3).all() and (result.estimate[10:] < 0.02).all()
    assert (result.upper[10:] > 0.01).all()
    assert (result.upper[10:] < result.raw.upper[10:]).all()
    assert "4 units with no events" in " ".join(result.notes)
    # It says nothing of the spread.
    rest = call(COUNT, SIZE, estimator=estimator)
    tolerance = 0.1 if estimator == "adjusted" else 1e-5
    assert_allclose(result.prior_strength, rest.prior_strength, rtol=tolerance)


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("interval", ["calibrated", "naive", "bootstrap"])
def test_all_or_nothing_units_get_limits_with_width(estimator, interval):
    result = ss.shrink_proportions(
        [0, 9, 0, 0, 30, 7, 0],
        [5, 9, 12, 40, 30, 7, 3],
        estimator=estimator,
        interval=interval,
        draws=30,
    )
    assert (result.lower >= 0).all() and (result.upper <= 1).all()
    assert (result.upper - result.lower > 1e-5).all()


@pytest.mark.parametrize("name", LAWS)
def test_results_print_pickle_plot_rank_and_check(name):
    result = LAWS[name].shrink(interval="score")
    assert "Shrunk means for 8 units" in repr(result) and "score" in result.method()
    json.dumps(result.to_dict(), allow_nan=False)
    assert_allclose(pickle.loads(pickle.dumps(result))._units, result._units)
    assert_allclose(result.ranks().columns()["expected_rank"].sum(), 36, rtol=0.02)
    checked = result.check(tables=150).columns()
    assert list(checked["interval"][:4]) == ["score", "calibrated", "naive", "direct"]
    assert checked["coverage"][1] > 0.93
    draws = joint_draws(result, 500)
    assert abs(np.mean(draws > LAWS[name].shrink().upper) - 0.025) < 0.012


def test_every_plot_draws():
    result = ss.shrink_rates(COUNT, SIZE, covariates=X, per=100)
    for kind in result.plot_kinds:
        assert result.plot(kind).axes


def test_means_may_have_been_rounded_for_print():
    exact = ss.shrink_means(COUNT / SIZE, SIZE, family="binomial")
    printed = ss.shrink_means(np.round(COUNT / SIZE, 2), SIZE, family="binomial")
    assert_allclose(printed._units, exact._units)


@pytest.mark.parametrize(
    ("call", "count", "size", "keywords", "words"),
    [
        (ss.shrink_proportions, -1, 9, {}, "'successes', row 3.*negative"),
        (ss.shrink_proportions, 9.6, 9.5, {}, "'successes', row 3.*9.6 of 9.5"),
        (ss.shrink_proportions, 1, np.inf, {}, "'trials', row 3.*finite"),
        (ss.shrink_proportions, 1, 0, {}, "row 3.*1 of 0"),
        (ss.shrink_rates, 2, 0, {}, "'events', row 3.*no exposure"),
        (ss.shrink_rates, 2, -1, {}, "'exposure', row 3.*negative"),
        (ss.shrink_rates, 2, 1, {"per": 0}, "per is 0"),
        (ss.shrink_rates, 2, 1, {"prior_mean": 0}, "prior mean is 0"),
        (ss.shrink_rates, 2, 1, {"prior_mean": 1e300}, "between 1e-50 and 1e.50"),
        (ss.shrink_proportions, 1, 2, {"prior_mean": 1e-300}, "between 1e-50 and 1"),
        (ss.shrink_rates, 2, 1, {"prior": "beta"}, "conjugate, auto"),
        (ss.shrink_rates, 2, 1, {"estimator": "reml"}, "adjusted, ml, moments"),
        (ss.shrink_rates, 2, 1, {"interval": "morris"}, "calibrated, score"),
        (ss.shrink_means, 0, 1, {"family": "gamma", "shape": 2}, "row 3.*positive"),
        (ss.shrink_means, 2, 1, {"family": "binomial"}, "row 3.*exceed 1"),
        (ss.shrink_means, 0.5, 1, {"family": "poisson"}, "row 3.*no whole count"),
        (ss.shrink_means, 1, 1, {"family": "gamma"}, "needs shape"),
        (ss.shrink_means, 1, 1, {"family": "normal"}, "needs variance"),
        (ss.shrink_means, 1, 1, {"family": "poisson", "shape": 2}, "has no shape"),
        (ss.shrink_means, 1, 1, {"family": "poison"}, "Did you mean 'poisson'"),
        (
            ss.shrink_means,
            1,
            1,
            {"family": "gamma", "shape": 2, "prior_strength": 0.5},
            "must exceed",
        ),
    ],
)
def test_bad_input_is_refused(call, count, size, keywords, words):
    with pytest.raises(ss.InputError, match=words):
        call([1, 1, count, 1, 1], [4, 5, size, 6, 7], **keywords)
