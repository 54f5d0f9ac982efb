"""The ways to describe new units."""

import pickle

import numpy as np
import pandas as pd
import pytest
from normal.oracle import random_table
from numpy.testing import assert_allclose

import shrinkset as ss

Y, SE, X = random_table(np.random.default_rng(0), 12, 1, tau=2)


@pytest.mark.parametrize("prior_mean", [None, 2.5])
def test_one_prediction_for_each_row_of_any_table(prior_mean, tmp_path):
    new = pd.DataFrame({"name": ["a", "b"], "size": [1, 2]})
    new.to_csv(path := tmp_path / "new.csv", index=False)
    result = ss.shrink([*Y, np.nan, np.nan], [*SE, 1, 1], prior_mean=prior_mean)
    for table in (new, new.to_dict("list"), path, str(path)):
        assert_allclose(result.predict(data=table).estimate, result.prior_mean[-2:])


def test_one_covariate_as_a_number_or_series():
    result = ss.shrink(Y, SE, covariates=X, prior="normal")
    assert_allclose(result.predict(X[0, 0]).estimate, result.prior_mean[:1])
    assert_allclose(result.predict(pd.Series(X[:, 0])).estimate, result.prior_mean)


def test_known_means_come_from_their_column():
    data = {"y": Y, "se": SE, "target": np.full(12, 3.0)}
    result = ss.shrink("y", "se", prior_mean="target", data=data)
    assert_allclose(result.predict({"target": [1, np.nan]}).estimate, [1, np.nan])
    assert_allclose(result.predict().estimate, [3])


@pytest.mark.parametrize(("mean", "words"), [(-1, "no logarithm"), (np.inf, "finite")])
def test_impossible_prior_means_are_refused(mean, words):
    result = ss.shrink(np.exp(Y), SE, log=True, prior_mean=1)
    with pytest.raises(ss.InputError, match=f"row 2.*{words}"):
        result.predict(prior_mean=[1, mean])


def test_predictions_stay_read_only_when_pickled():
    copy = pickle.loads(pickle.dumps(ss.shrink(Y, SE).predict()))
    with pytest.raises(ValueError, match="read-only"):
        copy.estimate[0] = 1


@pytest.mark.parametrize("prior", ["normal", "heavy-tailed"])
@pytest.mark.parametrize("far", [1e200, -1.7e308])
def test_covariate_that_would_overflow_gets_no_prediction(prior, far):
    x, y = np.random.default_rng(0).normal(size=(2, 30))
    r = ss.shrink(y, 0.5, covariates=x, prior=prior)
    new = r.predict([1, far]).table()
    assert new["upper"][0] == pytest.approx(r.predict([1]).table()["upper"][0])
    assert np.isnan(new["upper"][1])
    assert "no observed unit has such covariates" in new["note"][1]
    row = ss.shrink([*y, np.nan], 0.5, covariates=np.append(x, far), prior=prior)
    np.testing.assert_allclose(row.upper, [*r.upper, np.nan])
