"""Covariates, case mix and time, where the model's scale or leaning could mislead."""

import numpy as np

import shrinkset as ss


def coverage(result, truth):
    return np.mean((result.lower <= truth) & (truth <= result.upper))


def test_a_straight_line_stays_straight_when_noise_grows_with_the_level():
    rng = np.random.default_rng(0)
    x = rng.lognormal(0, 1, 300)
    unit = np.arange(300).repeat(rng.integers(3, 15, 300))
    rows = rng.gamma(3, (10 + 20 * x[unit]) / 3)
    data = {"unit": unit, "x": x[unit]}
    result = ss.shrink_means(rows, unit="unit", covariates="x", data=data)
    far = 1.5 * x.max()
    assert abs(result.predict({"x": [far]}).estimate[0] / (10 + 20 * far) - 1) < 0.1


def test_case_mix_that_hardly_varies_within_units_is_covered():
    held, errors, unit = [], [], np.arange(30).repeat(20)
    for seed in range(10):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=30)[unit] + 0.1 * rng.normal(size=600)
        truth = rng.normal(0, 0.3, 30)
        rows = rng.normal(truth[unit] + x - x.mean())
        result = ss.shrink_means(rows, unit=unit, covariates=x)
        held.append(coverage(result, truth))
        errors.append(np.mean((result.estimate - truth) ** 2))
    assert np.mean(held) > 0.95 - 3 * np.std(held) / np.sqrt(10)
    # Knowing nothing of the units would give their variance.
    assert np.mean(errors) < 0.3**2


def test_forecasts_of_random_walks_are_covered():
    held, (unit, period) = [], np.divmod(np.arange(240), 6)
    for seed in range(25):
        rng = np.random.default_rng(seed)
        walks = rng.normal(size=(40, 1)) + rng.normal(0, 0.2, (40, 7)).cumsum(axis=1)
        y = rng.normal(walks[:, :6].ravel(), 0.4)
        forecast = ss.shrink(y, 0.4, id=unit, time=period).forecast()
        held.append(coverage(forecast, walks[:, 6]))
    assert np.mean(held) > 0.95 - 3 * np.std(held) / np.sqrt(25)
