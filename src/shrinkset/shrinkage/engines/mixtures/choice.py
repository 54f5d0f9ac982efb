"""From a batch of normal fits to the rival priors of each table that needs them."""

from collections.abc import Container, Mapping

import numpy as np

from shrinkset.arrays import Floats
from shrinkset.shrinkage.engines.mixtures.rivals import Judgement, judge
from shrinkset.shrinkage.engines.mixtures.table import prepare
from shrinkset.shrinkage.engines.normal.fit import NormalFit


def fit_rivals(
    fit: NormalFit, wanted: Mapping[int, str], circular: Container[int] = ()
) -> dict[int, Judgement]:
    """Fit the prior that is wanted for each of these tables of the batch.

    The standard errors of `circular` tables were computed from their estimates.
    """
    found: dict[int, Judgement] = {}
    for prior in set(wanted.values()):
        tables = {}
        for i in (i for i, name in wanted.items() if name == prior):
            data = fit.data.table(i)
            seen = np.isfinite(data.variance[0])
            rows = slice(None) if seen.all() else seen
            y, variance, x = data.y[0, rows], data.variance[0, rows], data.x[0][:, rows]
            tables[i] = prepare(
                y,
                variance,
                x,
                float(fit.tau2[i]),
                circular=i in circular,
                resist=prior in ("auto", "spike-and-slab", "flexible"),
            )
        found.update(zip(tables, judge(list(tables.values()), prior), strict=True))
    return found


def from_counts(y: Floats, se: Floats) -> bool:
    """Whether the usual formula for a rate, proportion or percentage gave the errors.

    Each formula can be solved for the count of events, which must then be whole.
    Such errors carry the estimates' own noise, so a trend in them is false.
    """
    if np.nanmin(y) < 0:
        return False
    rows = (y > 0) & (se > 0)
    y = y[rows]
    with np.errstate(over="ignore", invalid="ignore"):
        ratio = (y / se[rows]) ** 2
        counts = ratio, ratio * (1 - y), ratio * (1 - y / 100)
        return any(
            np.sum((abs(count - np.rint(count)) < 0.1) & (count > 0.9) & (count < 1e9))
            > 0.7 * max(len(y), 20)
            and np.ptp(count) > 2
            for count in counts
        )
