"""Posterior summaries of many units, by interpolation wherever that is checked."""

import numpy as np

from shrinkset.arrays import Floats
from shrinkset.numerics.batches import blocks
from shrinkset.shrinkage.engines.mixtures.points import BEND, MOST_DETAIL, Core
from shrinkset.shrinkage.priors.ensemble import Ensemble
from shrinkset.shrinkage.priors.imprecision import Imprecision

EXACT_UP_TO = 10_000
# A cell's size: in marginal SDs, in log variance, and in log prior variance.
WIDTH, HEIGHT, DEPTH = 0.12, 0.15, 0.02
# How far the lattice reaches each way along the first two, and its cells on the third.
REACH, LAYERS = (10, 7), 4
# The error allowed at a cell's three checkpoints, in posterior SDs.
TOLERANCE = 0.005
# Four corners, and then the checkpoints.
ACROSS = np.array([0, 1, 0, 1, 0.5, 0, 0.5])[:, None]
UP = np.array([0, 0, 1, 1, 0, 0.5, 0.5])[:, None]
CROWDED = 12


def summarise(
    ensemble: Ensemble,
    value: Floats,
    noise: Floats,
    slope_error: Floats,
    imprecision: Imprecision,
    core: Core,
    level: float | None,
    refine: bool = True,
) -> Floats:
    """`Ensemble.summarise`, to within 0.02 of each unit's posterior SD.

    A unit's posterior depends on three numbers, so units that share a cell of a
    lattice in them share its work. Units in a cell that is nearly empty, or that
    fails its checks, try a finer lattice and are then computed exactly.
    """

    def exact(value: Floats, noise: Floats, slope_error: Floats) -> Floats:
        return ensemble.summarise(value, noise, slope_error, imprecision(noise), level)

    count = len(value)
    if count <= EXACT_UP_TO:
        return exact(value, noise, slope_error)
    centre, spread, detail = core
    width, height = WIDTH / detail, HEIGHT if refine else HEIGHT / 3
    reach = round(REACH[0] / width), round(REACH[1] / height), LAYERS
    narrowest = ensemble.narrowest()
    floor = narrowest + float(slope_error.mean())
    sizes = tuple(2 * cells + 1 for cells in reach[::-1])

    across, up = np.empty((2, count))
    key = np.empty(count, dtype=np.intp)
    for block in blocks(count, 4):
        distance = (value[block] - centre) / (BEND * np.sqrt(noise[block] + spread))
        x = np.arcsinh(distance) * (BEND / width)
        # Equal standard errors fall in the middle of a cell, not on its edge.
        y = (np.log(noise[block]) - 2 * imprecision.centre) / height + 0.5
        column, row = np.floor(x + 0.5), np.floor(y)
        layer = np.rint(np.log((slope_error[block] + narrowest) / floor) / DEPTH)
        across[block], up[block] = x + 0.5 - column, y - row
        inside = (abs(column) <= reach[0]) & (abs(row) <= reach[1])
        inside &= abs(layer) <= reach[2]
        cell = ((layer + reach[2]) * sizes[1] + row + reach[1]) * sizes[2] + column
        key[block] = np.where(inside, cell + reach[0] + 1, 0)

    counts = np.bincount(key)
    counts[0] = 0
    cells = np.flatnonzero(counts >= CROWDED)
    layers, rows, columns = np.unravel_index(cells - 1, sizes)
    node_noise = np.exp((rows - reach[1] + UP - 0.5) * height + 2 * imprecision.centre)
    bent = np.sinh((columns - reach[0] + ACROSS - 0.5) * (width / BEND))
    node_value = centre + BEND * np.sqrt(node_noise + spread) * bent
    node_slope_error = np.maximum(
        floor * np.exp((layers - reach[2]) * DEPTH) - narrowest, 0
    )
    nodes = exact(
        node_value.ravel(), node_noise.ravel(), np.tile(node_slope_error, len(UP))
    )
    nodes = nodes.reshape(5, len(UP), len(cells))

    def baseline(value: Floats, noise: Floats) -> Floats:
        return (value - centre) * spread / (spread + noise)

    nodes[:3] -= baseline(node_value, node_noise)
    a, b, c, d = nodes[:, :4].swapaxes(0, 1)
    guess = np.stack([(a + b) / 2, (a + c) / 2, (a + b + c + d) / 4], axis=1)
    error = np.abs(guess - nodes[:, 4:]).max(axis=1)
    error[:4] /= nodes[3].min(axis=0)
    sound = error.max(axis=0) < TOLERANCE
    terms = np.array([a, b - a, c - a, a - b - c + d])[..., sound]
    terms = np.concatenate([np.zeros((4, 5, 1)), terms], axis=2)
    slot = np.zeros(len(counts), dtype=np.intp)
    slot[cells[sound]] = np.arange(1, terms.shape[2])
    key = slot[key]

    answer = np.empty((5, count))
    for block in blocks(count, 4):
        x, y = across[block], up[block]
        a, b, c, d = terms.take(key[block], axis=2)
        d *= x
        d += c
        d *= y
        b *= x
        b += a
        np.add(b, d, out=answer[:, block])
        answer[:3, block] += baseline(value[block], noise[block])
    rest = np.flatnonzero(key == 0)
    left = value[rest], noise[rest], slope_error[rest]
    if refine:
        finer = core._replace(detail=min(3 * detail, MOST_DETAIL))
        answer[:, rest] = summarise(ensemble, *left, imprecision, finer, level, False)
    else:
        answer[:, rest] = exact(*left)
    return answer
