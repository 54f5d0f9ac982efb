"""The named intervals, where the normal model is true."""

import numpy as np
from scipy.special import ndtr

import shrinkset as ss

from .rows import Column, Row, covering, grid
from .simulated_shrinking import shrink_each

NAMES = "calibrated hierarchical naive corrected conditional morris mse robust"
BOOTSTRAPS = ["bootstrap", "carlin-gelfand"]
NOISE_SHARES = [0.025, 0.2, 0.5, 0.65, 0.8, 0.9, 0.975]


def curve(rng, name, m):
    """By quadrature, but for those that need simulated tables."""
    tables = 25 if name in BOOTSTRAPS else 200 if name == "robust" else None
    found = ss.coverage(name, m=m, B=NOISE_SHARES, draws=200, tables=tables, rng=rng)
    measures = {
        f"{m} units, B {B}": x
        for B, x in zip(NOISE_SHARES, found.coverage, strict=True)
    }
    lengths = {
        "length half": found.relative_length[2],
        "length most": found.relative_length[-1],
    }
    return measures | (lengths if m == 30 else {})


def curve_row(name):
    sizes = [10, 30] if name in BOOTSTRAPS else [10, 30, 1_000]
    columns = {f"{m:,} units": covering(np.min, f"{m} units") for m in sizes}
    columns["Length, B = 0.5"] = Column(np.mean, "length half")
    columns["B = 0.975"] = Column(np.mean, "length most")
    return Row(
        "named intervals", f"`{name}`", grid(curve, [name], sizes), columns, 3, True
    )


def each_unit(rng, m, variance, tables=200):
    """Given the data, a true value's chance of lying within its interval is known."""
    se = np.tile(np.geomspace(0.1, 10, m), (tables, 1))
    y, kept = rng.normal(0, np.sqrt(variance + se**2)), variance / (variance + se**2)
    result = shrink_each(ss.shrink, y, se, prior="normal")
    limits = np.reshape([result.lower, result.upper], (2, *y.shape))
    below = ndtr((limits - kept * y) / (se * kept**0.5))
    return {f"unit {i}": x for i, x in enumerate((below[1] - below[0]).mean(axis=0))}


UNEQUAL = grid(each_unit, [6, 30], [1e-4, 0.03, 0.3, 3, 100])
WORST_UNIT = {"Worst unit": covering(np.min, "unit")}
ROWS = [
    *map(curve_row, NAMES.split() + BOOTSTRAPS),
    Row("unequal errors", "`calibrated`, 6 or 30 units", UNEQUAL, WORST_UNIT, 10, True),
]
