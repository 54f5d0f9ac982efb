"""Moments and quantiles of many normal mixtures at once.

Components run along the second axis from the end and mixtures along the last,
so `weight`, `mean` and `variance` broadcast to shape (..., components, mixtures).
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr, ndtri

from shrinkset.arrays import Floats

# Components that differ by less (in mean square, over the variance) make one
# normal; its quantiles are then off by about this share of a standard deviation.
ALIKE = 1e-4
# Halley's method triples the digits, so a step this small leaves about 1e-5.
LAST_STEP = 0.02
NARROWEST = 1e-20
MAX_STEPS = 200


def moments(weight: Floats, mean: Floats, variance: Floats) -> tuple[Floats, Floats]:
    """Each mixture's mean and variance."""
    centre = _average(weight, mean)
    return centre, _average(weight, variance + (mean - centre[..., None, :]) ** 2)


def probability_above(
    weight: Floats, mean: Floats, variance: Floats, threshold: Floats
) -> Floats:
    with np.errstate(divide="ignore", invalid="ignore"):
        distance = (mean - threshold[..., None, :]) / np.sqrt(variance)
    # A point mass on the threshold is not above it.
    distance[np.isnan(distance)] = -np.inf
    # Weights add up to 1 only to rounding, and certainty must be exact.
    return _average(weight, ndtr(distance)) / _average(weight, np.ones_like(distance))


def quantiles(
    weight: Floats, mean: Floats, variance: Floats, probabilities: Sequence[float]
) -> tuple[list[Floats], Floats]:
    """Each mixture's quantiles, and its standard deviation."""
    centre = _average(weight, mean)
    offset = mean - centre[..., None, :]
    within, between = _average(weight, variance), _average(weight, offset * offset)
    sd = np.sqrt(within + between)
    answers = [centre + ndtri(q) * sd for q in probabilities]
    excess = variance - within[..., None, :]
    rough = between * within + _average(weight, excess * excess) >= ALIKE * within**2
    rough &= sd > 0
    if not rough.any():
        return answers, sd

    def pick(values: Floats) -> Floats:
        # A mask would put components side by side, which slows every sum over them.
        rows = np.moveaxis(np.broadcast_to(values, offset.shape), -2, 0)
        return rows.reshape(len(rows), -1).compress(rough.ravel(), axis=1)

    weight, offset, variance = pick(weight), pick(offset), pick(variance)
    precision = 1 / np.sqrt(variance + NARROWEST * sd[rough] ** 2)
    for q, answer in zip(probabilities, answers, strict=True):
        # Always work in the lower tail, where ndtr keeps its digits.
        side = 1 if q <= 0.5 else -1
        tail = _solve(weight, side * offset, precision, min(q, 1 - q))
        answer[rough] = centre[rough] + side * tail
    return answers, sd


def _average(weight: Floats, values: Floats) -> Floats:
    average: Floats = np.einsum("...km,...km->...m", weight, values)
    return average


def _solve(weight: Floats, mean: Floats, precision: Floats, q: float) -> Floats:
    """Halley's method on the probit of the CDF, which is straight for one normal."""
    target = ndtri(q)
    own = mean + target / precision
    low, high = own.min(axis=0), own.max(axis=0)
    x = _average(weight, own)
    answer, active = x.copy(), np.arange(len(x))
    for step_number in range(MAX_STEPS):
        u = (x - mean) * precision
        probit = ndtri(_average(weight, ndtr(u)))
        density = weight * precision * np.exp(-0.5 * u * u)
        gap = probit - target
        with np.errstate(all="ignore"):
            total = density.sum(axis=0)
            slope = total * np.exp(0.5 * probit * probit)
            bend = probit * slope - _average(density, u * precision) / total
            step = gap / slope
            correction = 0.5 * step * bend
            proposal = x - step / (1 - np.clip(correction, -0.5, 0.5))
            # The step must also be small for each component that matters here.
            reach = np.abs(step) * _average(density, precision) / total
            done = np.maximum(reach, np.maximum(abs(correction), abs(gap))) < LAST_STEP
        low, high = np.where(gap < 0, x, low), np.where(gap > 0, x, high)
        trusted = done | ((low < proposal) & (proposal < high) & (step_number % 6 < 5))
        x = np.where(trusted, proposal, (low + high) / 2)
        answer[active] = x
        going = ~(done | (high - low <= 1e-10 * (abs(low) + abs(high))))
        if not going.any():
            break
        if not going.all():
            active, x, low, high = active[going], x[going], low[going], high[going]
            weight, mean, precision = (
                values.compress(going, axis=1) for values in (weight, mean, precision)
            )
    return answer
