"""What a fit must pay for having been fitted to the data that score it."""

import numpy as np
from numpy.typing import ArrayLike

from shrinkset.arrays import Floats

PENALTIES = ("tic", "aic", "aicc", "bic", "none", "cv", "eic")
SINGULAR = 1e-11
"""The least pivot that J may have, once its diagonal is scaled to 1."""


def count_penalty(name: str, parameters: ArrayLike, n: ArrayLike) -> Floats:
    """'aic', 'aicc', 'bic' or 'none'. 'aicc' is NaN unless n exceeds p + 1."""
    p, n = np.broadcast_arrays(np.asarray(parameters, float), np.asarray(n, float))
    if name == "aicc":
        return np.asarray(p * n / np.where(n > p + 1, n - p - 1, np.nan))
    return np.asarray(p * {"aic": 1.0, "bic": np.log(n) / 2, "none": 0.0}[name])


@np.errstate(all="ignore")
def takeuchi(hessian: Floats, outer: Floats) -> Floats:
    """tr(J⁻¹I) over any leading axes; NaN unless J is positive definite."""
    unit = np.sqrt(hessian.diagonal(0, -2, -1))
    scale = unit[..., :, None] * unit[..., None, :]
    hessian, outer = hessian / scale, outer / scale
    # Gauss-Jordan steps turn J into the identity, and I into J⁻¹I alongside.
    both, size = np.concatenate([hessian, outer], axis=-1), hessian.shape[-1]
    for i in range(size):
        pivot = both[..., i, i, None]
        row = both[..., i, :] / np.where(pivot > SINGULAR, pivot, np.nan)
        both -= both[..., :, i, None] * row[..., None, :]
        both[..., i, :] = row
    return np.asarray(both[..., size:].trace(0, -2, -1))
