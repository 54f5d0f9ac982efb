"""No family ends below one that it contains."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import shrinkset as ss
from shrinkset.api.fit.candidates import choose_families
from shrinkset.laws.families import FAMILIES
from shrinkset.laws.families.scipy_nests import SCIPY_NESTS
from shrinkset.selection.fitting.maxima import fit_family
from shrinkset.selection.fitting.sample import Sample


@pytest.mark.parametrize("name", SCIPY_NESTS)
def test_scipy_s_families_hold_what_they_are_said_to(name):
    x = 3 * np.random.default_rng(0).lognormal(0, 1.1, 80)
    family = choose_families(getattr(stats, name), lambda: False)[name]
    for inner, nest in SCIPY_NESTS[name].items():
        simpler = fit_family(FAMILIES[inner], Sample.of(x[None]))
        values = family.widen(inner, tuple(v[0] for v in simpler.params().values()))
        wanted = simpler.distribution().cdf(x)
        error = {"lognormal": 3e-3}.get(inner, 1e-3) if nest.at_limit else 1e-10
        assert_allclose(family.freeze(values).cdf(x), wanted, atol=error)


@pytest.mark.parametrize("seed", range(6))
def test_under_truncation_and_heavy_censoring(seed):
    rng = np.random.default_rng(seed)
    x = rng.lognormal(0, rng.uniform(0.5, 2), 400)
    low, end = np.quantile(x, [0.3, 0.4] if seed % 2 else [0.7, 0.95])
    x = x[x > low]
    names = ["continuous", ("gengamma", "burr12", "exponweib")[seed % 3]]
    result = ss.fit(np.minimum(x, end), event=x < end, truncation=low, families=names)
    for name, family in choose_families(names, lambda: False).items():
        for inner in family.nests:
            if name in result and inner in result and inner != "lognormal":
                assert result[name].loglik > result[inner].loglik - 1e-4, (name, inner)


def test_the_likelihood_ratio_test_knows_of_scipy_s_nesting():
    x = np.random.default_rng(1).gamma(2, size=150)
    result = ss.fit(x, families=["gengamma", "gamma", "exponential"])
    for inner, df in (("gamma", 1), ("exponential", 2)):
        ratio = 2 * (result["gengamma"].loglik - result[inner].loglik)
        wanted = stats.chi2.sf(ratio, df)
        assert result.test(inner, "gengamma").p_value == pytest.approx(wanted)


def test_maxima_that_a_single_start_misses(read_shared):
    colon, losses = read_shared("data/colon.csv"), read_shared("data/danish_losses.csv")
    fit = ss.fit("years", event="event", data=colon, families="gengamma")["gengamma"]
    assert fit.loglik > -380.1
    fit = ss.fit("loss", data=losses, truncation=1, families="burr12")["burr12"]
    assert fit.loglik == pytest.approx(-3332.549, abs=1e-3)
    units = read_shared("cases/lomax_heavy_censoring.csv")
    fit = ss.fit("hours", event="event", weights="units", data=units)["lomax"]
    assert fit.loglik == pytest.approx(-225.6413, abs=1e-4)
    assert fit.params == pytest.approx({"shape": 0.000882, "scale": 1.066}, rel=1e-3)


def test_genpareto_starts_at_the_truncation_limit():
    x = stats.genpareto.rvs(0.4, 50, 2, size=200, random_state=2)
    fit = ss.fit(x, truncation=50, families="genpareto")["genpareto"]
    wanted = stats.genpareto.fit(x, floc=50)
    assert list(fit.params.values()) == pytest.approx(wanted, rel=1e-3)
    assert fit.distribution.logpdf(x).sum() == pytest.approx(fit.loglik)
