"""Published fits, and inputs that break other tools."""

import csv

import numpy as np
import pytest
from numpy.testing import assert_allclose

import shrinkset as ss

JOBS = {
    "proportions": (ss.shrink_proportions, "successes", "trials"),
    "rates": (ss.shrink_rates, "events", "exposure"),
}


@pytest.fixture
def hard(read_shared):
    def run(name, kind="proportions", **keywords):
        call, *columns = JOBS[kind]
        data = read_shared(f"hard/shrinkage/{name}.csv")
        return call(*columns, data=data, id="unit", **keywords)

    return run


def test_ml_matches_vgam_and_mass(shared, read_shared):
    with open(shared / "reference/shrinkage/count_fits.csv", encoding="utf-8") as file:
        fits = list(csv.DictReader(file))
    assert len(fits) == 11
    for fit in fits:
        call = ss.shrink_rates if "poisson" in fit["model"] else ss.shrink_proportions
        result = call(
            fit["count"],
            fit["size"],
            data=read_shared(f"data/{fit['file']}"),
            covariates=fit["covariates"] or None,
            estimator="ml",
        )
        wanted = np.array(fit["coefficients"].split(";"), dtype=float)
        assert_allclose(result.coefficients, wanted, rtol=1e-9)
        assert_allclose(result.prior_strength, float(fit["concentration"]), rtol=1e-8)
        assert_allclose(result.loglik, float(fit["loglik"]), rtol=1e-11)


@pytest.mark.parametrize(
    ("kind", "limit"), [("proportions", "0.01205521729"), ("rates", "0.1198292909")]
)
def test_all_zero_counts_keep_direct_limits(hard, kind, limit):
    with pytest.warns(ss.ShrinksetWarning, match=f"no prior can be estimated.*{limit}"):
        result = hard("all_zero_counts", kind)
    assert (result.estimate == 0).all() and (result.lower == 0).all()
    assert (result.upper > 0).all() and (result.sd > 0).all()


@pytest.mark.parametrize(
    ("kind", "pooled", "loglik"),
    [("proportions", 62 / 247, -13.7950777636), ("rates", 2.04, -14.3491210057)],
)
@pytest.mark.parametrize("estimator", ["ml", "moments"])
def test_underdispersed_counts_lie_at_the_limit(hard, kind, pooled, loglik, estimator):
    for interval in ("calibrated", "naive", "score", "bootstrap"):
        result = hard(
            "underdispersed_counts",
            kind,
            estimator=estimator,
            interval=interval,
            draws=50,
        )
        assert result.prior_strength == np.inf
        assert "infinite concentration" in " ".join(result.notes)
        assert_allclose(result.estimate, pooled, rtol=1e-9)
        assert_allclose(result.loglik, loglik, rtol=1e-10)
        assert (result.upper - result.lower > 0.2 * pooled).all()


@pytest.mark.parametrize("kind", JOBS)
def test_the_default_says_that_counts_are_underdispersed(hard, kind):
    result = hard("underdispersed_counts", kind)
    assert np.isfinite(result.prior_strength)
    assert "no more than chance alone" in " ".join(result.notes)
    assert (result.lower < result.estimate).all() and (
        result.estimate < result.upper
    ).all()


def test_successes_above_trials_are_refused(hard):
    with pytest.raises(ss.InputError, match=r"'successes', row 4 \(u04\).*11 of 8"):
        hard("successes_exceed_trials")


def test_one_trial_each_says_nothing_of_the_spread(hard):
    with pytest.warns(ss.ShrinksetWarning, match="spread.*one trial each.*0.375"):
        result = hard("one_trial_each")
    assert (result.upper - result.lower > 0.7).all()
