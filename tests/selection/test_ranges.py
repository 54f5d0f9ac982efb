"""Ranges of quantiles where the region is a long ridge, or has no end."""

import csv
import json
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from python_calamine import CalamineWorkbook
from scipy import optimize, stats

import shrinkset as ss

# Half of the values lie below 1.5 and half above, which is all that is known.
VAGUE = {
    "x": [np.nan, 1, np.nan, 2],
    "upper": [1, np.nan, 2, np.nan],
    "weights": [4, 6, 6, 4],
    "families": "normal",
    "bounds": (None, None),
}


def draw(law, n, seed):
    return law.rvs(n, random_state=np.random.default_rng(seed))


def room(result, logpdf):
    """How far a law's log-likelihood lies above the cut-off of a 95% profile."""
    return (
        logpdf.sum(axis=-1) - result[result.best].loglik + stats.chi2.ppf(0.95, 1) / 2
    )


@pytest.mark.usefixtures("plain_profile")
def test_a_ridge_that_ends_in_levy_s_law_has_a_finite_quantile():
    x = draw(stats.lognorm(1.5), 8, seed=1)
    result = ss.fit(x, families="inverse_gaussian")
    scale = optimize.brentq(
        lambda s: room(result, stats.levy.logpdf(x, scale=s)), stats.hmean(x), 100
    )
    assert result.region(result.best, level=0.95).bounds["mean"][1] == np.inf
    assert_allclose(result.quantile(0.99).upper, stats.levy.ppf(0.99, 0, scale), 0.01)


@pytest.mark.parametrize("family", ["lognormal", "weibull", "loglogistic", "lomax"])
@pytest.mark.parametrize(("n", "seed"), [(12, 0), (12, 1), (60, 3)])
@pytest.mark.usefixtures("plain_profile")
def test_a_ridge_that_ends_in_pareto_s_law_is_followed_to_its_end(family, n, seed):
    x = draw(stats.pareto(1.5), n, seed)
    result = ss.fit(x, families=family, truncation=1)
    shape = optimize.brentq(
        lambda a: room(result, stats.pareto.logpdf(x, a)), 0.01, 1 / np.log(x).mean()
    )
    assert_allclose(np.log(result.quantile(0.99).upper), np.log(100) / shape, 0.01)


def test_a_fit_far_out_on_a_ridge_finds_the_rest_of_its_region():
    x = draw(stats.pareto(1.5), 60, seed=0)
    result = ss.fit(x, families="lognormal", truncation=1)
    assert "boundary" in result["lognormal"].note
    mean, sd = np.meshgrid(np.linspace(-3, 1, 200), np.geomspace(0.3, 3, 200))
    rows = stats.lognorm.logpdf(x, sd[..., None], scale=np.exp(mean)[..., None])
    least = result.region("lognormal", level=0.95).threshold
    inside = rows.mean(axis=-1) - stats.norm.logsf(0, mean, sd) >= least
    low, high = result.region("lognormal", level=0.95).bounds["meanlog"]
    assert low == -np.inf
    assert_allclose(high, mean[inside].max(), atol=0.03)


@pytest.mark.parametrize("family", ["normal", "laplace", "logistic"])
def test_what_truncation_hid_has_no_limit_under_an_exponential_tail(family):
    x = draw(stats.expon(1), 200, seed=0)
    result = ss.fit(x, families=family, truncation=1, bounds=(None, None))
    hidden, seen = (result.quantile(0.5, truncated=cut) for cut in (False, True))
    assert hidden.lower == -np.inf and np.isfinite(hidden.upper)
    assert 1 < seen.lower < np.median(x) < seen.upper < 2.1


def test_an_outlier_does_not_cut_a_region_short():
    x = np.r_[draw(stats.norm(), 30, seed=0), 1e9]
    result = ss.fit(x, families="normal", penalty="aic")
    half = x.std() * np.sqrt(np.expm1(2 * 2 / 31))
    bounds = result.region("normal").bounds["loc"]
    assert_allclose(bounds, x.mean() + np.array([-half, half]), rtol=1e-3)


@pytest.mark.parametrize("way", ["exact", "counts", "truncated", "censored"])
def test_groups_get_the_ranges_that_they_get_alone(way):
    rng = np.random.default_rng(5)
    by = np.arange(3).repeat([9, 25, 60])
    x = rng.gamma(2, 10.0**by)
    columns = {
        "exact": {"x": x},
        "counts": {"x": rng.poisson(rng.gamma(2, 1.0 + by))},
        "truncated": {"x": x + 1 + by, "truncation": 1.0 + by},
        "censored": {"x": x, "event": rng.random(len(x)) < 0.7},
    }[way]
    names = "counts" if way == "counts" else ["gamma", "lognormal", "lomax", "gev"]
    groups = ss.fit(**columns, families=names, by=by, quantiles=[0.5, 0.99], n_jobs=1)
    for label, result in groups.items():
        own = {name: values[by == label] for name, values in columns.items()}
        alone = ss.fit(**own, families=names).quantile([0.5, 0.99])
        together = result.quantile([0.5, 0.99])
        assert_allclose(
            [together.lower, together.upper], [alone.lower, alone.upper], rtol=1e-3
        )


def test_an_end_without_limit_is_said_and_written():
    result = ss.fit(**VAGUE, quantiles=[0.01, 0.99])
    found = result.quantile([0.01, 0.99])
    assert (found.lower[0], found.upper[1]) == (-np.inf, np.inf)
    assert np.isfinite([found.upper[0], found.lower[1]]).all()
    for text in (repr(result), repr(found), result._repr_html_()):
        assert "no limit" in " ".join(text.split())
    written = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert written["quantiles"][1]["upper"] is None


def test_files_hold_an_end_without_limit(tmp_path):
    (tmp_path / "in.csv").write_text("x,top,n\n,1,4\n1,,6\n,2,6\n2,,4\n")
    flags = "--column x --upper top --weights n --families normal --quantiles 0.01,0.99"
    command = f"-m shrinkset fit in.csv {flags} --bounds , -o out.csv -o out.xlsx"
    subprocess.run([sys.executable, *command.split()], cwd=tmp_path, check=True)
    with open(tmp_path / "out.csv", encoding="utf-8-sig") as file:
        text = list(csv.reader(file))
    book = CalamineWorkbook.from_path(tmp_path / "out.xlsx")
    sheet = book.get_sheet_by_name("Results", load_merged_cells=False)
    for header, row in (text, sheet.to_python()):
        cells = dict(zip(header, row, strict=True))
        assert (cells["q0.01_lower"], cells["q0.99_upper"]) == ("-inf", "inf")
