"""Quantiles of gamma and beta laws, on scales that keep the digits of both tails."""

import numpy as np
from scipy import special

from shrinkset.arrays import Floats

# Below this, the first term of the lower tail's series is the whole of it.
FAR_LEFT = -36.0


def log_gamma_quantile(shape: Floats, probability: Floats | float) -> Floats:
    """The log of a quantile of each gamma law with scale 1."""
    tail = (np.log(probability) + special.gammaln(shape + 1)) / shape
    with np.errstate(divide="ignore"):
        direct = np.log(special.gammaincinv(shape, probability))
    return np.where(tail < FAR_LEFT, tail, direct)


def logit_beta_quantile(a: Floats, b: Floats, probability: Floats | float) -> Floats:
    """The logit of a quantile of each beta law."""
    a, b, q = np.broadcast_arrays(a, b, probability)
    logit = np.asarray(special.logit(special.betaincinv(a, b, q)), dtype=float)
    if (top := logit > 10).any():
        logit[top] = -special.logit(special.betainccinv(b[top], a[top], q[top]))
    return logit
