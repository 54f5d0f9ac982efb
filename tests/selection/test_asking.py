"""Estimates, two groups compared, conditions, functions of the law, and many rows."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

import shrinkset as ss

RNG = np.random.default_rng(11)
ARM = np.array(["new", "old"])[np.arange(160) % 2]
AGE = RNG.uniform(30, 70, 160)
LIFE = RNG.weibull(1.5, 160) * np.where(ARM == "new", 15, 10)
NEW, OLD = {"arm": "new"}, {"arm": "old"}


def ends(found):
    return np.array([found.lower, found.estimate, found.upper])


def assert_covers(hits, rate=0.95):
    assert np.mean(hits) > rate - 3 * np.sqrt(rate * (1 - rate) / np.size(hits))


@pytest.mark.parametrize("n", [6, 10, 30])
def test_a_named_normal_has_the_exact_limits_of_a_small_sample(n):
    x = np.random.default_rng(n).normal(50, 2, n)
    result, sd = ss.fit(x, families="normal"), x.std(ddof=1)
    factor = stats.nct.ppf(0.95, n - 1, stats.norm.ppf(0.99) * n**0.5) / n**0.5
    found = result.quantile(0.99, side="upper").upper
    assert_allclose((found - x.mean()) / sd, factor, rtol=0.6 / n**2 + 1e-3)
    half = stats.t.ppf(0.975, n - 1) * stats.sem(x)
    assert_allclose(result.mean().upper - x.mean(), half, rtol=0.6 / n**2 + 1e-3)


def test_a_named_exponential_has_the_exact_upper_limit():
    x = np.random.default_rng(0).exponential(3, 5)
    exact = 2 * x.sum() / stats.chi2.ppf(0.025, 10)
    assert_allclose(ss.fit(x, families="exponential").mean().upper, exact, rtol=0.01)


def test_the_estimate_of_named_families_is_their_weighted_mean():
    result = ss.fit(LIFE, families=["gamma", "weibull"])
    weights = np.exp([result.n * result[name].score for name in result])
    each = [result[name].distribution.ppf(0.99) for name in result]
    assert_allclose(result.quantile(0.99).estimate, np.average(each, weights=weights))


def test_a_preset_keeps_the_datas_range_and_does_not_stretch_it_to_the_best():
    x = np.exp(np.random.default_rng(0).uniform(0, 3, 2_000))
    found = ss.fit(x, families="losses").quantile(0.99)
    low, high = np.sort(x)[stats.binom.ppf([0.025, 0.975], 2_000, 0.99).astype(int)]
    assert_allclose([found.lower, found.upper], [low, high], rtol=0.01)
    assert found.best > 1.2 * found.upper
    assert_allclose(found.estimate, np.quantile(x, 0.99), rtol=0.01)


def test_the_estimate_is_infinite_where_the_data_support_nothing_else():
    heavy = stats.lomax(0.6).ppf((np.arange(1_000) + 0.5) / 1_000)
    assert ss.fit(heavy).mean().estimate == np.inf
    assert np.isfinite(ss.fit(heavy).mean(1e4).upper)


def test_a_ratio_of_quantiles_is_the_coefficient_of_a_scale_family():
    result = ss.fit(LIFE, covariates={"arm": ARM}, families="weibull")
    table = result["weibull"].parameter_table()
    expected = np.exp([table[k][-1] for k in ("lower", "estimate", "upper")])
    found = result.quantile(0.3, at=OLD, against=NEW, ratio=True)
    assert_allclose(ends(found), expected, rtol=1e-3)


def test_a_difference_of_normal_means_has_students_interval():
    x, arm = 100 + LIFE[:16], ARM[:16]
    result = ss.fit(x, covariates={"arm": arm}, families="normal")
    exact = stats.ttest_ind(x[::2], x[1::2]).confidence_interval()
    found = result.mean(at=NEW, against=OLD)
    assert_allclose([found.lower, found.upper], exact, atol=np.ptp(exact) / 200)


def test_a_difference_in_a_large_sample_has_welchs_interval_whatever_the_law():
    rng, arm = np.random.default_rng(1), np.arange(4_000) % 2
    x = rng.uniform(0, 1, 4_000) ** 2 * (1 + 3 * arm)
    result = ss.fit(x, covariates={"arm": arm}, families="survival")
    exact = stats.ttest_ind(x[1::2], x[::2], equal_var=False).confidence_interval()
    found = result.mean(at={"arm": 1}, against={"arm": 0})
    assert_allclose([found.lower, found.upper], exact, atol=np.ptp(exact) / 15)


@pytest.mark.parametrize("families", [None, "gamma"])
def test_swapping_the_groups_turns_the_comparison_round(families):
    result = ss.fit(LIFE, covariates={"arm": ARM}, families=families)
    for ratio, turn in ((False, np.negative), (True, np.reciprocal)):
        there = result.quantile(0.5, at=NEW, against=OLD, ratio=ratio)
        back = result.quantile(0.5, at=OLD, against=NEW, ratio=ratio)
        assert_allclose(ends(there), turn(ends(back))[::-1], rtol=1e-3)


def test_groups_are_set_against_each_other_as_categories_are():
    groups = ss.fit("life", by="arm", data={"life": LIFE, "arm": ARM})
    together = ss.fit(LIFE, covariates={"arm": ARM}).quantile(0.5, at=NEW, against=OLD)
    found = groups.quantile(0.5, at=NEW, against=OLD)
    assert_allclose([found.lower, found.upper], [together.lower, together.upper], 1e-6)
    assert groups.quantile(0.5, against=OLD).lower[0] == found.lower
    with pytest.raises(ss.InputError, match="new and old"):
        groups.mean(against={"arm": "next"})


def test_a_difference_of_medians_covers_where_counts_nearly_tie_with_a_half():
    laws, count = [stats.poisson(1.7), stats.poisson(3.65)], 100
    x = np.hstack([law.rvs((count, 40), random_state=i) for i, law in enumerate(laws)])
    given = {"by": np.arange(x.size) // 80, "families": "counts", "n_jobs": 1}
    groups = ss.fit(x.ravel(), covariates={"arm": np.arange(x.size) // 40 % 2}, **given)
    found = groups.quantile(0.5, at={"arm": 1}, against={"arm": 0})
    truth = laws[1].median() - laws[0].median()
    assert_covers((found.lower <= truth) & (truth <= found.upper))


def test_given_conditions_a_family():
    result = ss.fit(LIFE, families="weibull")
    law = result["weibull"].distribution
    assert_allclose(
        result.probability_above(20, given=8).estimate, law.sf(20) / law.sf(8)
    )
    assert_allclose(result.mean(given=8).estimate, law.expect(lb=8, conditional=True))
    assert result.simulate(200, given=8).min() > 8
    forgetful = ss.fit(LIFE, families="exponential")
    later, now = forgetful.quantile(0.5, given=30), forgetful.quantile(0.5)
    assert_allclose(ends(later) - 30, ends(now), rtol=1e-4)


@pytest.mark.parametrize("x", [LIFE, np.floor(LIFE)])
def test_given_has_the_exact_binomial_range_among_the_values_above(x):
    above = x[x > 8]
    exact = stats.binomtest(int((above <= 15).sum()), len(above)).proportion_ci()
    found = ss.fit(x, families="survival" if x is LIFE else "counts")
    found = found.probability_below(15, given=8)
    assert_allclose([found.lower, found.upper], exact, rtol=1e-4)


def test_a_function_of_the_law_has_its_profile_interval(plain_profile):
    result = ss.fit(LIFE + 100, families="normal")
    cut = stats.chi2.ppf(0.95, 1) / 160
    low, high = (
        optimize.brentq(lambda r: 2 * np.log(r) + r**-2 - 1 - cut, *bracket)
        for bracket in ((0.1, 1), (1, 9))
    )
    expected = LIFE.std() * np.array([low, 1, high])
    assert_allclose(ends(result.answer(lambda law: law.std())), expected, rtol=1e-3)
    span = result.answer(lambda law: law.quantile(0.99) - law.quantile(0.01))
    assert_allclose(ends(span), 2 * stats.norm.ppf(0.99) * expected, rtol=1e-3)


@pytest.mark.parametrize("name", ["gamma", "lognormal", "negative_binomial", "cauchy"])
def test_a_law_has_the_variance_of_its_distribution(name):
    result = ss.fit(np.ceil(LIFE), families=name)
    expected = np.nan_to_num(result[name].distribution.var(), nan=np.inf)
    assert_allclose(result.answer(lambda law: law.variance()).best, expected, rtol=1e-4)


def test_a_function_may_be_written_for_one_law():
    result, ages = ss.fit(LIFE, families="weibull"), np.array([3.0, 9.0])
    each = result.answer(lambda law: min(law.sf(ages).sum(), 5))
    together = result.answer(lambda law: law.sf(3) + law.sf(9))
    assert_allclose(ends(each), ends(together), rtol=1e-6)


def test_a_function_has_the_datas_own_range_too():
    result = ss.fit(LIFE)
    found, exact = result.answer(lambda law: law.quantile(0.5)), result.quantile(0.5)
    assert_allclose(ends(found), ends(exact), atol=(exact.upper - exact.lower) / 15)
    hazard = result.answer(lambda law: law.pdf(10) / law.sf(10))
    assert hazard.lower < hazard.best < hazard.upper
    assert "takes the distribution to be one of" in " ".join(str(hazard).split())


def test_at_takes_many_rows_in_any_form():
    result = ss.fit(LIFE, covariates={"arm": ARM, "age": AGE}, families="weibull")
    rows = [{"arm": "new", "age": age} for age in (40, 60)]
    alone = np.hstack([ends(result.quantile([0.1, 0.5], at=row)) for row in rows])
    for at in (rows, pd.DataFrame(rows), {"arm": "new", "age": [40, 60]}):
        found = result.quantile([0.1, 0.5], at=at)
        assert found.age.tolist() == [40, 40, 60, 60]
        assert_allclose(ends(found), alone)
    whole = result.mean(at=rows[1], against={"arm": "old", "age": 60})
    assert result.mean(at=rows, against=OLD).upper[1] == whole.upper
    assert result.simulate(5, at=rows).shape == (5, 2)


def test_groups_have_the_same_methods():
    groups = ss.fit(
        LIFE, covariates={"age": AGE}, by=ARM, families=["gamma", "weibull"]
    )
    for ask in (
        lambda r: r.return_level([10, 50], 2, at={"age": 50}),
        lambda r: r.mean(20, at={"age": [40, 60]}, given=5),
        lambda r: r.answer(lambda law: law.std(), at={"age": 40}, against={"age": 60}),
    ):
        alone = [ends(ask(groups[arm])).reshape(3, -1) for arm in groups]
        assert_allclose(ends(ask(groups)), np.hstack(alone), rtol=1e-4)
    assert groups.goodness().p_value[2] == groups["old"].goodness().p_value[0]
    assert len(groups.test("gamma", "weibull").p_value) == 2
    assert groups.simulate(3, at={"age": 50}).keys() == {"new", "old"}


def test_far_from_the_data_only_the_families_speak():
    result = ss.fit(LIFE, covariates={"age": AGE})
    near, far = (result.quantile(0.5, at={"age": age}) for age in (50, 200))
    assert near.lower_family == "order statistics" and "Few rows" not in str(near)
    assert far.lower_family in result and "Few rows" in " ".join(str(far).split())


def test_ranges_cover_where_the_line_bends_and_the_spread_grows():
    rng, q = np.random.default_rng(2), np.array([0.25, 0.5, 0.75])
    z = rng.uniform(-1, 1, 80 * 300)
    x = np.exp(np.sin(3 * z) + (0.4 + 0.3 * z) * rng.logistic(size=len(z)) / 2)
    given = {"covariates": {"z": z}, "by": np.arange(len(z)) % 80, "n_jobs": 1}
    found = ss.fit(x, families=["survival"], **given).quantile(q, at={"z": 0.5})
    truth = np.tile(np.exp(np.sin(1.5) + 0.55 * stats.logistic.ppf(q) / 2), 80)
    assert_covers((found.lower <= truth) & (truth <= found.upper))


@pytest.mark.parametrize(
    ("ask", "words"),
    [
        (lambda r: r.mean(at=NEW, ratio=True), "without against"),
        (lambda r: r.mean(at=NEW, against={"age": 3}), "against names"),
        (lambda r: r.mean(at={"arm": ["new"] * 2}, against=[OLD] * 3), "one for each"),
        (lambda r: r.mean(at=NEW, given="long"), "one finite number"),
        (lambda r: r.mean(at=NEW, given=99), "no value above"),
        (lambda r: r.mean(at="new"), "must be a dict"),
        (lambda r: r.answer("law.std()", at=NEW), "function of a law"),
        (lambda r: r.answer(lambda law: law.sf([1, 2]), at=NEW), "one number"),
        (lambda r: r.plot(at=[NEW, OLD]), "one row"),
        (
            lambda r: ss.fit(LIFE, by=ARM, mean=True, against={"by": "old"}),
            "covariates",
        ),
    ],
)
def test_bad_options_are_refused(ask, words):
    result = ss.fit(LIFE, covariates={"arm": ARM}, families="gamma", bounds=(0, 99))
    with pytest.raises(ss.InputError, match=words):
        ask(result)
