"""Quantiles of fitted laws, truncated or not, and their range over a region."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from shrinkset.api.listing import Listing
from shrinkset.arrays import Floats, Ints
from shrinkset.errors import InputError
from shrinkset.laws.families.base import Support
from shrinkset.selection.fitting.fits import Fits, quietly
from shrinkset.selection.fitting.sample import Sample
from shrinkset.selection.ranges.contour import Contour
from shrinkset.selection.ranges.extremes import extremes

MOST_QUANTILES = 1_000
NO_LIMIT = (
    "An infinite end means that the data set no limit on that side. More data, or "
    "naming only the families that make sense, may give one."
)
DEEP_TAIL = 1e-5
"""With less probability than this above a quantile, 1 - p has lost too many digits."""


@dataclass(frozen=True, eq=False, repr=False)
class Quantiles(Listing):
    """`q`, `best`, `average`, `lower` and `upper`: numbers if `q` was one number."""

    single: bool = False

    def __getattr__(self, name: str) -> Any:
        values = super().__getattr__(name)
        return values.item() if self.single else values


def check_probabilities(q: Any) -> Floats:
    try:
        levels = np.array(q, dtype=float, ndmin=1)
    except (TypeError, ValueError):
        levels = np.array([np.nan])
    if levels.ndim > 1 or not ((levels > 0) & (levels < 1)).all():
        raise InputError(
            "Each quantile must be given as a number between 0 and 1. For the value "
            "that is passed once in 100 observations, write 0.99."
        )
    if not 0 < len(levels) <= MOST_QUANTILES:
        raise InputError(f"Ask for 1 to {MOST_QUANTILES:,} quantiles at a time.")
    return levels


def shared_limits(sample: Sample) -> tuple[float, float] | None:
    """The truncation limits of a single sample, if all its rows have the same."""
    low, high = sample.low, sample.high
    if low is None or high is None:
        return None
    if (low != low[0, 0]).any() or (high != high[0, 0]).any():
        return None
    return float(low[0, 0]), float(high[0, 0])


@quietly
def log_mass(fits: Fits, a: Any, b: Any, theta: Floats | None = None) -> Floats:
    """log P(a <= X <= b), for limits in the units of the data."""
    a, b = (fits.axis.forward(np.atleast_2d(np.asarray(v, float))) for v in (a, b))
    return fits.family.log_mass(a, b, fits.theta if theta is None else theta)


@quietly
def quantile_between(
    fits: Fits, q: Floats, limits: tuple[Any, Any] | None, theta: Floats | None = None
) -> Floats:
    """The quantile function of the law cut to `limits`, which broadcast against q."""
    if limits is None:
        return fits.ppf(q, theta)
    low, high = limits
    inside = log_mass(fits, low, high, theta)
    below = fits.cdf(np.subtract(low, fits.family.discrete), theta)
    share = np.minimum(below + q * np.exp(inside), 1.0)
    x = np.clip(fits.ppf(share, theta), low, high)
    lost = ((1 - share < DEEP_TAIL) & (below > 0.5)) | (inside < -600)
    if not lost.any():
        return x
    # Bisect on the log of the distance from the limit that is finite.
    i, j = lost.nonzero()
    low, high, q, inside = (
        np.broadcast_to(a, x.shape)[i, j, None] for a in (low, high, q, inside)
    )
    theta = fits.theta if theta is None else theta
    fits = fits.laws(i) if len(fits.theta) > 1 else fits
    theta = theta[i] if len(theta) > 1 else theta
    rising = np.isfinite(low)
    origin, side = np.where(rising, low, high), np.where(rising, 1.0, -1.0)
    wanted = inside + np.log(np.where(rising, 1 - q, q))
    power, width = np.zeros_like(origin), 64.0
    for _ in range(50):
        trial = np.minimum(origin + side * fits.axis.spread * np.exp(power), high)
        trial = np.floor(trial) if fits.family.discrete else trial
        a = np.where(rising, trial + fits.family.discrete, low)
        beyond = log_mass(fits, a, np.where(rising, high, trial), theta)
        width /= 2
        power += np.where(beyond > wanted, width, -width)
    found = np.minimum(origin + side * fits.axis.spread * np.exp(power), high)
    x[i, j] = (np.round(found) if fits.family.discrete else found)[:, 0]
    return x


@quietly
def quantile_span(contour: Contour, levels: Floats, *, truncated: bool) -> Floats:
    """The lowest and highest value of each quantile over each region, (batch, 2, q).

    With `truncated`, a sample whose rows share their limits is cut to them.
    """
    family, sample = contour.fits.family, contour.fits.sample
    limits = np.tile([[-np.inf], [np.inf]], (len(contour.drop), 1, 1))
    if truncated := truncated and sample.low is not None:
        for row, own in enumerate(limits):
            own[:, 0] = shared_limits(sample.take(slice(row, row + 1))) or own[:, 0]

    def quantiles(theta: Floats, owners: Ints, which: Ints) -> Floats:
        fits, q = contour.fits.laws(owners), levels[which, None]
        low, high = limits[owners, 0], limits[owners, 1]
        x = quantile_between(fits, q, (low, high) if truncated else None, theta)
        if family.discrete:
            # Steps have no slope to climb: interpolate, and round up at the end.
            inside = log_mass(fits, low, high, theta)
            excess = np.exp(log_mass(fits, low, x, theta) - inside) - q
            fraction = excess / np.exp(fits.logpdf(x, theta) - inside)
            x = x - np.clip(np.nan_to_num(fraction), 0, 1 - 1e-9)
        return x[:, 0]

    span = extremes(contour, quantiles, len(levels))
    least = np.maximum(limits[:, :1], -np.inf if family.support is Support.REAL else 0)
    span = np.clip(np.ceil(span) if family.discrete else span, least, limits[:, 1:])
    return span + 0.0
