"""Bounds on the true values, and margins of error."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import truncnorm

import shrinkset as ss
from shrinkset.cli import main

RNG = np.random.default_rng(0)
TRUTH, SE = RNG.beta(0.5, 6, 60), RNG.uniform(0.03, 0.1, 60)
Y = RNG.normal(TRUTH, SE)


def test_bounds_lose_no_coverage_and_add_no_error():
    free, held = ss.shrink(Y, SE), ss.shrink(Y, SE, bounds=(0, 1))
    assert free.lower.min() < 0 == held.lower.min() == held.raw.lower.min()
    assert_array_equal(held.raw.estimate, Y)
    assert (held.lower <= np.maximum(free.lower, 0)).all()
    assert (held.upper >= free.upper).all()
    assert (abs(held.estimate - TRUTH) <= abs(free.estimate - TRUTH)).all()
    assert_array_equal(held.probability_below(0), 0)
    assert_array_equal(held.probability_above(-0.01), 1)
    assert held.predict().lower[0] >= 0


def test_an_interval_beyond_the_bound_keeps_the_width_of_a_truncated_normal():
    r = ss.shrink([-0.2], [0.05], prior_mean=-0.2, prior_variance=1, bounds=(0, None))
    law = truncnorm(0.2 / r.sd[0], np.inf, -0.2, r.sd[0])
    assert_allclose([r.lower[0], r.upper[0]], [0, law.ppf(0.975)])


def test_far_bounds_change_nothing_and_ratios_are_bounded_as_ratios():
    assert_allclose(ss.shrink(Y, SE, bounds=(-9, 9)).upper, ss.shrink(Y, SE).upper)
    assert ss.shrink(np.exp(Y), SE, log=True, bounds=(1, None)).lower.min() == 1


def test_bounds_in_another_unit_are_refused():
    with pytest.raises(ss.InputError, match="far outside the bounds"):
        ss.shrink(100 * TRUTH, SE, bounds=(0, 1))


def test_a_margin_needs_its_level():
    margin = ss.shrink(Y, margin=1.6448536 * SE, input_level=0.9, prior="normal")
    assert_allclose(margin.upper, ss.shrink(Y, SE, prior="normal").upper, atol=1e-6)
    with pytest.raises(ss.InputError, match="input_level"):
        ss.shrink(Y, margin=SE)


@pytest.mark.parametrize(
    ("name", "scale", "sign", "bounded"),
    [
        ("share", 1, "", True),
        ("PctPoor", 100, "", True),
        ("smokers", 100, "%", True),
        ("pct_change", 100, "", False),
        ("share_price", 1, "", False),
        ("score", 1, "", False),
    ],
)
def test_the_command_line_knows_shares(name, scale, sign, bounded, tmp_path, capsys):
    rows = [
        f"{scale * abs(y)}{sign},{scale * se}{sign}"
        for y, se in zip(Y, SE, strict=True)
    ]
    (file := tmp_path / "in.csv").write_text("\n".join([f"{name},se", *rows]))
    assert main(["shrink", str(file), "--format", "json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert (min(unit["shrunk_lower"] for unit in found["units"]) >= 0) == bounded
    assert any("hold shares" in note for note in found["model"]["notes"]) == bounded


def test_a_prediction_from_few_units_has_a_possible_deviation():
    result = ss.shrink([0.1, 0.5, 0.3, 0.8], 0.1, bounds=(0, 1))
    assert 0 < result.predict().sd <= 0.5
