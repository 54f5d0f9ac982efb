"""The rival priors. Each is a mixture of a few normals, so posteriors are too.

The first two parameters of every shape are its location and its elasticity: a
unit's effect is `location + exp(elasticity * imprecision) * u`, and the rest
describe u. Values are scaled so that a typical estimate has a variance of 1.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from math import lgamma, log
from typing import NamedTuple

import numpy as np

from shrinkset.arrays import Floats


class Components(NamedTuple):
    """The distribution of u, with its components along the last axis."""

    log_weight: Floats
    offset: Floats
    variance: Floats


class Belief(NamedTuple):
    """A parameter's own prior: expit((x - centre) / scale) is Beta(a, b)."""

    a: float
    b: float
    centre: float = 0.0
    scale: float = 1.0
    noise: float = 0.0
    """1 if the centre is counted from the log of the sampling variance."""
    signed: bool = False
    """Whether it changes sign when the values do."""


class Bulk(NamedTuple):
    """What a search starts from, with one value for each table."""

    total: Floats
    """The log variance of all the effects, whose mean is near 0."""
    centre: Floats
    core: Floats
    """The log variance of their bulk, about `centre`."""


@dataclass(frozen=True)
class Shape:
    name: str
    components: Callable[[Floats], Components]
    beliefs: tuple[Belief, ...]
    guesses: Callable[[Bulk], Sequence[Sequence[Floats | float]]] | None = None
    """Starts for the search: location, elasticity, and one value for each belief."""
    log_odds: float = 0.0
    """Against the normal prior, before any data."""

    def __getstate__(self) -> dict[str, object]:
        # The search is over by then, and a lambda cannot be pickled.
        return vars(self) | {"guesses": None}


LOCATION = Belief(1, 1, signed=True)
# A mean of 0.5 and an SD of 0.58. It leans upwards, as every variance does: too little
# spread among the noisiest units is the costlier mistake. With a mean of 0.17, the
# noisiest third of 100 units whose true SD is se/2 was covered 0.86, not 0.92.
ELASTICITY = Belief(4, 2, scale=0.6)


def _variance(centre: float = 4.0, noise: float = 0.0) -> Belief:
    """Rises from zero like the calibrated prior, so no width is ever taken as nil."""
    return Belief(2, 1, log(centre), 1.0, noise)


def _normalise(log_weight: Floats) -> Floats:
    shifted = log_weight - log_weight.max(axis=-1, keepdims=True)
    normalised: Floats = shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))
    return normalised


def _split(logit: Floats) -> Floats:
    """Log weights of two parts, the second with these log odds."""
    return -np.logaddexp(0, logit * (1, -1))


def _normal(theta: Floats) -> Components:
    return Components(np.zeros_like(theta), np.zeros_like(theta), np.exp(theta))


_LADDER = 1.3 * np.arange(-1, 6)


def _heavy_tailed(theta: Floats) -> Components:
    """Student's t, with its mixing variance on a ladder of seven values."""
    log_scale, half_df = theta[..., :1], np.exp(theta[..., 1:]) / 2
    log_weight = _normalise(-half_df * (_LADDER + np.exp(-_LADDER)))
    variance = np.exp(log_scale + _LADDER)
    return Components(log_weight, np.zeros_like(variance), variance)


def _spike_and_slab(theta: Floats) -> Components:
    """A narrow normal, and a wider one that may lie to one side of it."""
    variance = np.exp(theta[..., :2]).cumsum(axis=-1)
    return Components(_split(theta[..., 2:3]), theta[..., 3:] * (0, 1), variance)


_NODES = 1.3 * np.arange(-1, 4)
_NODE_LOGS = _normalise(-(_NODES**2) / 2)
_NODE_WEIGHTS = np.exp(_NODE_LOGS)


def _skewed(side: int, theta: Floats) -> Components:
    """A normal plus a lognormal, the second as five overlapping normals."""
    shares = np.exp(theta[..., :1] + _split(theta[..., 1:2]))
    bend = np.exp(np.minimum(theta[..., 2:], 2))
    centre = np.exp(bend * _NODES)
    width = (0.6 * bend * centre) ** 2
    centre -= (centre @ _NODE_WEIGHTS)[..., None]
    stretch = shares[..., :1] / ((centre**2 + width) @ _NODE_WEIGHTS)[..., None]
    offset = side * np.sqrt(stretch) * centre
    log_weight = np.broadcast_to(_NODE_LOGS, offset.shape)
    return Components(log_weight, offset, shares[..., 1:] + stretch * width)


