"""Arrays and NumPy scalars as plain Python values that are strict JSON."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray


def plain(value: Any) -> Any:
    """Dicts with text keys, lists, text, numbers, booleans and None, at any depth.

    NaN and infinities become None. Dates and other objects become their text.
    """
    if value is None or type(value) in (str, int, bool):
        return value
    if isinstance(value, float | np.floating):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, np.ndarray | np.generic):
        return _plain_array(np.asarray(value))
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(item) for item in value]
    return str(value)


def records(columns: Mapping[str, NDArray[Any]]) -> list[dict[str, Any]]:
    """One plain dict for each row of a table."""
    rows = zip(*map(plain, columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in rows]


def _plain_array(values: NDArray[Any]) -> Any:
    kind = values.dtype.kind
    if kind in "biuU":
        return values.tolist()
    if kind == "O":
        return plain(values.tolist())
    cells = values.astype(float if kind == "f" else str).astype(object)
    if kind in "fmM":
        cells[~np.isfinite(values)] = None
    return cells.tolist()
