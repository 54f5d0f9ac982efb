"""Against values from other software and from brute force."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import shrinkset as ss

METHODS = {
    "REML": "reml",
    "ML": "ml",
    "PM": "paule-mandel",
    "HE": "prasad-rao",
    "DL": "dersimonian-laird",
}


@pytest.fixture
def shrink_file(read_shared):
    def shrink(name, covariates, **options):
        data = read_shared(f"data/{name}")
        columns = ("theta25", "se25") if "theta25" in data else ("estimate", "se")
        names = covariates.split(";") if covariates else []
        categorical = [n for n in names if n == "major_area"]
        return ss.shrink(
            *columns, data=data, covariates=names, categorical=categorical, **options
        )

    return shrink


def cases(table):
    for file, covariates in dict.fromkeys(
        zip(table["file"], table["covariates"], strict=True)
    ):
        rows = (table["file"] == file) & (table["covariates"] == covariates)
        yield file, covariates, {name: values[rows] for name, values in table.items()}


def test_calibrated_units(read_shared, shrink_file):
    table = read_shared("reference/shrinkage/calibrated_units.csv")
    for file, covariates, expected in cases(table):
        result = shrink_file(file, covariates, prior="normal")
        assert_allclose(result.prior_variance, expected["tau2"], rtol=1e-5)
        for field in ("estimate", "lower", "upper"):
            gap = (getattr(result, field) - expected[field]) / result.raw.sd
            assert np.abs(gap).max() < 1e-3, (file, field)


def test_fits_match_metafor(read_shared, shrink_file):
    table = read_shared("reference/shrinkage/normal_fits.csv")
    for file, covariates, method, tau2, coefficients in zip(
        *table.values(), strict=True
    ):
        result = shrink_file(file, covariates, estimator=METHODS[method])
        assert_allclose(result.prior_variance, tau2, rtol=1e-9)
        expected = [float(value) for value in coefficients.split(";")]
        assert_allclose(result.coefficients, expected, rtol=1e-9)


def test_units_match_sae(read_shared, shrink_file):
    table = read_shared("reference/shrinkage/normal_units.csv")
    for file, covariates, expected in cases(table):
        result = shrink_file(file, covariates, interval="mse")
        rows = expected["row"].astype(int) - 1
        assert_allclose(result.estimate[rows], expected["eblup"], rtol=1e-9, atol=1e-12)
        assert_allclose(result.sd[rows] ** 2, expected["mse"], rtol=1e-9)


def test_equal_variance_coverage(read_shared):
    table = read_shared("reference/shrinkage/equal_variance_coverage.csv")
    for name, m, p, d, B, A, covered, length in zip(*table.values(), strict=True):
        given = None if np.isnan(A) else A
        found = ss.coverage(name, m=int(m), p=int(p), d=d, B=B, ancillary=given)
        assert abs(found.coverage - covered) < 2e-4, (name, m, p, B, A)
        assert abs(found.relative_length - length) < 2e-4, (name, m, p, B, A)


def test_variance_limits_match_metafor_documentation(shrink_file):
    # Viechtbauer (2010), Journal of Statistical Software 36(3), for the BCG trials.
    result = shrink_file("bcg.csv", "", estimator="reml")
    assert_allclose(result.prior_variance_interval, [0.1197, 1.1115], atol=5e-5)
    assert_allclose(result.coefficient_se, [0.1798], atol=5e-5)
