"""The confidence set and the pairwise tests, from log-likelihoods alone."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

import shrinkset as ss
from shrinkset.numerics.chisquare import weighted_chi2_quantile, weighted_chi2_sf
from shrinkset.numerics.spread import covariance_of_sums


def rivals(rng, k=5, n=400, step=0.04):
    rows = rng.normal(size=n) + rng.normal(size=(k, n)) - step * np.arange(k)[:, None]
    return {f"m{i}": row for i, row in enumerate(rows)}


@pytest.mark.parametrize("df", [1, 2, 7, 300])
@pytest.mark.parametrize("p", [0.999, 0.5, 0.05, 1e-20])
def test_equal_weights_give_the_chi_square_law(df, p):
    x = 3 * stats.chi2.isf(p, df)
    assert_allclose(weighted_chi2_sf(x, np.full(df, 3.0)), p, rtol=1e-8)


@pytest.mark.parametrize("level", [0.1, 0.95, 0.9999])
def test_unequal_weights_agree_with_integration(level):
    x = weighted_chi2_quantile(level, np.array([6.0, 1.0, 1.0]))
    below, _ = integrate.quad(
        lambda z: 2 * stats.norm.pdf(z) * stats.chi2.cdf(x - 6 * z * z, 2),
        0,
        np.sqrt(x / 6),
    )
    assert_allclose(below, level, rtol=1e-7)


@pytest.mark.parametrize("statistic", ["range", "max"])
def test_p_values_agree_with_resampling_the_rows(statistic):
    rng = np.random.default_rng(5)
    models = rivals(rng)
    rows = np.array(list(models.values()))
    picks = rng.multinomial(400, np.full(400, 1 / 400), 10_000)
    mean = rows.mean(axis=1)
    noise = picks @ rows.T / 400 - mean
    left, expected, p = list(range(5)), {}, 0.0
    while len(left) > 1:
        unit = np.eye(5)
        if statistic == "range":
            contrasts = [(i, unit[j] - unit[i]) for i in left for j in left if i != j]
        else:
            contrasts = [(i, unit[left].mean(axis=0) - unit[i]) for i in left]
        matrix = np.array([c for _, c in contrasts]).T
        sd = (noise @ matrix).std(axis=0)
        ratios = mean @ matrix / sd
        p = max(p, np.mean((noise @ matrix / sd).max(axis=1) > ratios.max()))
        left.remove(worst := contrasts[ratios.argmax()][0])
        expected[f"m{worst}"] = p
    expected[f"m{left[0]}"] = 1.0
    found = ss.compare(models, parameters=0).set_p_values(
        statistic=statistic, draws=100_000
    )
    assert found == pytest.approx(expected, abs=0.015)


def test_two_models_get_the_paired_t_test():
    models = rivals(np.random.default_rng(2), k=2, step=0.15)
    expected = stats.ttest_rel(*models.values()).pvalue
    assert_allclose(min(ss.compare(models, parameters=0).p_values.values()), expected)


def test_order_shifts_and_weights_change_nothing():
    rng = np.random.default_rng(4)
    models, weights = rivals(rng), rng.integers(0, 4, 400)
    expected = ss.compare(models, parameters=1, weights=weights).p_values
    rows = rng.permutation(np.repeat(np.arange(400), weights))
    shift = 1e4 * rng.normal(size=len(rows))
    moved = {name: models[name][rows] + shift for name in reversed(models)}
    assert ss.compare(moved, parameters=1).p_values == pytest.approx(expected, abs=1e-7)


def test_a_penalty_alone_does_not_rule_out_a_model_that_fits_the_same():
    row = np.random.default_rng(0).normal(size=50)
    models = {"small": row, "large": row, "twin": row + 1e-13 * row**2}
    result = ss.compare(models, parameters={"small": 1, "large": 2, "twin": 1})
    assert sorted(result.confidence_set) == sorted(models)
    assert result.test("small", "large").preferred is None


def test_blocks_restore_the_level_for_dependent_rows():
    from scipy.signal import lfilter

    noise = np.random.default_rng(8).normal(size=(300, 3, 3000))
    kept = {1: 0, 60: 0}
    for rows in lfilter([1], [1, -0.7], noise):
        for length in kept:
            result = ss.compare(
                dict(zip("abc", rows, strict=True)), parameters=0, block_length=length
            )
            kept[length] += len(result.confidence_set) == 3
    assert kept[1] / 300 < 0.6
    assert kept[60] / 300 > 0.95 - 3 * np.sqrt(0.05 * 0.95 / 300)


def test_linhart_and_tracking_follow_their_formulas():
    models = rivals(np.random.default_rng(6), k=2, step=0.3)
    result = ss.compare(models, parameters={"m0": 4, "m1": 2}, penalty="bic")
    gaps = models["m0"] - models["m1"]
    aic_difference = -2 * gaps.sum() + 2 * (4 - 2)
    linhart = result.test("m0", "m1", method="linhart")
    assert_allclose(linhart.aic_difference, aic_difference)
    assert_allclose(linhart.statistic, -aic_difference / (2 * gaps.std() * 20))
    interval = result.test("m0", "m1", method="tracking", level=0.9)
    expected = stats.norm.interval(0.9, aic_difference / 800, gaps.std() / 20)
    assert_allclose([interval.lower, interval.upper], expected)
    assert linhart.preferred == interval.preferred == "m0"


@pytest.mark.parametrize("shift", [0.0, 0.1, 0.3])
def test_the_nested_tracking_interval_covers(shift):
    """A fitted mean against a mean of 0, whose risks are 1/(2n) and shift²/2."""
    samples = np.random.default_rng(9).normal(shift, 1, (400, 100))
    truth, covered = shift**2 / 2 - 1 / 200, 0
    for x in samples:
        models = {"fixed": -(x**2) / 2, "fitted": -((x - x.mean()) ** 2) / 2}
        result = ss.compare(models, parameters={"fixed": 0, "fitted": 1})
        test = result.test("fixed", "fitted", method="tracking", boundary=False)
        covered += test.lower - 1e-12 <= truth <= test.upper + 1e-12
    assert 0.95 - 0.033 < covered / 400 < 0.995


def test_the_boundary_correction_mixes_two_chi_square_laws():
    row = np.random.default_rng(1).normal(size=40)
    result = ss.compare({"a": row, "b": row + 0.05}, parameters={"a": 1, "b": 3})
    tails = stats.chi2.sf(4, [1, 2])
    assert_allclose(result.test("a", "b", method="lr").p_value, tails[1])
    assert_allclose(result.test("a", "b", boundary=True).p_value, tails.mean())
    backwards = ss.compare({"a": row, "b": row - 0.05}, parameters={"a": 1, "b": 3})
    with pytest.raises(ss.InputError, match="does not contain it"):
        backwards.test("a", "b", method="lr")


def test_few_and_many_rivals_get_the_same_draws(monkeypatch):
    models = rivals(np.random.default_rng(3), k=12, step=0.02)
    expected = ss.compare(models, parameters=0).p_values
    assert sum(0.01 < p < 0.99 for p in expected.values()) > 5
    monkeypatch.setattr("shrinkset.selection.sets.confidence.FEW_RIVALS", 0)
    found = ss.compare(models, parameters=0).p_values
    assert found == pytest.approx(expected, abs=3e-4)


@pytest.mark.parametrize("weighted", [False, True])
def test_groups_judged_together_get_their_own_tables(weighted):
    rng = np.random.default_rng(7)
    by = np.repeat(np.arange(9), rng.integers(30, 50, 9))
    # Negative values leave some groups with fewer families.
    x = rng.gamma(3, 2, len(by)) - 4 * (by % 3 == 0)
    weights = rng.integers(1, 4, len(by)) if weighted else None
    families = ["gamma", "normal", "lognormal", "gumbel", "student_t", "laplace"]
    together = ss.fit(x, families=families, weights=weights, by=by)
    assert {len(result) for result in together.values()} == {4, 6}
    for g, result in together.items():
        own = weights[by == g] if weighted else None
        alone = ss.fit(x[by == g], families=families, weights=own)
        assert (result.best, result.admissible) == (alone.best, alone.admissible)
        found, expected = result.columns(), alone.columns()
        for name in ("family", "in_confidence_set", "parameters", "note"):
            assert found[name].tolist() == expected[name].tolist()
        for name in ("score", "weight", "misspecification", "estimation"):
            assert_allclose(found[name], expected[name], atol=1e-8)
        assert_allclose(found["p_value"], expected["p_value"], atol=3e-4)


@pytest.mark.parametrize(("rows", "length"), [(30, 7), (8200, 50), (9000, 2000)])
def test_the_covariance_in_blocks_is_that_of_all_circular_sums(rows, length):
    terms = np.random.default_rng(0).normal(size=(8, rows))
    centred = terms - terms.mean(axis=1, keepdims=True)
    window = np.fft.rfft(np.ones(length), rows)
    sums = np.fft.irfft(np.fft.rfft(centred) * window, rows)
    found = covariance_of_sums(terms, None, length)
    assert_allclose(found, sums @ sums.T / length, atol=1e-9 * rows)
