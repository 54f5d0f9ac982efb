"""Values from independent software, and inputs that break other tools."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

import shrinkset as ss


def parse(text):
    return {k: float(v) for k, v in (p.split("=") for p in text.split(";") if p)}


def rows_of(table):
    return [
        dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)
    ]


@pytest.fixture(scope="module")
def hard(read_shared):
    return lambda name, **options: ss.fit(
        read_shared(f"hard/selection/{name}.csv")["x"], **options
    )


def test_reference_fits(read_shared):
    rows, results = rows_of(read_shared("reference/selection/fits.csv")), {}
    assert len(rows) == 73
    for row in rows:
        if row["file"] not in results:
            x = read_shared(f"data/{row['file']}")[row["column"]]
            results[row["file"]] = ss.fit(x)
        fit = results[row["file"]][str(row["family"])]
        assert fit.loglik == pytest.approx(row["loglik"], rel=1e-9)
        assert (fit.limit or "") == row["limit"]
        if row["status"] == "interior":
            assert fit.params == pytest.approx(parse(row["parameters"]), rel=1e-8)
        if not np.isnan(row["tic_penalty"]):
            assert fit.penalty == pytest.approx(row["tic_penalty"], rel=1e-8)


def test_reference_censored_fits(read_shared):
    lung, salinity = read_shared("data/lung.csv"), read_shared("data/salinity.csv")
    results = {
        "lung.csv": ss.fit("time", event="event", data=lung),
        "salinity.csv": ss.fit("left", upper="right", data=salinity),
    }
    for row in rows_of(read_shared("reference/selection/censored.csv")):
        fit = results[row["file"]][str(row["family"])]
        assert fit.loglik == pytest.approx(row["loglik"], rel=1e-9)
        assert fit.params == pytest.approx(parse(row["parameters"]), rel=1e-6)
        assert results[row["file"]].n == row["n"]


def test_hard_log_likelihoods(shared, hard):
    expected = json.loads((shared / "hard/selection/expected.json").read_text())
    for file, wanted in expected.items():
        for name, loglik in wanted["loglik"].items():
            found = hard(file.removesuffix(".csv"), families=name)[name].loglik
            assert found == pytest.approx(loglik, rel=1e-9), (file, name)


@pytest.mark.parametrize("power", [8, -8])
def test_units_change_only_the_level(hard, power):
    base, scaled = hard("units_base"), hard(f"units_times_1e{power}")
    assert len(base) == 15
    assert list(scaled) == list(base)
    for name in base:
        shift = 30 * power * np.log(10)
        assert scaled[name].loglik + shift == pytest.approx(base[name].loglik, abs=1e-8)
        assert scaled[name].penalty == pytest.approx(base[name].penalty, rel=1e-7)
    assert scaled.p_values == pytest.approx(base.p_values, abs=1e-6)
    assert scaled.admissible == base.admissible


def test_gev_holds_every_point(hard, read_shared):
    fit = hard("gev_excludes_point")["gev"]
    x = read_shared("hard/selection/gev_excludes_point.csv")["x"]
    assert fit.params["shape"] == pytest.approx(-0.357496, abs=1e-6)
    assert fit.distribution.logpdf(x).sum() == pytest.approx(-238.2153428)


def test_unbounded_likelihoods_are_left_out(hard):
    assert "no interior maximum" in hard("gev_no_maximum").skipped["gev"]
    ties = hard("heavy_ties")
    assert all("unbounded" in ties.skipped[name] for name in ("cauchy", "student_t"))
    assert ties.best == "laplace"


def test_zeros_are_kept_and_named(hard):
    result = hard("zeros")
    assert result.n == 20
    positive = [
        "lognormal",
        "gamma",
        "weibull",
        "loglogistic",
        "inverse_gaussian",
        "rayleigh",
    ]
    assert list(result.skipped) == positive
    assert "3 zeros (rows 2, 6 and 12)" in result.skipped["gamma"]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("constant", "all values are equal"),
        ("all_zero_counts", "all values are equal"),
        ("n2", "2 values, which are too few"),
        ("n3", "3 values, which are too few"),
        ("infinite", "rows 5 and 11"),
    ],
)
def test_refusals(hard, name, message):
    with pytest.raises(ss.InputError, match=message):
        hard(name)


def test_three_parameters_are_not_fitted_to_three_rows(hard):
    with pytest.raises(ss.InputError, match="too few for 3 parameters"):
        hard("n3", families="student_t")
    with pytest.raises(ss.InputError, match="too few for 2 parameters"):
        hard("n3", families="normal", penalty="aicc")


def test_missing_values_are_counted(hard):
    result = hard("missing")
    assert result.n == 12
    assert "rows 4 and 10" in result.notes[0]
    assert result["normal"].loglik == pytest.approx(-23.58034004)
    assert result["gamma"].loglik == pytest.approx(-22.20198024)


def test_huge_gamma_shape(hard):
    result = hard("gamma_huge_shape")
    assert result["gamma"].params["shape"] == pytest.approx(6.616196e11, rel=1e-6)
    three = {"gamma", "normal", "lognormal"}
    assert three <= set(result.confidence_set)
    assert three <= set(result.admissible)


def test_underdispersed_counts_end_at_the_poisson_limit(hard):
    result = hard("underdispersed_counts")
    limit = result["negative_binomial"]
    assert (limit.limit, limit.loglik) == ("poisson", result["poisson"].loglik)
    assert limit.params == pytest.approx({"mean": 3.35, "size": np.inf})
    assert limit.distribution.dist.name == "poisson"
    assert result.confidence_set == ["poisson", "negative_binomial"]
    json.dumps(result.to_dict(), allow_nan=False)


def test_probabilities_are_never_ranked_against_densities(hard):
    result = hard("counts_or_continuous")
    assert set(result) == {"poisson", "negative_binomial", "geometric"}
    assert "taken as counts" in result.notes[0]
    assert "lognormal" in hard("counts_or_continuous", families="continuous")
    with pytest.raises(ss.InputError, match="cannot be ranked"):
        hard("counts_or_continuous", families=["lognormal", "negative_binomial"])


def test_row_order_changes_nothing(hard):
    four = ["normal", "lognormal", "weibull", "gamma"]
    shuffled, ordered = (
        hard(f"order_{k}", families=four) for k in ("shuffled", "sorted")
    )
    assert shuffled.to_dict() == ordered.to_dict()
    assert shuffled.best == "gamma"
    assert "normal" not in shuffled.confidence_set
    assert_allclose(shuffled["gamma"].loglik, -237.8552502)
