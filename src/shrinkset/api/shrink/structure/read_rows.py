"""Checked rows of any kind, as the engine for linked units takes them."""

from __future__ import annotations

import numpy as np

from shrinkset.api.shrink.observed import Reader
from shrinkset.api.shrink.read_means import MeansReader
from shrinkset.api.shrink.read_totals import LARGEST, SMALLEST, TotalsReader
from shrinkset.arrays import Floats
from shrinkset.shrinkage.engines.linked.rows import (
    BinomialRows,
    NormalRows,
    PoissonRows,
    RowData,
)
from shrinkset.shrinkage.likelihoods.estimated import EstimatedErrors
from shrinkset.tables.columns import Inputs

# A smaller error, beside the estimates' spread, would cost the solver its digits.
FINEST = 1e-5


def read_rows(inputs: Inputs, reader: Reader) -> RowData:
    """A row with no observation has a size of 0."""
    weight = _weights(inputs)
    if not isinstance(reader, TotalsReader):
        errors = reader.observe(inputs).likelihood
        y, se = (
            errors.steady() if isinstance(errors, EstimatedErrors) else errors
        ).working()
        if errors.present.any():
            spread = np.nanmedian(np.abs(y - np.nanmedian(y))) + np.nanmedian(se)
            se = np.maximum(se, FINEST * (spread or 1))
        return NormalRows(np.nan_to_num(y), np.nan_to_num(se**-2) * weight)
    reader.check(inputs)
    total, size = reader.totals(inputs)
    value = total / np.where(size > 0, size, 1)
    if isinstance(reader, MeansReader):
        df = squares = np.zeros(len(size))
        if (sd := inputs.numbers.get("sd")) is not None:
            df = np.where((size > 1) & ~np.isnan(sd.values), size - 1, 0)
            squares = weight * df * np.nan_to_num(sd.values) ** 2
        return NormalRows(value, size * weight, df, squares)
    if reader.family is None:
        return NormalRows(value, size * weight / (reader.variance or 1))
    kind = BinomialRows if reader.family.high == 1 else PoissonRows
    return kind(value, size * weight, weight if np.ndim(weight) else None)  # type: ignore[arg-type]


def _weights(inputs: Inputs) -> Floats | float:
    if (weights := inputs.numbers.get("weights")) is None:
        return 1.0
    values = weights.values
    weights.reject(
        (values < 0) | (values > LARGEST) | ((values > 0) & (values < SMALLEST)),
        f"the weight is {{value}}, but must be 0 or from {SMALLEST:g} to {LARGEST:g}",
        "Correct it, or give 0 to leave the row out.",
    )
    return np.nan_to_num(values)
