"""Small tables that break other tools."""

import numpy as np
import pytest
from normal.oracle import posterior
from numpy.testing import assert_allclose

import shrinkset as ss


@pytest.fixture
def hard(read_shared):
    def shrink(name, **options):
        data = read_shared(f"hard/shrinkage/{name}.csv")
        covariates = [column for column in data if column.startswith("x")]
        return ss.shrink(
            "estimate", "se", data=data, id="unit", covariates=covariates, **options
        )

    return shrink


STATED = [
    ("units_base", 2.6174252485, [3.31149027694], {0: 1.455299944}),
    ("units_small", 2.6174252485e-6, [3.31149027694e-3], {0: 1.455299944e-3}),
    ("units_large", 2.6174252485e16, [3.31149027694e8], {0: 1.455299944e8}),
    (
        "covariate_scale",
        2.12045222863,
        [0.267513189011, 5.59760762174e-10, 455181.917701],
        {},
    ),
    ("tau2_zero", 0, [2.15505665295], {0: 2.15505665295}),
    ("rank_deficient", 2.12045222863, None, {0: 1.293207998}),
    ("missing_se", 2.42154466359, [3.1061738655], {3: 3.1061738655}),
    ("infinite_se", 2.42154466359, [3.1061738655], {3: 3.1061738655}),
    ("zero_se", 3.02209577011, [3.42978882578], {3: 5.6}),
    ("unequal_se", 3.82884412163, [2.83080805614], {0: 1.2, 9: 2.83083256}),
    ("unsampled_areas", 1.91541502043, None, {10: 3.1786211066, 11: 6.17918017558}),
    ("bimodal_reml_low", 0.0231577017436, None, {}),
    ("scoring_oscillates", 0.21703779131, None, {}),
]


@pytest.mark.parametrize(("name", "tau2", "coefficients", "units"), STATED)
def test_reml_gives_the_stated_answer(hard, name, tau2, coefficients, units):
    result = hard(name, estimator="reml")
    assert_allclose(result.prior_variance, tau2, rtol=1e-9)
    if coefficients:
        assert_allclose(result.coefficients, coefficients, rtol=1e-9)
    assert_allclose(result.estimate[list(units)], list(units.values()), rtol=2e-9)


@pytest.mark.parametrize("name", [case[0] for case in STATED] + ["large_offset"])
@pytest.mark.parametrize("options", [{}, {"estimator": "reml"}])
def test_intervals_are_sound(hard, name, options):
    result = hard(name, **options)
    uncertain = result.raw.sd != 0
    assert np.isfinite([result.estimate, result.lower, result.upper, result.sd]).all()
    assert (result.lower < result.upper)[uncertain].all()
    assert ((result.lower <= result.estimate) & (result.estimate <= result.upper)).all()
    assert result.prior_variance > 0 or options


@pytest.mark.parametrize("prior", ["auto", "normal"])
def test_the_estimate_follows_the_mass_of_a_two_peaked_posterior(hard, prior):
    result = hard("bimodal_reml_low", prior=prior)
    weight, mean, _ = posterior(result.raw.estimate, result.raw.sd, np.ones((8, 1)))
    assert ((result.lower < weight @ mean) & (weight @ mean < result.upper)).all()
    # At the peak of small variances, the far unit would be pulled almost to zero.
    assert result.lower[4] < result.estimate[4] < min(result.upper[4], -4)
    if prior == "normal":
        assert (abs(result.estimate - weight @ mean) < 1.001 * result.sd).all()


def test_large_offset(hard):
    for options in ({}, {"estimator": "reml"}):
        base, moved = hard("units_base", **options), hard("large_offset", **options)
        assert_allclose(moved.prior_variance, base.prior_variance, rtol=1e-6)
        assert_allclose(moved.lower - 1e9, base.lower, atol=1e-5)


def test_mean_squared_errors(hard):
    assert_allclose(hard("tau2_zero", interval="mse").sd[0] ** 2, 0.2063019365)
    unsampled = hard("unsampled_areas", interval="mse")
    assert_allclose(unsampled.sd[10:] ** 2, [2.18496475427, 4.46269976822])
    assert all("predicted" in note for note in unsampled.row_notes[10:])


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("missing_se", "u04"),
        ("infinite_se", "u04"),
        ("zero_se", "u04"),
        ("rank_deficient", "x3 follows from x1, x2"),
        ("tau2_zero", "exactly 0"),
    ],
)
def test_notes_name_the_cause(hard, name, words):
    assert words in " ".join(hard(name, estimator="reml").notes)


def test_known_value_is_not_shrunk(hard):
    result = hard("zero_se")
    assert result.estimate[3] == result.lower[3] == result.upper[3] == 5.6
    assert result.shrinkage[3] == 0


@pytest.mark.parametrize("constant", [0.1, 7.1, 1 / 3])
def test_constant_covariate_is_dropped_from_a_long_table_with_a_gap(constant):
    x, y = np.random.default_rng(0).normal(size=(2, 30_000))
    y[0] = np.nan
    both = np.column_stack([x, np.full(len(x), constant)])
    r, plain = (ss.shrink(y, 0.5, covariates=c, prior="normal") for c in (both, x))
    np.testing.assert_allclose(r.coefficients, plain.coefficients, atol=1e-12)
    np.testing.assert_allclose(r.upper, plain.upper, atol=1e-9)