def _two_humped(theta: Floats) -> Components:
    """Two normals, by their total variance and the share of it within the humps."""
    shares = np.exp(theta[..., :1] + _split(theta[..., 1:2]))
    log_weight = _split(theta[..., 2:3])
    offset = np.sqrt(shares[..., :1]) * np.exp(theta[..., 2:3] * (0.5, -0.5)) * (-1, 1)
    within = np.exp(_normalise(log_weight + theta[..., 3:] * (0, 1)) - log_weight)
    return Components(log_weight, offset, shares[..., 1:] * within)


POINT = 1e-24


def _point_and_slab(theta: Floats) -> Components:
    """A point at the location, and two normals with a centre of their own."""
    slab, point = np.split(_split(theta[..., :1]), 2, axis=-1)
    log_weight = np.concatenate([point, slab + _split(theta[..., 3:4])], axis=-1)
    widths = np.exp(theta[..., 1:3]).cumsum(axis=-1)
    variance = np.concatenate([np.full_like(point, POINT), widths], axis=-1)
    return Components(log_weight, theta[..., 4:] * (0, 1, 1), variance)


def _free(theta: Floats) -> Components:
    """Log variances, then log odds and offsets against the first component."""
    k = (theta.shape[-1] + 2) // 3
    first = np.zeros_like(theta[..., :1])
    log_odds = np.concatenate([first, theta[..., k : 2 * k - 1]], axis=-1)
    offset = np.concatenate([first, theta[..., 2 * k - 1 :]], axis=-1)
    return Components(_normalise(log_odds), offset, np.exp(theta[..., :k]))


def flexible(k: int) -> Shape:
    """Any mixture of k normals."""
    # Many parts can fit noise with needless spikes, so their widths lean up harder.
    beliefs = (
        (Belief(3, 1, log(0.25)),) * k
        + (Belief(1, 1, -1.0),) * (k - 1)
        + (LOCATION,) * (k - 1)
    )
    # The k! orderings of the components are one prior, and a fit finds one of them.
    return Shape("flexible", _free, beliefs, log_odds=lgamma(k + 1) - 2)


def free_parameters(location: float, elasticity: float, parts: Components) -> Floats:
    """The parameters of `flexible` for this mixture, its heaviest part first."""
    order = np.argsort(-parts.log_weight, kind="stable")
    log_weight, offset, variance = (values[order] for values in parts)
    return np.concatenate(
        [
            [location + offset[0], elasticity],
            np.log(variance),
            log_weight[1:] - log_weight[0],
            offset[1:] - offset[0],
        ]
    )


NORMAL = Shape("normal", _normal, (_variance(),), lambda e: [[0, 0, e.total]])
HEAVY_TAILED = Shape(
    "heavy-tailed",
    _heavy_tailed,
    (_variance(2), Belief(2, 2, log(4))),
    lambda e: [[e.centre, 0, np.minimum(e.core, e.total - 0.5), log(4)]],
)
SPIKE_AND_SLAB = Shape(
    "spike-and-slab",
    _spike_and_slab,
    (_variance(0.2, noise=1), _variance(2), Belief(1, 2), LOCATION._replace(scale=0.7)),
    lambda e: [[e.centre, 0, e.core - 1, e.total + 1.5, -1.5, 0]],
)
SKEWED = tuple(
    Shape(
        "skewed",
        partial(_skewed, side),
        (_variance(), Belief(1.5, 2.5), Belief(2, 2, log(0.6), 0.3)),
        lambda e: [[0, 0, e.total, -0.5, log(0.6)]],
        -log(2),
    )
    for side in (1, -1)
)
TWO_HUMPED = Shape(
    "two-humped",
    _two_humped,
    (
        _variance(),
        Belief(1.5, 3),
        Belief(2, 2, signed=True),
        Belief(2, 2, 0, 0.7, signed=True),
    ),
    lambda e: [[0, 0, e.total, -1, odds, 0] for odds in (-0.7, 0.7)],
    # It shortens intervals, and the normal prior covers well in its place.
    -1.5,
)
SHAPES = (NORMAL, HEAVY_TAILED, SPIKE_AND_SLAB, *SKEWED, TWO_HUMPED)
PRIORS = ("auto", *dict.fromkeys(shape.name for shape in SHAPES), "flexible")
"""The values that `prior=` takes."""
POINT_AND_SLAB = Shape(
    "point-and-slab",
    _point_and_slab,
    (Belief(0.1, 0.4), _variance(2), _variance(4), Belief(1, 2), LOCATION),
)


def first_guesses(shape: Shape, bulk: Bulk) -> Floats:
    """Shape (tables, starts, p)."""
    assert shape.guesses is not None
    guesses = shape.guesses(bulk)
    starts = np.empty((len(bulk.total), len(guesses), len(guesses[0])))
    for i, j in np.ndindex(starts.shape[1:]):
        starts[:, i, j] = guesses[i][j]
    return starts
