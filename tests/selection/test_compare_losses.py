"""`compare` on losses, and on rows in clusters."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats

import shrinkset as ss


@pytest.fixture
def losses():
    rng = np.random.default_rng(0)
    errors = rng.normal(size=300) + rng.normal(size=(4, 300)) * [
        [0.5],
        [0.5],
        [0.6],
        [1],
    ]
    return dict(zip("abcd", errors**2, strict=True))


@pytest.fixture
def panel():
    rng = np.random.default_rng(1)
    firm = np.arange(400) // 10
    x, z, noise = rng.normal(size=(3, 40))[:, firm] + rng.normal(size=(3, 400)) / 2
    return pd.DataFrame({"firm": firm, "x": x, "z": z, "y": x + 0.5 * z + noise})


def test_the_unit_and_origin_of_losses_do_not_matter(losses):
    result = ss.compare(losses=losses)
    assert result.best == min(losses, key=lambda k: losses[k].mean())
    assert "d" not in result.confidence_set
    for unit in (1e-30, 1e-4, 1e9, 1e200):
        other = ss.compare(losses={k: (v - 5) * unit for k, v in losses.items()})
        assert other.p_values == pytest.approx(result.p_values, rel=1e-6)
        assert other.admissible == [result.best]
        assert_allclose(other["b"].loss, (losses["b"].mean() - 5) * unit)


def test_two_losses_get_the_paired_t_test(losses):
    result = ss.compare(losses={k: losses[k] for k in "ad"})
    test, wanted = result.test("a", "d"), stats.ttest_rel(losses["a"], losses["d"])
    assert_allclose([test.p_value, result.p_values["d"]], wanted.pvalue)
    assert_allclose([test.lower, test.upper], wanted.confidence_interval())
    assert test.preferred == "a"
    assert "mean loss of a less" in test.verdict


def test_ways_to_give_losses_agree(losses):
    frame = pd.DataFrame({"day": np.arange(300), **losses})
    wanted = list(ss.compare(losses=losses).p_values.values())
    for result in (
        ss.compare(losses=frame),
        ss.compare(frame, losses=True, parameters=0),
        ss.compare(losses=list("abcd"), data=frame),
        ss.compare(losses=frame.to_numpy()[:, 1:]),
    ):
        assert list(result.p_values.values()) == pytest.approx(wanted)
    assert list(result.columns())[:2] == ["family", "loss"]
    assert "lowest mean loss" in repr(pickle.loads(pickle.dumps(result)))
    assert "mean loss" in result.method()
    assert result.plot().axes
    wrong = (frame[["a", "d"]] > 1).astype(int).assign(day=frame.day)
    assert list(ss.compare(losses=wrong).p_values) == ["a", "d"]


def test_equal_constant_and_infinite_losses(losses):
    a = losses["a"]
    given = {"a": a, "same": a + 0, "more": a + 1e-3, "never": np.r_[np.inf, a[1:]]}
    result = ss.compare(losses=given)
    assert result.confidence_set == ["a", "same"]
    json.dumps(result.to_dict(), allow_nan=False)


def test_losses_are_not_ranked_as_log_likelihoods(losses):
    shifted = {f"qlike_{k}": v - 9 for k, v in losses.items()}
    for given in (losses, shifted):
        with pytest.raises(ss.InputError, match="Are these losses"):
            ss.compare(given, parameters=0)
    assert ss.compare(losses, parameters=0, losses=False).best == "d"
    in_small_units = {k: 50 - v for k, v in losses.items()}
    assert ss.compare(in_small_units, parameters=0).best != "d"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"parameters": 2}, "neither parameters"),
        ({"penalty": "bic"}, "neither parameters"),
        ({"models": {}}, "both give"),
        ({"cluster": np.zeros(300)}, "one cluster"),
        ({"cluster": np.r_[np.nan, np.arange(299)]}, "row 1: the cluster is missing"),
        ({"cluster": np.arange(300), "block_length": 3}, "Give one"),
        ({"cluster": [np.arange(300)] * 2}, "one column"),
    ],
)
def test_bad_options_are_refused(losses, options, cause):
    with pytest.raises(ss.InputError, match=cause):
        ss.compare(losses=losses, **options)


def test_equal_clusters_are_as_good_as_their_means(losses):
    label, half = np.arange(300) % 30, np.arange(300) // 150
    means = {k: np.bincount(label, v) / 10 for k, v in losses.items()}
    found = ss.compare(losses=losses, cluster=label).p_values
    assert found == pytest.approx(ss.compare(losses=means).p_values)
    groups = ss.compare(losses=losses, cluster=label, by=half, n_jobs=1)
    first = {k: v[:150] for k, v in losses.items()}
    assert groups[0].p_values == ss.compare(losses=first, cluster=label[:150]).p_values
    assert "lowest" not in repr(groups)


def test_a_models_own_clusters_are_used(panel):
    def fit(formula, by=None):
        told = {"cov_type": "cluster", "cov_kwds": {"groups": by}}
        return smf.ols(formula, panel).fit(**({} if by is None else told))

    plain = {"x": fit("y ~ x"), "z": fit("y ~ z")}
    own = ss.compare(plain | {"z": fit("y ~ z", panel.firm)})
    assert own.p_values == ss.compare(plain, cluster="firm").p_values
    x, z = (stats.norm.logpdf(m.resid, 0, m.resid.std(ddof=0)) for m in plain.values())
    wanted = stats.ttest_1samp(np.bincount(panel.firm, x - z), 0).pvalue
    assert_allclose([own.test("x", "z").p_value, own.p_values["z"]], wanted)
    with pytest.raises(ss.InputError, match="independent rows"):
        own.test("x", "z", method="cox")
    with pytest.raises(ss.InputError, match="disagree"):
        ss.compare({"x": fit("y ~ x", panel.firm // 2), "z": fit("y ~ z", panel.firm)})
    lagged = smf.ols("y ~ z", panel).fit(cov_type="HAC", cov_kwds={"maxlags": 9})
    blocks = ss.compare(plain, block_length=10)
    assert ss.compare(plain | {"z": lagged}).p_values == blocks.p_values


def test_clusters_follow_the_rows_that_the_models_kept(panel):
    def run(table):
        fits = {k: smf.ols(f"y ~ {k}", table).fit() for k in "xz"}
        return ss.compare(fits, cluster="firm").p_values

    gaps = panel.assign(y=panel.y.where(panel.index % 7 > 0))
    assert run(gaps) == run(gaps.dropna())


def test_tic_is_the_trace_of_the_clustered_sandwich(panel):
    y, x = 1.0 * (panel.y > 0), sm.add_constant(panel[["x"]])
    told = {"groups": panel.firm, "use_correction": False}
    robust = sm.Logit(y, x).fit(disp=0, cov_type="cluster", cov_kwds=told)
    plain = sm.Logit(y, x).fit(disp=0)
    trace = np.trace(robust.cov_params() @ np.linalg.inv(plain.cov_params()))
    result = ss.compare({"a": robust, "b": plain}, penalty="tic")
    assert_allclose(result["a"].penalty, trace)


def test_spare_covariates_of_clusters_do_not_rule_out_the_true_model():
    rng, firm, kept = np.random.default_rng(2), np.arange(1000) // 20, []
    for _ in range(200):
        y = rng.normal(size=50)[firm] + rng.normal(size=1000)
        x = sm.add_constant(rng.normal(size=(50, 10))[firm])
        left = {"true": y - y.mean(), "wide": y - x @ np.linalg.lstsq(x, y)[0]}
        rows = {k: -np.log(e.std()) - (e / e.std()) ** 2 / 2 for k, e in left.items()}
        result = ss.compare(rows, parameters={"true": 2, "wide": 12}, cluster=firm)
        kept.append("true" in result.confidence_set)
    assert np.mean(kept) >= 0.94
