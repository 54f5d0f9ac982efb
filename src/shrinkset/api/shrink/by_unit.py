"""Further values that a question gives for each unit of a result."""

from typing import Any

import numpy as np

from shrinkset.errors import InputError
from shrinkset.tables.columns import Column, Inputs
from shrinkset.tables.gather import gather


def unit_values(inputs: Inputs, given: Any, role: str, data: Any = None) -> Column:
    """A number, an array, or a column of `data` or of those that were fitted."""
    fitted = {c.name: c for c in (*inputs.covariates, *inputs.numbers.values())}
    if isinstance(given, str) and data is None:
        if isinstance(column := fitted.get(given), Column):
            return column
        raise InputError(
            f"{role} is {given!r}, which is no number or fitted column. Give the "
            "values themselves, or the table that holds them as data."
        )
    column, count = gather(data, {role: given}).numbers[role], inputs.rows.count
    if len(column.values) != count and (np.ndim(given) or isinstance(given, str)):
        raise InputError(
            f"{role} has {len(column.values):,} values, but there are {count:,} units. "
            "Give one for each unit, in the result's order."
        )
    return Column(column.name, np.resize(column.values, count), inputs.rows)
