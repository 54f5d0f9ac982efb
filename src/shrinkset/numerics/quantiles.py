"""Quantiles of many gamma and beta laws, on the log and logit scales.

SciPy takes 0.5 to 30 microseconds for each. These are within 1e-5 standard
deviations of the exact value, and keep their digits in both tails.
"""

import numpy as np
from scipy import special

from shrinkset.arrays import Floats
from shrinkset.numerics.gamma_ratios import rise
from shrinkset.numerics.stirling import remainder

# Cubic interpolation in log shape with this step leaves about 1e-8.
TABLE_STEP = 1 / 64
# Below this, the first term of the lower tail's series is the whole of it.
FAR_LEFT = -36.0
TOLERANCE = 1e-6
# Halley's method triples the digits, so a step this small leaves about 1e-6.
LAST_STEP = 0.01
HALLEY_STEPS = 3
FEW = 48


def log_gamma_quantile(shape: Floats, probability: Floats | float) -> Floats:
    """The log of a quantile of each gamma law with scale 1."""
    position = np.log(shape) / TABLE_STEP
    if shape.size < FEW or np.ndim(probability) or not np.isfinite(position).all():
        return _exact_log_gamma(shape, probability)
    first, last = np.floor(position.min()) - 1, np.floor(position.max()) + 2
    if last - first > shape.size / 2:
        return _exact_log_gamma(shape, probability)

    def unit(a: Floats) -> Floats:
        return np.asarray((1 + np.sqrt(a)) / a)

    grid = np.exp(np.arange(first, last + 1) * TABLE_STEP)
    table = (_exact_log_gamma(grid, probability) - np.log(grid)) / unit(grid)
    left, here, right, far = table[:-3], table[1:-2], table[2:-1], table[3:]
    square = (left + right) / 2 - here
    cube = (far - left) / 6 + (here - right) / 2
    linear = right - here - square - cube
    whole = np.floor(position)
    cell, u = (whole - first - 1).astype(np.intp), position - whole
    value = here[cell] + u * (linear[cell] + u * (square[cell] + u * cube[cell]))
    answer: Floats = position * TABLE_STEP + value * unit(shape)
    return answer


def _exact_log_gamma(shape: Floats, probability: Floats | float) -> Floats:
    tail = (np.log(probability) + special.gammaln(shape + 1)) / shape
    with np.errstate(divide="ignore"):
        direct = np.log(special.gammaincinv(shape, probability))
    return np.where(tail < FAR_LEFT, tail, direct)


def logit_beta_quantile(a: Floats, b: Floats, probability: Floats | float) -> Floats:
    """The logit of a quantile of each beta law."""
    if np.ndim(probability):
        return _exact_logit_beta(a, b, probability)
    a, b, probability = *np.broadcast_arrays(a, b), float(probability)
    answer, low = np.empty(a.shape), a <= b
    with np.errstate(all="ignore"):
        answer[low] = _leaning_left(a[low], b[low], probability)
        answer[~low] = -_leaning_left(b[~low], a[~low], 1 - probability)
    return answer


def _leaning_left(a: Floats, b: Floats, probability: float) -> Floats:
    """For a <= b, where few quantiles are so near 1 as to lose their digits."""
    if not a.size:
        return a
    logit, error = _near_gamma(a, b, probability)
    normal, normal_error = _near_normal(a, b, probability)
    better = normal_error < error
    logit, error = np.where(better, normal, logit), np.minimum(error, normal_error)
    rough = np.flatnonzero(~(error < TOLERANCE))
    for _ in range(HALLEY_STEPS):
        if len(rough) < FEW:
            break
        step = _halley_step(a[rough], b[rough], logit[rough], probability)
        logit[rough] += step
        rough = rough[~(np.abs(step) * np.sqrt(1 + a[rough]) < LAST_STEP)]
    logit[rough] = _exact_logit_beta(a[rough], b[rough], probability)
    return logit


def _exact_logit_beta(a: Floats, b: Floats, probability: Floats | float) -> Floats:
    a, b, q = np.broadcast_arrays(a, b, probability)
    logit = np.asarray(special.logit(special.betaincinv(a, b, q)), dtype=float)
    if (top := logit > 10).any():
        logit[top] = -special.logit(special.betainccinv(b[top], a[top], q[top]))
    return logit


def _near_gamma(a: Floats, b: Floats, probability: float) -> tuple[Floats, Floats]:
    """-log(1 - x) is nearly gamma when b is large. Also a bound on the error."""
    rate = np.where(b > 1, b + (a - 1) / 2, np.nan)
    log_quantile = log_gamma_quantile(a, probability)
    reach = (np.exp(log_quantile) + a + 1) / rate
    log_hazard = log_quantile + np.log((1 + (a - 1) * reach / (24 * rate)) / rate)
    logit = log_hazard + np.log(special.exprel(np.exp(log_hazard)))
    return logit, 0.003 * (1 + np.sqrt(a)) * np.square(reach * reach)


def _near_normal(a: Floats, b: Floats, probability: float) -> tuple[Floats, Floats]:
    """Abramowitz and Stegun, 26.5.22, and a bound on its error."""
    z = -special.ndtri(probability)
    bend = (z * z - 3) / 6
    left, right = 1 / (2 * a - 1), 1 / (2 * b - 1)
    mean = 2 / (left + right)
    w = z * np.sqrt(mean + bend) / mean
    w -= (right - left) * (bend + 5 / 6 - 2 / (3 * mean))
    error = 0.03 * (1 + z * z / 2) / a
    return np.log(a / b) - 2 * w, np.where(a > 2, error, np.inf)


def _halley_step(a: Floats, b: Floats, logit: Floats, probability: float) -> Floats:
    x, rest = special.expit(logit), special.expit(-logit)
    density = np.exp(rise(a, b, x, rest).value - remainder(b).value)
    step = (probability - special.betainc(a, b, x)) / density
    answer: Floats = step / np.clip(1 + step * (a * rest - b * x) / 2, 0.5, 2)
    return answer
