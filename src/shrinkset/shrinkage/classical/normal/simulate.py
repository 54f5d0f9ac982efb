"""Tables drawn from a normal prior, on the design of a given table."""

from collections.abc import Iterator

import numpy as np

from shrinkset.arrays import Floats
from shrinkset.numerics.batches import blocks
from shrinkset.shrinkage.classical.normal.data import Data


def simulate(
    design: Data, mean: Floats, tau2: float, tables: int, rng: np.random.Generator
) -> Iterator[tuple[Floats, Data]]:
    """Batches of true values and their observations; `design` is one table."""
    order = design.canonical_order()
    for block in blocks(tables, len(order), least=1):
        normal = rng.standard_normal((2, block.stop - block.start, len(order)))
        effect, noise = normal[:, :, order]
        truth = mean + np.sqrt(tau2) * effect
        yield truth, design.with_truth(truth, noise)
