"""Tables joined end to end, or side by side, with no value lost."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shrinkset.arrays import Columns


def stack(tables: Sequence[Mapping[str, NDArray[Any]]]) -> Columns:
    """Tables end to end. A column is missing in the rows of tables that lack it."""
    names = dict.fromkeys(name for table in tables for name in table)
    return {name: _stack_column(tables, name) for name in names}


def _stack_column(
    tables: Sequence[Mapping[str, NDArray[Any]]], name: str
) -> NDArray[Any]:
    parts = [table[name] for table in tables if name in table]
    kinds = {part.dtype.kind for part in parts}
    whole = len(parts) == len(tables)
    numeric = kinds <= set("fiu")
    if numeric or (whole and len(kinds) == 1):
        values = np.concatenate(parts)
    else:
        values = np.concatenate(parts, dtype=object)
    if whole:
        return values
    present = np.repeat([name in t for t in tables], [row_count(t) for t in tables])
    filled = np.full(len(present), np.nan if numeric else None)
    filled[present] = values
    return filled


def row_count(table: Mapping[str, NDArray[Any]]) -> int:
    return len(next(iter(table.values()), ()))


def free_name(name: str, taken: Collection[str]) -> str:
    """`name`, or `name_input` and so on if it is taken in any letter case."""
    folded = {other.casefold() for other in taken}
    while name.casefold() in folded:
        name += "_input"
    return name
