"""Prentice's (1974) standard log-gamma law, which is normal at a shape `q` of zero.

Otherwise exp(q z) is a gamma variable with mean 1 and shape 1 / q².
"""

import numpy as np
from scipy import special

from shrinkset.arrays import Floats
from shrinkset.laws.families.formula import exp_excess, gamma_remainder
from shrinkset.laws.families.gamma import upper_fraction
from shrinkset.laws.families.shaped import tail_as_jet
from shrinkset.laws.families.special import log1mexp
from shrinkset.numerics.jets import Value
from shrinkset.numerics.stirling import LOG_ROOT_TWO_PI

NEARLY_NORMAL = 0.01
"""Below this shape, two terms of Temme's expansion leave an error under 1e-12."""


def kernel(z: Value, q: Value) -> Value:
    return -z * z * exp_excess(q * z) - (LOG_ROOT_TWO_PI + gamma_remainder(q * q))


def above(z: Value, q: Value) -> Value:
    return tail_as_jet(_above, kernel, z, q)


def _above(z: Floats, q: Floats) -> Floats:
    """From whichever tail is the smaller, as the median is close to -q / 2."""
    z, q = np.broadcast_arrays(z, q)
    sign = np.where(z < -q / 2, -1.0, 1.0)
    z, q, tail = sign * z, sign * q, np.full(z.shape, np.nan)
    normal = np.abs(q) < NEARLY_NORMAL
    for chosen, rule in (
        (normal, _temme),
        (~normal & (q > 0), _upper_gamma),
        (~normal & (q < 0), _lower_gamma),
    ):
        if chosen.any():
            tail[chosen] = rule(z[chosen], q[chosen])
    tail[z == np.inf] = -np.inf
    return np.where(sign > 0, tail, log1mexp(tail))


def _upper_gamma(z: Floats, q: Floats) -> Floats:
    shape = q**-2
    x = shape * np.exp(q * z)
    value = np.log(special.gammaincc(shape, x))
    if (far := (value < -600) & (x < np.inf)).any():
        value[far] = (kernel(z, q) - np.log(q * upper_fraction(shape, x)))[far]
    if (low := q * z < -40).any():
        value[low] = log1mexp(_lower_gamma(-z[low], -q[low]))
    return np.asarray(value)


def _lower_gamma(z: Floats, q: Floats) -> Floats:
    shape = q**-2
    x = shape * np.exp(q * z)
    value = np.log(special.gammainc(shape, x))
    if (far := (value < -600) | (q * z < -40)).any():
        series = -np.log1p(-x / (shape + 1))
        value[far] = (kernel(z, q) + np.log(-q) + series)[far]
    return np.asarray(value)


def _temme(z: Floats, q: Floats) -> Floats:
    root = z * np.sqrt(2 * exp_excess(q * z))
    eta, excess = q * root, np.expm1(q * z)
    series = eta * (1 / 12 + eta * (-2 / 135 + eta * (1 / 864 + eta / 2835))) - 1 / 3
    series += q * q * (eta * (eta / 378 - 1 / 288) - 1 / 540)
    second = eta**-3 - excess**-3 - excess**-2 - 1 / (12 * excess)
    terms = np.where(np.abs(eta) < 0.02, series, 1 / excess - 1 / eta + q * q * second)
    hazard = np.sqrt(2 / np.pi) / special.erfcx(root / np.sqrt(2))
    return np.asarray(special.log_ndtr(-root) + np.log1p(hazard * q * terms))


def quantile(p: Floats, q: Floats) -> Floats:
    shape, z = q**-2, special.ndtri(p)
    x = np.where(q > 0, special.gammaincinv(shape, p), special.gammainccinv(shape, p))
    # Where the gamma quantile underflows, the law is a power of x.
    power = (np.log(np.where(q > 0, p, 1 - p)) + special.gammaln(shape + 1)) / shape
    exact = (np.where(power < -40, power, np.log(x)) - np.log(shape)) / q
    if not (normal := np.abs(q) < NEARLY_NORMAL).any():
        return np.asarray(exact)
    sign, near = np.where(z < 0, -1.0, 1.0), z - q * (z * z + 2) / 6
    for _ in range(3):
        tail = _temme(sign * near, sign * q)
        miss = tail - np.log(np.minimum(p, 1 - p))
        near = near + sign * miss * np.exp(tail - kernel(near, q))
    return np.where(normal, np.where(np.isinf(z), z, near), exact)
