"""The set and the tests of `fit`, against outside values and on hard inputs."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import shrinkset as ss

FOUR = ["gamma", "weibull", "lognormal", "normal"]


@pytest.fixture(scope="module")
def reference(shared):
    return json.loads((shared / "reference/selection/tests.json").read_text())


@pytest.fixture(scope="module")
def hard(read_shared):
    return lambda name, **options: ss.fit(
        read_shared(f"hard/selection/{name}.csv")["x"], **options
    )


def test_vuong_matches_reference(reference, read_shared):
    censoring = {
        "lung.csv": ("time", {"event": "event"}),
        "salinity.csv": ("left", {"upper": "right"}),
    }
    for case in reference["vuong"] + reference["vuong_censored"]:
        column, options = censoring.get(case["file"]) or (case["column"], {})
        pair, data = (
            (case["model1"], case["model2"]),
            read_shared(f"data/{case['file']}"),
        )
        result = ss.fit(column, data=data, families=pair, penalty="aic", **options)
        test = result.test(*pair, method="vuong")
        for name, value in case["sd_n"].items():
            assert_allclose(getattr(test, name), value, rtol=1e-6, atol=1e-6)
        assert test.statistic == test.z_aic
        assert result.test(*pair).name == (
            "lr" if "boundary" in case["relation"] else "vuong"
        )


def test_confidence_set_matches_reference(reference, read_shared):
    case = reference["mcs"]
    x = read_shared(f"data/{case['file']}")[case["column"]]
    for run in case["runs"]:
        result = ss.fit(x, families=case["families"], penalty=run["penalty"])
        found = result.set_p_values(statistic=run["statistic"], draws=200_000)
        assert sorted(found, key=found.get) == run["elimination_order"]
        # Three standard errors of the difference between two such simulations.
        assert found == pytest.approx(run["pvalues"], abs=0.005)
        if run["statistic"] == "range":
            assert result.p_values == pytest.approx(run["pvalues"], abs=0.005)


@pytest.mark.parametrize("name", ["units_times_1e8", "units_times_1e-8"])
def test_units_change_no_p_value(hard, name):
    base, scaled = hard("units_base"), hard(name)
    assert scaled.confidence_set == base.confidence_set
    assert scaled.p_values == pytest.approx(base.p_values, abs=1e-6)
    assert_allclose(scaled.goodness().p_value, base.goodness().p_value, atol=1e-6)
    factor = float(name.rpartition("_")[2])
    for column in ("best", "average", "lower", "upper"):
        found, expected = (getattr(r.quantile(0.9), column) for r in (scaled, base))
        assert_allclose(found, factor * expected, rtol=1e-3)


def test_an_offset_changes_no_p_value(hard):
    families = ["normal", "laplace", "cauchy", "logistic", "student_t", "gumbel", "gev"]
    base, moved = (hard(f"units_{n}", families=families) for n in ("base", "plus_1e9"))
    assert moved.p_values == pytest.approx(base.p_values, abs=1e-6)
    assert_allclose(
        moved.quantile(0.9).upper - 1e9, base.quantile(0.9).upper, rtol=1e-3
    )


def test_row_order_changes_no_p_value(hard):
    shuffled = hard("order_shuffled", families=FOUR, penalty="aic").p_values
    assert hard("order_sorted", families=FOUR, penalty="aic").p_values == shuffled
    expected = {"gamma": 1, "weibull": 0.89, "lognormal": 0.06, "normal": 0.0003}
    assert shuffled == pytest.approx(expected, abs=0.015)
    assert shuffled["normal"] < 0.002
    assert "normal" not in hard("order_sorted").confidence_set


def test_fits_that_coincide_all_stay(hard):
    assert {"gamma", "normal", "lognormal"} <= set(
        hard("gamma_huge_shape").confidence_set
    )
    counts = hard("underdispersed_counts")
    assert counts.confidence_set == ["poisson", "negative_binomial"]
    assert counts.test("poisson", "negative_binomial").p_value == 1
    vuong = counts.test("poisson", "negative_binomial", method="vuong")
    assert (vuong.variance_p_value, vuong.preferred) == (1, None)


@pytest.mark.parametrize("name", ["n2", "n3"])
def test_two_or_three_rows_rule_nothing_out(hard, name):
    try:
        result = hard(name)
    except ss.InputError as refusal:
        assert "too few" in str(refusal)
    else:
        assert set(result.confidence_set) == set(result)


@pytest.mark.parametrize(
    "name",
    [
        "counts_or_continuous",
        "gamma_huge_shape",
        "gev_excludes_point",
        "gev_no_maximum",
        "heavy_ties",
        "underdispersed_counts",
        "units_plus_1e9",
        "zeros",
    ],
)
def test_hard_inputs_answer_every_question(hard, name):
    result = hard(name)
    found = result.quantile([0.01, 0.5, 0.99])
    for middle in (found.estimate, found.average):
        slack = 1e-12 * abs(middle)
        assert (found.lower - slack <= middle).all() and (
            middle <= found.upper + slack
        ).all()
    assert np.isfinite(result.goodness().p_value).all()
    best = result[result.best]
    assert result.contains(best.distribution, level=0.95)
    for parameter, (low, high) in result.region(best.name, level=0.95).bounds.items():
        assert low < best.params[parameter] <= high


def test_the_goodness_statistic_is_anderson_and_darlings(read_shared):
    x = read_shared("data/port_pirie.csv")["sea_level"]
    found = ss.fit(x, families="gumbel").goodness()
    exact = stats.goodness_of_fit(stats.gumbel_r, x, n_mc_samples=1, rng=0).statistic
    # The components beyond the 24th add 1/25 on average.
    assert_allclose(found.statistic + 1 / 25, exact, atol=0.02)
