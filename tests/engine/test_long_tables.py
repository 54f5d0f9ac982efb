"""The shortcuts of long tables, and errors that only so many units add up."""

import numpy as np
import pytest

import shrinkset as ss
from shrinkset.shrinkage.model import posterior


@pytest.mark.parametrize("spread", [0.01, 0.04])
def test_rates_that_hardly_differ_are_covered(spread):
    """A bias of a part in 2,000 in each unit's density would pass for a shape."""
    rng = np.random.default_rng(0)
    exposure = rng.lognormal(5, 1, 100_000)
    truth = rng.gamma(spread**-2, 0.1 * spread**2, len(exposure))
    result = ss.shrink_rates(rng.poisson(truth * exposure), exposure)
    # The table's own estimate of the spread moves coverage by about 0.01.
    assert np.mean((result.lower <= truth) & (truth <= result.upper)) > 0.93


def heavy_estimates(rng, m):
    se, x = rng.uniform(0.5, 2, m), rng.normal(size=(m, 1))
    y = rng.normal(x[:, 0] + rng.standard_t(3, m), se)
    y[:3], se[3] = [np.nan, 1e4, -300], 1e5
    return ss.shrink(y, se, covariates=x)


def repeated_counts(rng, m):
    trials = rng.integers(20, 200, m)
    return ss.shrink_proportions(rng.binomial(trials, rng.beta(5, 45, m)), trials)


@pytest.mark.parametrize("table", [heavy_estimates, repeated_counts])
def test_interpolated_answers_are_those_worked_out_in_full(table, monkeypatch):
    def answers():
        result = table(np.random.default_rng(1), 40_000)
        return np.array([result.estimate, result.lower, result.upper, result.sd])

    quick = answers()
    monkeypatch.setattr(posterior, "FEWEST_UNITS", np.inf)
    full = answers()
    gap = abs(quick - full).max(axis=0) / full[3]
    assert 0 < np.quantile(gap, 0.99) < 0.03
    # A limit in a thin tail can move far on a small change of probability.
    assert gap.max() < 0.3
