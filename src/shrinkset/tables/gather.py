"""From the caller's arguments to `Inputs`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from shrinkset.tables.columns import Column, Inputs, Labels, Rows


def gather(
    data: Any,
    numbers: Mapping[str, Any],
    *,
    covariates: Any = None,
    categorical: Any = None,
    labels: Mapping[str, Any] | None = None,
    id: Any = None,
) -> Inputs:
    """Collect columns given by name in `data`, or as arrays, lists or series.

    Roles whose value is None are left out. A single number fills its column.
    """

    def values(spec: Any) -> Any:
        return np.asarray(data[spec] if isinstance(spec, str) else spec)

    def name(spec: Any, role: str) -> str:
        return spec if isinstance(spec, str) else role

    def as_column(spec: Any, role: str) -> Column:
        filled = np.broadcast_to(values(spec), rows.count)
        return Column(name(spec, role), filled.astype(float), rows)

    def as_labels(spec: Any, role: str) -> Labels:
        levels, codes = np.unique(values(spec), return_inverse=True)
        return Labels(name(spec, role), codes, levels, rows)

    count = len(values(next(iter(numbers.values()))))
    rows = Rows(count, None, None if id is None else values(id))
    if isinstance(covariates, np.ndarray):
        covariates = list(covariates.reshape(count, -1).T)
    return Inputs(
        rows,
        {k: as_column(v, k) for k, v in numbers.items() if v is not None},
        tuple(
            as_labels(c, c)
            if isinstance(c, str) and c in (categorical or ())
            else as_column(c, f"x{j + 1}")
            for j, c in enumerate(covariates or ())
        ),
        {k: as_labels(v, k) for k, v in (labels or {}).items() if v is not None},
    )
