"""Tables drawn from a normal prior, on the design of a given table."""

from collections.abc import Iterator, Sequence

import numpy as np

from shrinkset.arrays import Floats
from shrinkset.shrinkage.model import Replications
from shrinkset.shrinkage.normal.data import Data
from shrinkset.shrinkage.normal.fit import NormalFit
from shrinkset.shrinkage.normal.method import Method

BATCH_CELLS = 32_768


def simulate(
    design: Data, mean: Floats, tau2: float, tables: int, rng: np.random.Generator
) -> Iterator[tuple[Floats, Data]]:
    """Batches of true values and their observations; `design` is one table."""
    order = design.canonical_order()
    size = max(BATCH_CELLS // len(order), 1)
    for start in range(0, tables, size):
        normal = rng.standard_normal((2, min(size, tables - start), len(order)))
        effect, noise = normal[:, :, order]
        truth = mean + np.sqrt(tau2) * effect
        yield truth, design.with_truth(truth, noise)


def replications(
    batches: Iterator[tuple[Floats, Data]], methods: Sequence[Method]
) -> Iterator[Replications]:
    """Refit each batch with each method."""
    for truth, data in batches:
        fit = NormalFit(data, methods[0])
        limits = {}
        for method in methods:
            units = fit.using(method).units
            limits[method.interval] = units.lower, units.upper
        # A known value has nothing to cover.
        yield Replications(np.where(data.known, np.nan, truth), limits)
