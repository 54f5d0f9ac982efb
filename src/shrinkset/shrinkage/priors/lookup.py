"""Posterior summaries of many units, by interpolation wherever that is checked."""

import numpy as np

from shrinkset.arrays import Floats
from shrinkset.shrinkage.priors.ensemble import Ensemble
from shrinkset.shrinkage.priors.points import BEND
from shrinkset.shrinkage.priors.trend import Imprecision

EXACT_UP_TO = 10_000
# A cell's size: in marginal SDs, in log variance, and in log prior variance.
WIDTH, HEIGHT, DEPTH = 0.1, 0.12, 0.02
# Cells from the centre, along each of those axes, beyond which none is used.
REACH = (160, 130, 24)
# The error allowed at a cell's three checkpoints, in posterior SDs.
TOLERANCE = 0.005
# Four corners, and then the checkpoints.
ACROSS = np.array([0, 1, 0, 1, 0.5, 0, 0.5])[:, None]
UP = np.array([0, 0, 1, 1, 0, 0.5, 0.5])[:, None]
CROWDED = 12
CHUNK = 2**13


def summarise(
    ensemble: Ensemble,
    value: Floats,
    noise: Floats,
    blur: Floats,
    imprecision: Imprecision,
    core: tuple[float, float],
    level: float,
) -> Floats:
    """`Ensemble.summarise`, to within 0.02 of each unit's posterior SD.

    A unit's posterior depends on three numbers, so units that share a cell of a
    lattice in them share its work. Units in a cell that is nearly empty, or that
    fails its checks, are computed exactly.
    """

    def exact(value: Floats, noise: Floats, blur: Floats) -> Floats:
        return ensemble.summarise(value, noise, blur, imprecision(noise), level)

    count = len(value)
    if count <= EXACT_UP_TO:
        return exact(value, noise, blur)
    centre, spread = core
    least_scale = np.exp(-np.abs(ensemble.elasticity) * imprecision.limit)
    narrowest = float((ensemble.variance * least_scale**2).min())
    floor = narrowest + float(blur.mean())
    blocks = [slice(i, i + CHUNK) for i in range(0, count, CHUNK)]
    sizes = tuple(2 * reach + 1 for reach in REACH[::-1])

    across, up = np.empty((2, count))
    key = np.empty(count, dtype=np.intp)
    for block in blocks:
        distance = (value[block] - centre) / (BEND * np.sqrt(noise[block] + spread))
        x = np.arcsinh(distance) * (BEND / WIDTH)
        # Equal standard errors fall in the middle of a cell, not on its edge.
        y = (np.log(noise[block]) - 2 * imprecision.centre) / HEIGHT + 0.5
        column, row = np.floor(x + 0.5), np.floor(y)
        layer = np.rint(np.log((blur[block] + narrowest) / floor) / DEPTH)
        across[block], up[block] = x + 0.5 - column, y - row
        inside = (abs(column) <= REACH[0]) & (abs(row) <= REACH[1])
        inside &= abs(layer) <= REACH[2]
        cell = ((layer + REACH[2]) * sizes[1] + row + REACH[1]) * sizes[2] + column
        key[block] = np.where(inside, cell + REACH[0] + 1, 0)

    counts = np.bincount(key)
    counts[0] = 0
    cells = np.flatnonzero(counts >= CROWDED)
    layers, rows, columns = np.unravel_index(cells - 1, sizes)
    node_noise = np.exp((rows - REACH[1] + UP - 0.5) * HEIGHT + 2 * imprecision.centre)
    bent = np.sinh((columns - REACH[0] + ACROSS - 0.5) * (WIDTH / BEND))
    node_value = centre + BEND * np.sqrt(node_noise + spread) * bent
    node_blur = np.maximum(floor * np.exp((layers - REACH[2]) * DEPTH) - narrowest, 0)
    nodes = exact(node_value.ravel(), node_noise.ravel(), np.tile(node_blur, len(UP)))
    nodes = nodes.reshape(5, len(UP), len(cells))

    def baseline(value: Floats, noise: Floats) -> Floats:
        return (value - centre) * spread / (spread + noise)

    nodes[:3] -= baseline(node_value, node_noise)
    a, b, c, d = nodes[:, :4].swapaxes(0, 1)
    guess = np.stack([(a + b) / 2, (a + c) / 2, (a + b + c + d) / 4], axis=1)
    error = np.abs(guess - nodes[:, 4:]).max(axis=1)
    error[:4] /= nodes[3].min(axis=0)
    sound = error.max(axis=0) < TOLERANCE
    terms = np.array([a, b - a, c - a, a - b - c + d])[..., sound].reshape(20, -1).T
    terms = np.vstack([np.zeros(20), terms])
    slot = np.zeros(len(counts), dtype=np.intp)
    slot[cells[sound]] = np.arange(1, len(terms))
    key = slot[key]

    answer = np.empty((5, count))
    for block in blocks:
        x, y = across[block], up[block]
        own = terms.take(key[block], axis=0).T.reshape(4, 5, -1)
        answer[:, block] = own[0] + x * own[1] + y * (own[2] + x * own[3])
        answer[:3, block] += baseline(value[block], noise[block])
    rest = np.flatnonzero(key == 0)
    answer[:, rest] = exact(value[rest], noise[rest], blur[rest])
    return answer
