"""An option that says nothing new changes nothing."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from promises.tables import CHAIN, JOBS, run, table, table_for

import shrinkset as ss

SETTINGS = {
    "plain": {},
    "rows": {"unit": "area"},
    "case mix": {"unit": "area", "covariates": "age"},
    "nested": {"effects": "region", "covariates": "income"},
    "crossed": {"unit": "area", "effects": "rater"},
    "time": {"id": "area", "time": "year"},
    "neighbours": {"id": "area", "neighbours": CHAIN},
    "named": {"unit": "area", "effects": "region", "estimator": "ml"},
}
POOLED = [name for name, keywords in SETTINGS.items() if "unit" in keywords]


def answers(result, rows=slice(None)):
    return np.array([result.estimate, result.lower, result.upper])[:, rows]


def assert_same(found, expected):
    """To a fiftieth of each interval."""
    width = expected[2] - expected[1]
    assert np.isfinite(width).all()
    assert_allclose((found - expected) / width, 0, atol=0.02)


@pytest.mark.parametrize("setting", SETTINGS)
@pytest.mark.parametrize("job", JOBS)
def test_weights_of_one(job, setting):
    keywords = SETTINGS[setting]
    data = table_for(keywords)
    weighted = run(job, data, weights=np.ones(len(data["area"])), **keywords)
    plain = run(job, data, **keywords)
    assert_same(answers(weighted), answers(plain))
    assert str(weighted.export_prior()) == str(plain.export_prior())


@pytest.mark.parametrize("role", ["effects", "time", "by"])
@pytest.mark.parametrize("setting", ["plain", "rows", "case mix", "neighbours"])
@pytest.mark.parametrize("job", JOBS)
def test_a_grouping_with_one_level(job, setting, role):
    keywords = {"id": "area"} | SETTINGS[setting]
    data = table_for(keywords)
    grouped = run(job, data, **keywords, **{role: "group"})
    assert_same(answers(grouped), answers(run(job, data, **keywords)))


@pytest.mark.parametrize("prior", ["auto", "conjugate"])
@pytest.mark.parametrize("setting", POOLED)
@pytest.mark.parametrize("job", ["proportions", "rates"])
def test_whole_weights_are_repeated_rows(job, setting, prior):
    keywords, data = SETTINGS[setting] | {"prior": prior}, table(rows=4)
    repeated = {name: own.repeat(data["weight"]) for name, own in data.items()}
    weighted = run(job, data, weights="weight", **keywords)
    assert_same(answers(weighted), answers(run(job, repeated, **keywords)))


@pytest.mark.parametrize("setting", SETTINGS)
@pytest.mark.parametrize("factor", [1e-3, 40])
def test_only_the_ratios_of_measurements_weights_count(setting, factor):
    keywords = SETTINGS[setting]
    data = table_for(keywords)
    scaled = run("means", data, weights=factor * data["weight"], **keywords)
    assert_same(
        answers(scaled), answers(run("means", data, weights="weight", **keywords))
    )


@pytest.mark.parametrize("setting", SETTINGS)
@pytest.mark.parametrize("job", JOBS)
def test_a_prediction_is_that_of_the_saved_prior(job, setting, tmp_path):
    keywords = SETTINGS[setting]
    result = run(job, **keywords)
    result.export_prior().save(tmp_path / "prior.json")
    # One known area and one that is new, in the next year.
    new = {name: own[:2] for name, own in table().items()}
    new |= {"area": ["a3", "elsewhere"], "year": [2023, 2023]}
    new |= {"hits": [np.nan] * 2, "value": [np.nan] * 2}
    roles = {k: v for k, v in keywords.items() if k not in ("neighbours", "estimator")}
    applied = run(job, new, prior=ss.load_prior(tmp_path / "prior.json"), **roles)
    assert_same(answers(applied), answers(result.predict(new)))


@pytest.mark.parametrize("setting", ["plain", "rows", "nested"])
@pytest.mark.parametrize("job", JOBS)
def test_a_prediction_is_that_of_an_empty_row(job, setting):
    keywords = SETTINGS[setting]
    data = table_for(keywords)
    new = {name: own[:1] for name, own in data.items()}
    new |= {"area": ["elsewhere"], "hits": [np.nan], "value": [np.nan]}
    longer = {name: np.append(own, new[name]) for name, own in data.items()}
    empty = answers(run(job, longer, **keywords), [-1])
    assert_same(empty, answers(run(job, data, **keywords).predict(new)))
