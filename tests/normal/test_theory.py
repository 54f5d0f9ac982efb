"""`risk`, `coverage` and `check`, against simulation and the theorems."""

import numpy as np
import pytest
from normal.oracle import random_table, with_intercept
from numpy.testing import assert_allclose

import shrinkset as ss


def rules(R, m, p):
    """B for each estimator, with D = 1."""
    capped = np.minimum((m - p) / R, 1)
    grid = np.linspace(1e-4, 1, 2000, endpoint=False)
    knots = np.geomspace(R.min(), R.max(), 300)[:, None]
    mode = (np.log1p(-grid) + (m - p) / 2 * np.log(grid) - grid * knots / 2).argmax(1)
    return {
        "james-stein": (m - p - 2) / R,
        "positive-part": np.minimum((m - p - 2) / R, 1),
        "truncated": (m - p - 2) / np.maximum(R, m - p),
        "ml": np.minimum(m / R, 1),
        "adjusted": np.interp(R, knots[:, 0], grid[mode]),
        **dict.fromkeys(
            ["reml", "fay-herriot", "prasad-rao", "dersimonian-laird"], capped
        ),
    }


@pytest.mark.parametrize("p", [0, 1, 4])
@pytest.mark.parametrize("B", [0.3, 0.9])
def test_risk_agrees_with_simulation(p, B):
    rng, m, n, D = np.random.default_rng(p), 15, 60_000, 2.5
    x = with_intercept(rng.normal(size=(m, 3)))[:, :p]
    truth = np.sqrt(1 / B - 1) * rng.normal(size=(n, m))
    y = truth + rng.normal(size=(n, m))
    r = y - y @ x @ np.linalg.pinv(x)
    root = rng.normal(size=(m, m))
    shape = {"design": x} if p else {"m": m, "p": 0}
    for name, estimate in rules((r * r).sum(axis=1), m, p).items():
        error = np.sqrt(D) * (y - estimate[:, None] * r - truth)
        plain = ss.risk(name, m=m, p=p, B=B, variance=D)
        weighted = ss.risk(name, B=B, variance=D, Q=root @ root.T, **shape)
        for loss, expected in [
            ((error**2).sum(axis=1), plain.total),
            (((error @ root) ** 2).sum(axis=1), weighted.total),
            (error[:, 0] * error[:, 1], weighted.matrix[0, 1]),
        ]:
            assert abs(loss.mean() - expected) < 4 * loss.std() / np.sqrt(n), name


@pytest.mark.parametrize("m", [4, 5, 30, 100_000])
def test_james_stein_risk_has_its_closed_form(m):
    found = ss.risk("james-stein", m=m, B=0.4, variance=3)
    assert_allclose(found.total, 3 * (m - 0.4 * (m - 3)), rtol=1e-8)


def test_risk_given_the_residuals():
    rng, m, n, B, R = np.random.default_rng(0), 10, 100_000, 0.5, 30.0
    r = rng.normal(size=(n, m))
    r *= np.sqrt(R) / np.linalg.norm(r, axis=1, keepdims=True)
    truth = (1 - B) * r + np.sqrt(1 - B) * rng.normal(size=(n, m))
    loss = (((1 - 8 / R) * r - truth) ** 2).sum(axis=1)
    found = ss.risk("james-stein", m=m, p=0, B=B, given=R)
    assert abs(loss.mean() - found.total) < 4 * loss.std() / np.sqrt(n)
    assert_allclose(np.trace(found.matrix), found.total)


@pytest.mark.parametrize("name", ["naive", "corrected", "conditional"])
@pytest.mark.parametrize("p", [1, 4])
@pytest.mark.parametrize("ancillary", [None, 1, 2])
def test_expansion_error_falls_like_m_to_the_minus_three_halves(name, p, ancillary):
    sizes = np.array([100, 300, 1000, 3000])
    curves = [
        ss.coverage(name, m=m, p=p, B=[0.1, 0.3, 0.5], ancillary=ancillary)
        for m in sizes
    ]
    gap = np.array([abs(curve.coverage - curve.expansion) for curve in curves])
    assert (np.polyfit(np.log(sizes), np.log(gap), 1)[0] <= -1.5).all()
    assert (gap[-1] <= gap[0] * 30**-1.5).all()


@pytest.mark.parametrize("name", ["calibrated", "mse", "conditional"])
@pytest.mark.parametrize(("p", "ancillary"), [(0, None), (2, None), (3, 1.8)])
def test_simulated_coverage_agrees_with_quadrature(name, p, ancillary):
    case = {"m": 12, "p": p, "B": 0.6, "ancillary": ancillary}
    exact, drawn = ss.coverage(name, **case), ss.coverage(name, tables=1500, **case)
    assert exact.coverage_se == 0 < drawn.coverage_se
    assert abs(drawn.coverage - exact.coverage) < 4 * drawn.coverage_se
    assert_allclose(drawn.relative_length, exact.relative_length, rtol=0.03)


@pytest.mark.parametrize("level", [0.5, 0.95, 0.99])
@pytest.mark.parametrize("m", [6, 1000])
def test_default_covers_at_every_shrinkage(m, level):
    found = ss.coverage(m=m, B=[0.02, 0.5, 0.9, 0.999], level=level)
    assert found.coverage.min() > level - 2e-4


def test_default_covers_with_very_unequal_errors():
    found = ss.coverage(se=np.geomspace(0.1, 10, 12), B=[0.1, 0.99], p=2, tables=1000)
    assert (found.coverage > 0.95 - 3 * found.coverage_se).all()


def test_check_agrees_with_quadrature_at_the_fitted_prior():
    y, _, _ = random_table(np.random.default_rng(1), 15, se_ratio=1)
    result = ss.shrink(y, 1, prior="normal")
    names = ["calibrated", "hierarchical", "morris", "mse", "naive", "direct"]
    found = result.check(names, tables=2000)
    exact = ss.coverage(names, m=15, B=result.shrinkage[0])
    assert (abs(found.coverage - exact.coverage) < 4 * found.coverage_se).all()
    verdicts = dict(zip(found.interval, found.verdict, strict=True))
    assert (verdicts["calibrated"], verdicts["naive"]) == ("covers", "falls short")


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: ss.coverage(m=3), "number of units"),
        (lambda: ss.coverage(m=10, B=1), "between 0 and 1"),
        (lambda: ss.coverage(m=10, ancillary=3), "always less than"),
        (lambda: ss.coverage("moris", m=10), "Did you mean 'morris'"),
        (lambda: ss.coverage("corrected", se=[1, 2, 3, 4, 5]), "equal standard"),
        (lambda: ss.coverage(m=10, ancillary="a"), "ancillary is 'a'"),
        (lambda: ss.coverage(5, m=10), "no interval called '5'"),
        (lambda: ss.risk("truncated", m=10, B=0.5, d="a"), "must lie between"),
        (lambda: ss.risk(m=10, B=0), "above 0 and at most 1"),
        (lambda: ss.risk(m=10, B=0.5, variance="a"), "positive number"),
        (lambda: ss.risk(m=10, B=0.5, Q=np.eye(3)), "shape"),
        (lambda: ss.risk(m=10**5, B=0.5).matrix, "at most"),
    ],
)
def test_refusals(call, words):
    with pytest.raises(ss.InputError, match=words):
        call()
