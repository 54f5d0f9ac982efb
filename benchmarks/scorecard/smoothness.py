"""How far the default's answers move, in SDs, when the data move next to nothing."""

import numpy as np

import shrinkset as ss

from .rows import Column, Row, grid
from .simulated_shrinking import estimates, shrink_each, units_of

SHAPES = ["normal", "t3", "sparse", "two-humped", "mean follows se", "an SD of se"]


def answers(result):
    return np.array([result.estimate, result.lower, result.upper])


def useless_unit(rng, kind):
    shrink, _, values, sizes = units_of(rng, kind, m := rng.integers(10, 201))
    huge = 10 ** rng.uniform(2, 12)
    value, size = (rng.normal(0, huge), huge) if kind in SHAPES else (0, 1e-4)
    before, after = (
        shrink(values, sizes),
        shrink(np.r_[values, value], np.r_[sizes, size]),
    )
    return {
        "largest": np.max(np.abs(answers(after)[:, :m] - answers(before)) / before.sd)
    }


def jump(rng, effects):
    """As one value runs from 0 to 6, the step that is left after zooming in on it."""
    _, y, se, _ = estimates(rng, effects, (1, m := rng.integers(20, 201)))
    unit, ends = se.argmin(), (0, 6)
    for count in (25, 7, 7, 7):
        tables = y.repeat(count, axis=0)
        tables[:, unit] = path = np.linspace(*ends, count)
        found = shrink_each(ss.shrink, tables, se.repeat(count, axis=0))
        steps = np.diff(answers(found).reshape(3, count, m), axis=1)
        steps = np.delete(np.abs(steps) / found.sd.reshape(count, m)[1:], unit, axis=2)
        steepest = steps.max(axis=(0, 2)).argmax()
        ends = path[steepest : steepest + 2]
    return {"largest": steps.max()}


COLUMNS = {"Largest move": Column(np.max, "largest", enough=0.05)}
USELESS = grid(useless_unit, [*SHAPES, "proportions", "rates"])
ROWS = [
    Row("smoothness", "A further unit that tells nothing", USELESS, COLUMNS, 8),
    Row("smoothness", "One value changes", grid(jump, SHAPES), COLUMNS, 2, True),
]
