"""From a batch of normal fits to the rival priors of each table that needs them."""

import numpy as np

from shrinkset.arrays import Ints
from shrinkset.shrinkage.engines.mixtures.rivals import Judgement, judge
from shrinkset.shrinkage.engines.mixtures.screen import Screen
from shrinkset.shrinkage.engines.mixtures.table import prepare

# The priors that can give a wild value a component of its own.
RESISTANT = ("auto", "spike-and-slab", "flexible")


def fit_rivals(screen: Screen, wanted: Ints, prior: str) -> dict[int, Judgement]:
    """Fit the named prior, or with "auto" its rivals, to these tables of the batch."""
    if not len(wanted):
        return {}
    shaped = screen.shape_weight[wanted] if prior == "auto" else np.ones(len(wanted))
    tables = []
    for i, weight in zip(wanted.tolist(), shaped.tolist(), strict=True):
        size = screen.size[i, np.isfinite(screen.fit.data.variance[i])]
        resistance = weight * (prior in RESISTANT)
        tables.append(prepare(screen.observations(i), size, resistance))
    verdicts = judge(tables, prior, shaped, screen.trend_z[1][wanted])
    return dict(zip(wanted.tolist(), verdicts, strict=True))
