"""The flexible prior: add normal components for as long as the data pay for them."""

from dataclasses import replace

import numpy as np

from shrinkset.arrays import Floats
from shrinkset.numerics.ramp import ramp
from shrinkset.shrinkage.engines.mixtures.fitting import (
    BestFit,
    PointBatch,
    Search,
    climb,
)
from shrinkset.shrinkage.engines.mixtures.points import Points
from shrinkset.shrinkage.priors.ensemble import Ensemble, Members
from shrinkset.shrinkage.priors.shapes import Components, flexible, free_parameters

MOST_COMPONENTS = 7
# Over these numbers of units, misfit that no added component shows comes to matter.
MANY_UNITS = (500, 1000)
# Over these gains from the best added component, a larger mixture is worth a fit.
PROMISING_GAIN = (2.0, 4.5)
UNITS_PER_PARAMETER = (7, 14)
PARAMETERS_PER_COMPONENT = 3
# A gain for each unit that changes no answer, and that condensing alone can cause.
SLIGHT_GAIN = 2e-5
PLACES = np.linspace(0, 1, 17)
WIDTHS = np.array([0.1, 1.0, 6.0])


def grow(modes: list[BestFit], table: PointBatch, forced: bool) -> list[BestFit]:
    """Mixtures of three normals and up, while they have support. Normal is first."""
    points = Points(*(values[0] for values in table.points))
    count = points.tally.sum()
    scores = np.array([mode.score for mode in modes])
    slight, support = SLIGHT_GAIN * count, 1.0
    if not forced:
        support = float(ramp(count, *MANY_UNITS) * ramp(scores.max() - scores[0], 0, 2))
    if support < 1:
        gain = _best_addition(modes[scores.argmax()], points)[0] - slight
        support = max(support, float(ramp(gain, *PROMISING_GAIN)))
    pairs = [mode for mode in modes if len(_parts(mode).offset) == 2]
    current, grown = max(pairs, key=lambda mode: mode.score), []
    for k in range(3, MOST_COMPONENTS + 1):
        if support == 0:
            break
        parts = _parts(current)
        guesses = [_best_addition(current, points)[1]]
        guesses += [_split(parts, j) for j in np.argsort(-parts.log_weight)[:2]]
        location, elasticity = current.theta[:2]
        starts = [free_parameters(location, elasticity, guess) for guess in guesses]
        ((larger,),) = climb([Search.alone(flexible(k), starts)], table, ridges=True)
        gain = larger.loglik - current.loglik - PARAMETERS_PER_COMPONENT - slight
        current = replace(larger, support=support)
        grown.append(current)
        room = ramp(count / (k * PARAMETERS_PER_COMPONENT), *UNITS_PER_PARAMETER)
        support *= float(ramp(gain, 0, 2) * room)
    return grown


def _parts(mode: BestFit) -> Components:
    return mode.shape.components(mode.theta[2:])


def _split(parts: Components, j: int) -> Components:
    """Component j as two halves, side by side."""
    log_weight, offset, variance = (np.append(values, values[j]) for values in parts)
    log_weight[[j, -1]] -= np.log(2)
    offset[[j, -1]] += 0.7 * np.sqrt(variance[j]) * np.array([-1, 1])
    variance[[j, -1]] *= 0.5
    return Components(log_weight, offset, variance)


def _best_addition(mode: BestFit, points: Points) -> tuple[float, Components]:
    """The one further component that raises the log-likelihood most, and by what."""
    weight, mean, variance = Ensemble.of([Members(mode.shape, mode.theta[None])]).prior(
        points.imprecision
    )
    logs = _log_density(points, mean, variance) + np.log(weight + 1e-300)
    fitted = np.logaddexp.reduce(logs, axis=0)

    scale = np.exp(mode.theta[1] * points.imprecision)
    own = (points.value - mode.theta[0]) / scale
    real = points.tally > 0
    worst = own[real][np.argmin((fitted + 0.5 * np.log(points.noise + 1))[real])]
    order = np.argsort(own[real])
    below = points.tally[real][order].cumsum()
    places = np.append(np.interp(PLACES * below[-1], below, own[real][order]), worst)
    offsets = np.repeat(places, len(WIDTHS))
    variances = np.tile(WIDTHS, len(places)) * (1 + offsets**2 / 25)
    added = _log_density(
        points, mode.theta[0] + offsets[:, None] * scale, variances[:, None] * scale**2
    )
    ratio = np.exp(np.clip(added - fitted, -50, 600))
    shares = np.geomspace(1 / max(below[-1], 20), 0.1, 4)
    gains = np.array([np.log1p(share * (ratio - 1)) @ points.tally for share in shares])
    i, j = np.unravel_index(gains.argmax(), gains.shape)
    new = np.log(shares[i]), offsets[j], variances[j]
    return float(gains[i, j]), Components(*map(np.append, _parts(mode), new))


def _log_density(points: Points, mean: Floats, variance: Floats) -> Floats:
    total = variance + points.noise
    logs: Floats = -0.5 * (np.log(total) + (points.value - mean) ** 2 / total)
    return logs
