"""The flexible prior: add normal components for as long as the data pay for them."""

import numpy as np

from shrinkset.arrays import Floats
from shrinkset.shrinkage.engines.mixtures.fitting import BestFit, PointBatch, climb
from shrinkset.shrinkage.engines.mixtures.points import Points
from shrinkset.shrinkage.priors.ensemble import Ensemble
from shrinkset.shrinkage.priors.shapes import Components, flexible, free_parameters

MOST_COMPONENTS = 7
# From this many units, misfit that no single added component shows can matter.
ALWAYS_FROM = 1000
PROMISING_GAIN = 2.5
PARAMETERS_PER_COMPONENT = 3
# A gain for each unit that changes no answer, and that condensing alone can cause.
SLIGHT_GAIN = 2e-5
PLACES = np.linspace(0, 1, 17)
WIDTHS = np.array([0.1, 1.0, 6.0])


def grow(modes: list[BestFit], table: PointBatch, forced: bool) -> BestFit | None:
    """The best mixture of three or more normals, or None if none promises to help."""
    points = Points(*(values[0] for values in table.points))
    count = points.tally.sum()
    best = max(modes, key=lambda mode: mode.loglik - len(mode.theta))
    slight = SLIGHT_GAIN * count
    doubtful = not forced and (count < ALWAYS_FROM or best.shape.name == "normal")
    if doubtful and _best_addition(best, points)[0] < PROMISING_GAIN + slight:
        return None
    pairs = [mode for mode in modes if len(_parts(mode).offset) == 2]
    current = max(pairs, key=lambda mode: mode.loglik)
    for k in range(3, MOST_COMPONENTS + 1):
        parts = _parts(current)
        guesses = [_best_addition(current, points)[1]]
        guesses += [_split(parts, j) for j in np.argsort(-parts.log_weight)[:2]]
        location, elasticity = current.theta[:2]
        starts = [free_parameters(location, elasticity, guess) for guess in guesses]
        (larger,) = climb(flexible(k), table, np.array([starts]))
        gain = larger.loglik - current.loglik - PARAMETERS_PER_COMPONENT - slight
        if gain > 0 or k == 3:
            current = larger
        if gain < 1 or count < 10 * k * PARAMETERS_PER_COMPONENT:
            break
    helps = current.loglik > best.loglik + slight - PROMISING_GAIN
    return current if helps or forced else None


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
    weight, mean, variance = Ensemble.of([(mode.shape, mode.theta[None])]).prior(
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
