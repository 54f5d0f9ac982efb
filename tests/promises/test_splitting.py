"""Held-out checks of data that come without their rows."""

import numpy as np
import pytest

import shrinkset as ss

UNITS = 1000
ERROR = np.sqrt(0.95 * 0.05 / UNITS)


def held_out(result):
    found = result.check(tables=2)
    return dict(zip(found.interval, found.coverage, strict=True))["held-out"]


def test_split_estimates_tell_a_right_prior_from_a_tight_one():
    rng = np.random.default_rng(0)
    se = rng.uniform(0.5, 2, UNITS)
    y = rng.normal(rng.normal(size=UNITS), se)
    right, tight = (held_out(ss.shrink(y, se, prior_variance=v)) for v in (1, 0.01))
    assert right == pytest.approx(0.95, abs=3 * ERROR)
    assert tight < 0.95 - 3 * ERROR


@pytest.mark.parametrize("family", ["auto", "gamma", "negative_binomial"])
def test_split_means_cover_at_the_level(family):
    rng, shape = np.random.default_rng(0), (10, UNITS)
    truth = 30 / rng.gamma(10, size=UNITS)
    if family == "auto":
        rows = rng.normal(truth, 2, shape)
        keywords = {"sd": rows.std(axis=0, ddof=1)}
    else:
        rows, keywords = rng.gamma(2, truth / 2, shape), {"shape": 2}
        rows = rows if family == "gamma" else rng.poisson(rows)
    result = ss.shrink_means(rows.mean(axis=0), 10, family=family, **keywords)
    assert held_out(result) == pytest.approx(0.95, abs=3 * ERROR)
