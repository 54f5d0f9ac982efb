"""Many categories kept as codes give the answers of a column for each."""

import numpy as np
import pytest

import shrinkset as ss
from shrinkset.api import covariates
from shrinkset.numerics.coded import Coded

NAMES = ["before", "county", "state", "after", "twin", "constant", "kind"]
CATEGORICAL = ["county", "state", "kind"]


def table(m=400, levels=24):
    rng = np.random.default_rng(m)
    county, se = rng.integers(levels, size=m), rng.lognormal(0, 0.5, m)
    before, after = rng.normal(1e3, 5, m), rng.normal(size=m) + county / 9
    truth = rng.normal(size=levels)[county] + after + rng.standard_t(3, m)
    y, size = truth + se * rng.normal(size=m), rng.integers(5, 200, m)
    hits = rng.binomial(size, 1 / (1 + np.exp(2 - truth / 4))).astype(float)
    hits[county == 3] = 0
    data = {"y": y, "se": se, "hits": hits, "size": size, "county": county}
    data |= {"state": county // 4, "kind": rng.integers(3, size=m)}
    data |= {"before": before, "after": after, "twin": 2 * after - county % 2}
    data["constant"] = np.full(m, 0.1)
    # Predicted, in a category with no data, off the span, and with a covariate missing.
    y[:5] = hits[:5] = np.nan
    county[1], data["twin"][2], data["constant"][3], before[5] = levels, 9, 7, np.nan
    return data


JOBS = {
    **{
        str(options): (ss.shrink, ("y", "se"), options)
        for options in [
            {},
            {"prior": "normal"},
            {"n": "size"},
            {"prior": "heavy-tailed"},
            *({"interval": name} for name in ("mse", "morris", "robust")),
            {"interval": "mse", "estimator": "ml"},
            {"interval": "bootstrap", "draws": 40},
            {"estimator": "fay-herriot"},
            {"estimator": "dersimonian-laird"},
        ]
    },
    "proportions": (ss.shrink_proportions, ("hits", "size"), {}),
    "rates": (ss.shrink_rates, ("hits", "size"), {"estimator": "ml"}),
}


def answers(job, data, names):
    function, columns, options = JOBS[job]
    categorical = [name for name in names if name in CATEGORICAL]
    r = function(
        *columns, data=data, covariates=names, categorical=categorical, **options
    )
    new = r.predict({name: data[name][10:20] for name in names})
    numbers = r.estimate, r.lower, r.upper, r.sd, r.prior_mean, new.lower, r.overall
    coded = isinstance(r._analysis.task.evidence.design.x, Coded)
    return coded, np.hstack(numbers), r._coefficient_columns(), str(r)


def both_ways(monkeypatch, job, data, names):
    coded, numbers, terms, summary = answers(job, data, names)
    monkeypatch.setattr(covariates, "CODED_FROM", 10**6)
    also_coded, expected, expected_terms, expected_summary = answers(job, data, names)
    assert coded and not also_coded
    np.testing.assert_allclose(
        numbers.astype(float), expected.astype(float), 1e-5, 1e-6
    )
    assert list(terms["term"]) == list(expected_terms["term"])
    for name in ("coefficient", "se"):
        np.testing.assert_allclose(terms[name], expected_terms[name], 1e-5, 1e-6)
    assert summary == expected_summary


@pytest.mark.parametrize("job", JOBS)
def test_with_other_covariates_and_awkward_rows(monkeypatch, job):
    both_ways(monkeypatch, job, table(), NAMES)


@pytest.mark.parametrize("names", [["county"], ["after", "county"]])
@pytest.mark.parametrize("job", ["{}", "{'prior': 'normal'}"])
def test_in_a_table_whose_variances_are_pooled(monkeypatch, job, names):
    both_ways(monkeypatch, job, table(52_000, 17), names)


def test_the_check_runs_on_a_table_with_lone_units():
    data = table(120, 40)
    r = ss.shrink("y", "se", data=data, covariates="county", categorical="county")
    assert r.check(tables=30).columns()["coverage"][0] > 0.9
