"""Ratios of gamma functions, with their large terms cancelled by hand.

`gammaln(a + y) - gammaln(a)` loses five digits at 1e9 trials and all of them as
the prior's strength grows. The saddle-point form (Loader 2000) loses none.
Arguments may be complex, with a positive real part.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import special

from shrinkset.arrays import Floats

Numbers: TypeAlias = NDArray[Any]

TINY = 1e-200
MANY = 1000
LOG_ROOT_TWO_PI = 0.5 * np.log(2 * np.pi)
# From here on, six terms of Stirling's series leave less than 1e-12.
SERIES_FROM = 6.0
_STIRLING = (1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188, -691 / 360360)
_FIRST = tuple(-(2 * k + 1) * c for k, c in enumerate(_STIRLING))
_SECOND = tuple(-(2 * k + 2) * c for k, c in enumerate(_FIRST))


class Curve(NamedTuple):
    """A function of one argument, with two derivatives."""

    value: Numbers
    slope: Numbers
    bend: Numbers


def log_ratio(top: Numbers, bottom: Numbers, gap: Numbers) -> Numbers:
    """log(top / bottom), given their difference, whether they are near or far."""
    if np.iscomplexobj(gap):
        near = np.abs(gap) < 0.5 * np.abs(bottom)
        return np.where(
            near, special.log1p(np.where(near, gap / bottom, 0)), np.log(top / bottom)
        )
    smaller = np.maximum(np.minimum(top, bottom), TINY)
    ratio: Numbers = np.copysign(np.log1p(np.abs(gap) / smaller), gap)
    return ratio


def divergence(x: Floats, mean: Floats, gap: Floats) -> Floats:
    """x log(x / mean) - gap, where gap = x - mean: half a Poisson deviance."""
    return x * log_ratio(x, mean, gap) - gap


def remainder(x: Numbers) -> Curve:
    """log Γ(x) - x log x + x."""
    if x.real.min(initial=np.inf) >= SERIES_FROM:
        return _series(x, 1 / x)
    # Step up by six: x (x + 1) ... (x + 5) is a cubic in x (x + 5).
    inverse = 1 / (x + 6)
    value, slope, bend = _series(x + 6, inverse)
    pair, rise = x * (x + 5), 2 * x + 5
    first, second, third = 1 / pair, 1 / (pair + 4), 1 / (pair + 6)
    inverses = first + second + third
    step = (special.log1p if np.iscomplexobj(x) else np.log1p)(6 / x)
    square = (x + 6) ** 2
    value += x * step - 6 + np.log(first * square * second * square * third * square)
    slope += step - rise * inverses
    bend += rise * rise * (first * first + second * second + third * third)
    bend -= 2 * inverses + 6 * inverse / x
    return Curve(value, slope, bend)


def _series(x: Numbers, inverse: Numbers) -> Curve:
    square = inverse * inverse
    return Curve(
        LOG_ROOT_TWO_PI - 0.5 * np.log(x) + inverse * _polynomial(_STIRLING, square),
        square * _polynomial(_FIRST, square) - 0.5 * inverse,
        square * (0.5 + inverse * _polynomial(_SECOND, square)),
    )


def _polynomial(coefficients: tuple[float, ...], x: Numbers) -> Numbers:
    total = coefficients[-1] * x
    for coefficient in coefficients[-2:0:-1]:
        total += coefficient
        total *= x
    total += coefficients[0]
    return total


def poisson_peak(count: Floats) -> Floats:
    """The log-probability of a count under the Poisson law with that mean."""
    positive = np.where(count > 0, count, 1.0)
    return np.where(count > 0, -remainder(positive).value - np.log(positive), 0.0)


def balanced_rise(a: Numbers, y: Numbers) -> Curve:
    """`rise` where the shares are a / (a + y) and y / (a + y)."""
    if a.size == 1 and y.size > MANY and np.isrealobj(y) and y.max() < y.size / 4:
        # Counts repeat, so under one prior each is worked out once.
        whole = y.astype(np.intp)
        if (whole == y).all():
            table = _balanced_rise(a.ravel(), np.arange(whole.max() + 1.0))
            return Curve(*(values[whole] for values in table))
    return _balanced_rise(a, y)


def _balanced_rise(a: Numbers, y: Numbers) -> Curve:
    before, after = remainder(a), remainder(a + y)
    return Curve(
        after.value - before.value,
        after.slope - before.slope,
        after.bend - before.bend - y / (a * (a + y)),
    )


def rise(a: Numbers, y: Numbers, share: Floats, rest: Floats) -> Curve:
    """log Γ(a + y) / Γ(a) + a log(share) + y log(rest) - y log y + y, as a
    function of `a`. `rest` is 1 - share, which the caller has with all its digits.
    """
    value, slope, bend = balanced_rise(a, y)
    after, gap = a + y, y * share - a * rest
    prior_side = log_ratio(after * share, a, gap)
    data_side = log_ratio(after * rest, y, -gap)
    return Curve(value + a * prior_side + y * data_side, slope + prior_side, bend)
