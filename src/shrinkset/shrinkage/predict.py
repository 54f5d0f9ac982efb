"""Predictions for new units, from their covariates alone."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from shrinkset.errors import InputError
from shrinkset.listing import Listing
from shrinkset.shrinkage.design import complete_rows
from shrinkset.shrinkage.model import Units
from shrinkset.tables.columns import Column, Inputs, Labels, Rows
from shrinkset.tables.gather import gather

if TYPE_CHECKING:
    from shrinkset.shrinkage.result import ShrinkResult


def predict(result: ShrinkResult, table: Any, prior_mean: Any) -> Listing:
    model, design = result.require_model("to predict from"), result.task.design
    new = _new_units(result, table, prior_mean)
    count = new.rows.count
    complete = complete_rows(new.covariates, count)
    matrix, known = design.basis.encode(new.covariates, count)
    mean = None
    if design.known_mean is not None:
        mean = new.numbers["prior_mean"].values
        if result.task.observed.log:
            mean = np.log(np.where(mean > 0, mean, np.nan))
        complete = known = np.isfinite(mean)
        mean = mean[known]
    values = np.full((len(Units._fields), count), np.nan)
    if known.any():
        values[:, known] = model.predict(matrix[known], mean)
    columns = result.reported(Units(*values))._asdict()
    del columns["shrinkage"]
    columns["note"] = np.select(
        [known, complete],
        ["", "no prediction: no observed unit has such covariates"],
        "no prediction: a value is missing",
    ).astype(object)
    words = (
        f"The {result.level * 100:g}% intervals are for each new unit's true value. "
        "They allow for the spread between units, and include no sampling noise."
    )
    title = f"Predictions for {count:,} new unit{'s' * (count != 1)}"
    backend = new.backend or result.backend
    return Listing(title, (words,), columns, backend, new.backend is not None)


def _new_units(result: ShrinkResult, table: Any, prior_mean: Any) -> Inputs:
    fitted = result.task.inputs.covariates
    if (known := result.task.design.known_mean) is not None:
        given = result.task.inputs.numbers["prior_mean"]
        if prior_mean is None and table is not None:
            prior_mean = given.name
        elif prior_mean is None and np.ptp(known) == 0:
            prior_mean = given.values[:1]
            if result.task.observed.log:
                prior_mean = np.exp(prior_mean)
        elif prior_mean is None:
            raise InputError("The prior means were known, so give prior_mean too.")
        if np.ndim(prior_mean) == 0 and not isinstance(prior_mean, str):
            prior_mean = [prior_mean]
        return gather(table, {"prior_mean": prior_mean})
    if prior_mean is not None:
        raise InputError("This model estimates the prior mean. Leave prior_mean out.")
    names = [column.name for column in fitted]
    if table is None and fitted:
        raise InputError(f"Give the new units' covariates: {', '.join(names)}.")
    if not fitted:
        if isinstance(table, Mapping):
            table = next(iter(table.values()), ())
        return Inputs(Rows(1 if table is None else len(table)), {})
    if isinstance(table, np.ndarray | list | tuple):
        cells = table if isinstance(table, np.ndarray) else np.array(table, object)
        if cells.ndim == 1:
            cells = cells[:, None] if len(names) == 1 else cells[None]
        if cells.shape[1:] != (len(names),):
            raise InputError(
                f"The new covariates have shape {cells.shape}, but need one column "
                f"for each of: {', '.join(names)}."
            )
        table = dict(zip(names, cells.T, strict=True))
    categorical = [column.name for column in fitted if isinstance(column, Labels)]
    numeric = {name: name for name in names if name not in categorical}
    new = gather(table, numeric, labels={name: name for name in categorical})
    columns: dict[str, Column | Labels] = {**new.numbers, **new.labels}
    return replace(new, covariates=tuple(columns[name] for name in names))
